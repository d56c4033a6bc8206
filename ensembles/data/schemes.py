"""The ways to write spans as tags. Models work in BIOES, and their tags go back into the scheme of the user's file."""

from collections.abc import Sequence
from typing import Literal

from ensembles.spans import OUTSIDE, spans

Scheme = Literal["iob2", "iob1", "bioes", "bilou", "plain"]
_PREFIXES = {"iob2": "BBII", "iob1": "IIII", "bioes": "SBIE", "bilou": "UBIL"}
"""Of a lone word, and of a longer span's first, inner and last words."""


def detect_scheme(sentences: Sequence[Sequence[str]]) -> Scheme:
    prefixes = {tag[0] for tags in sentences for tag in tags}
    if prefixes & {"L", "U"}:
        return "bilou"
    if prefixes & {"E", "S"}:
        return "bioes"
    openings = [tags[start][0] for tags in sentences for start, _, _ in spans(tags)]
    return "iob1" if openings.count("I") > len(openings) / 2 else "iob2"


def in_scheme(tags: Sequence[str], scheme: Scheme) -> list[str]:
    if scheme == "plain":
        return [tag if tag == OUTSIDE else tag[2:] for tag in tags]
    lone, first, inner, last = tuple(_PREFIXES[scheme])
    written = [OUTSIDE] * len(tags)
    for start, end, kind in spans(tags):
        prefixes = lone if end - start == 1 else first + inner * (end - start - 2) + last
        if scheme == "iob1" and start and written[start - 1][2:] == kind:
            prefixes = "B" + prefixes[1:]
        written[start:end] = [f"{prefix}-{kind}" for prefix in prefixes]
    return written
