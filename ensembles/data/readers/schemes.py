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
_TEMPLATES: dict[Form, str] = {"B-X": "{prefix}-{kind}", "X-B": "{kind}-{prefix}", "B": "{prefix}"}


def detect_form(tags: Counter[str]) -> Form:
    """The form that most tags other than O have. Bare letters count only if there is nothing else."""
    span_tags = Counter({tag: count for tag, count in tags.items() if tag.upper() != OUTSIDE})
    total = max(span_tags.total(), 1)
    for form, pattern in _FORMS.items():
        matching = sum(count for tag, count in span_tags.items() if pattern.fullmatch(tag))
        share = matching / total
        if form == "B":
            # Bare letters could be parts of speech, so every tag must be one, and some must open or continue a span.
            fits = share == 1 and any(tag.upper() in ("B", "I") for tag in span_tags)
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
        if len(pieces) < 2:
            continue
        as_prefix = (pieces[0], "-".join(pieces[1:]))  # As in begin_person.
        as_suffix = (pieces[-1], "-".join(pieces[:-1]))  # As in person_begin.
        for mark, kind in (as_prefix, as_suffix):
            if mark in ("b", "begin", "beg", "start"):
                beginning[kind] = tag
            elif mark in ("i", "inside", "in", "cont"):
                inside[kind] = tag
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
    prefix = found["prefix"].upper()
    if form == "B":
        return prefix, UNTYPED
    return prefix, found["type"]


def detect_scheme(sentences: Sequence[Sequence[str]]) -> Scheme:
    """The tagging scheme, such as IOB2, that these sentences use. Their tags must have the form B-X."""
    prefixes = {tag[0] for tags in sentences for tag in tags}
    if "W" in prefixes:
        return "bmewo"
    if "M" in prefixes:
        return "bmes"
    if "L" in prefixes or "U" in prefixes:
        return "bilou"
    if "S" in prefixes:
        return "bioes"
    if "E" in prefixes:
        return "bioes" if "B" in prefixes else "ioe2"

    # IOB2 opens every span with B, and IOB1 opens most with I.
    opening_prefixes = []
    for tags in sentences:
        for start, _, _ in spans(tags):
            opening_prefixes.append(tags[start][0])
    if opening_prefixes.count("I") > len(opening_prefixes) / 2:
        return "iob1"
    return "iob2"


def in_scheme(tags: Sequence[str], scheme: Scheme, form: Form = "B-X") -> list[str]:
    """Rewrite BIOES tags in the given scheme and form."""
    if scheme in ("plain", "io"):
        return [_without_prefix(tag) for tag in tags]
    lone, first, inner, last = tuple(_PREFIXES[scheme])
    written = [OUTSIDE] * len(tags)
    template = _TEMPLATES.get(form, _TEMPLATES["B-X"])
    previous_end = None
    previous_kind = None
    for start, end, kind in spans(tags):
        length = end - start
        if length == 1:
            prefixes = [lone]
        else:
            prefixes = [first] + [inner] * (length - 2) + [last]
        adjoins_same_kind = start == previous_end and kind == previous_kind
        if scheme == "iob1" and adjoins_same_kind:  # IOB1 has B only to part two such spans.
            prefixes[0] = "B"
        written[start:end] = [template.format(prefix=prefix, kind=kind) for prefix in prefixes]
        previous_end = end
        previous_kind = kind
    return written


def _without_prefix(tag: str) -> str:
    if tag == OUTSIDE:
        return tag
    return tag[len("B-") :]
