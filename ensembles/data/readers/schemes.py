"""The ways to write spans as tags. Models work in BIOES, and their tags go back into the scheme of the user's file."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from ensembles.core.spans import OUTSIDE, spans

Scheme = Literal["iob2", "iob1", "ioe2", "io", "bioes", "bilou", "bmes", "bmewo", "plain"]
UNTYPED = "SPAN"
"""The type of a span whose tags are the bare letters B, I and so on."""
_PREFIXES = {
    "iob2": "BBII",
    "iob1": "IIII",
    "ioe2": "EIIE",
    "bioes": "SBIE",
    "bilou": "UBIL",
    "bmes": "SBME",
    "bmewo": "WBME",
}
"""Each scheme's four prefixes: for a span of one word, and for a longer span's first, inner and last words."""
IN_BIOES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S", "W": "S"}
Form = Literal["B-X", "X-B", "B", "X"]
"""Where a tag has its prefix and its type. Tags of the last form have no prefix."""
_FORMS: dict[Form, re.Pattern[str]] = {
    "B-X": re.compile(r"(?P<prefix>[A-Za-z])[-_](?P<type>.+)"),
    "X-B": re.compile(r"(?P<type>.{2,})[-_](?P<prefix>[BIESLU])"),
    "B": re.compile(r"(?P<prefix>[BIMESLUbimeslu])"),
}


def detect_form(tags: Counter[str]) -> Form:
    """The form that most tags other than O have. Bare letters count only if there is nothing else."""
    inner = Counter({tag: count for tag, count in tags.items() if tag.upper() != OUTSIDE})
    for form, pattern in _FORMS.items():
        share = sum(count for tag, count in inner.items() if pattern.fullmatch(tag)) / max(inner.total(), 1)
        if form == "B":
            # Bare letters could be parts of speech, so every tag must be one, and some must open or continue a span.
            fits = share == 1 and any(tag.upper() in ("B", "I") for tag in inner)
        else:
            fits = share >= 0.5
        if fits:
            return form
    return "X"


def marked_alike(tags: Iterable[str]) -> list[str]:
    """Two tags of one type that seem to begin and to continue a span, however that is written. There may be none."""
    beginning: dict[str, str] = {}
    inside: dict[str, str] = {}
    for tag in tags:
        pieces = re.split(r"[\W_]+", tag.lower())
        for mark, rest in ((pieces[0], pieces[1:]), (pieces[-1], pieces[:-1])):
            if rest and mark in ("b", "begin", "beg", "start"):
                beginning["-".join(rest)] = tag
            elif rest and mark in ("i", "inside", "in", "cont"):
                inside["-".join(rest)] = tag
    for kind, tag in beginning.items():
        if kind in inside:
            return [tag, inside[kind]]
    return []


def taken_apart(tag: str, form: Form) -> tuple[str, str] | None:
    """The tag's prefix in capitals and its type, if it has this form. A tag without a prefix gets I."""
    if form == "X":
        return "I", tag
    found = _FORMS[form].fullmatch(tag)
    if not found:
        return None
    return found["prefix"].upper(), found.groupdict().get("type", UNTYPED)


def detect_scheme(sentences: Sequence[Sequence[str]]) -> Scheme:
    """The tagging scheme, such as IOB2, that these sentences use. Their tags must have the form B-X."""
    prefixes = {tag[0] for tags in sentences for tag in tags}
    if prefixes & {"M", "W"}:
        return "bmewo" if "W" in prefixes else "bmes"
    if prefixes & {"L", "U"}:
        return "bilou"
    if prefixes & {"E", "S"}:
        return "bioes" if prefixes & {"B", "S"} else "ioe2"
    openings = [tags[start][0] for tags in sentences for start, _, _ in spans(tags)]
    return "iob1" if openings.count("I") > len(openings) / 2 else "iob2"


def in_scheme(tags: Sequence[str], scheme: Scheme, form: Form = "B-X") -> list[str]:
    """Rewrite BIOES tags in the given scheme and form."""
    if scheme in ("plain", "io"):
        return [tag if tag == OUTSIDE else tag[2:] for tag in tags]
    lone, first, inner, last = tuple(_PREFIXES[scheme])
    written = [OUTSIDE] * len(tags)
    template = {"X-B": "{kind}-{prefix}", "B": "{prefix}"}.get(form, "{prefix}-{kind}")
    before = None
    for start, end, kind in spans(tags):
        length = end - start
        prefixes = lone if length == 1 else first + inner * (length - 2) + last
        if scheme == "iob1" and before == (start, kind):  # IOB1 has B only to part two adjacent spans of one type.
            prefixes = "B" + prefixes[1:]
        written[start:end] = [template.format(prefix=prefix, kind=kind) for prefix in prefixes]
        before = (end, kind)
    return written
