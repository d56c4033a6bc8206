"""Spans in tag sequences, read as conlleval reads them. IOB1, IOB2 and BIOES (or BILOU) need no telling apart."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

OUTSIDE = "O"
UNSEEN = "(not in training)"
"""The type of a true span that the model has no tags for, so that it can only be missed."""
PREFIXES = {"B": "B", "I": "I", "E": "E", "S": "S", "L": "E", "U": "S"}
"""What each prefix is in BIOES: begin, inside, end or single. BILOU calls the last two L and U."""
Span = tuple[int, int, str]
"""A span of tokens: its first position, the position after its last, and its type."""


@cache
def parse(tag: str) -> tuple[str, str]:
    """Split a tag into its prefix (B, I, E, S or O) and its type, so that "B-PER" gives ("B", "PER")."""
    if tag == OUTSIDE:
        return OUTSIDE, ""
    prefix, _, kind = tag.partition("-")
    if prefix not in PREFIXES or not kind:
        raise ValueError(f"{tag!r} is not a tag: expected O, or B-, I-, E- or S- and a type")
    return PREFIXES[prefix], kind


def spans(tags: Sequence[str]) -> list[Span]:
    """The spans in any tag sequence. An I or E that continues nothing opens a span, and an unclosed span counts."""
    found: list[Span] = []
    open_kind = None
    for position, tag in enumerate(tags):
        prefix, kind = parse(tag)
        if prefix in "IE" and kind == open_kind:
            start, _, _ = found[-1]
            found[-1] = (start, position + 1, kind)
        elif prefix != OUTSIDE:
            found.append((position, position + 1, kind))
        open_kind = kind if prefix in "BI" else None
    return found


def to_bioes(tags: Sequence[str]) -> list[str]:
    """The legal BIOES sequence with the same spans."""
    written = [OUTSIDE] * len(tags)
    for start, end, kind in spans(tags):
        length = end - start
        if length == 1:
            prefixes = "S"
        else:
            prefixes = "B" + "I" * (length - 2) + "E"
        written[start:end] = [f"{prefix}-{kind}" for prefix in prefixes]
    return written


def bioes_tags(kinds: Iterable[str]) -> tuple[str, ...]:
    tags = [OUTSIDE]
    for kind in kinds:
        tags += [f"{prefix}-{kind}" for prefix in "BIES"]
    return tuple(tags)


def may_follow(before: str, after: str) -> bool:
    """Whether BIOES allows the tag `after` to follow the tag `before`. A sentence's two ends count as O."""
    last_prefix, last_kind = parse(before)
    prefix, kind = parse(after)
    if last_prefix in "BI":  # A span is open, and must go on or end.
        return prefix in "IE" and kind == last_kind
    return prefix in "OBS"


def _numbered_spans(sentences: Iterable[Sequence[str]]) -> set[tuple[int, Span]]:
    """Every span, with the number of its sentence."""
    numbered = set()
    for number, tags in enumerate(sentences):
        for span in spans(tags):
            numbered.add((number, span))
    return numbered


def span_metrics(gold: Iterable[Sequence[str]], predicted: Iterable[Sequence[str]]) -> dict[str, float]:
    """Span F1, precision and recall over all sentences. A span is correct if both its ends and its type are."""
    true = _numbered_spans(gold)
    found = _numbered_spans(predicted)
    correct = len(true & found)
    return {
        "f1": 2 * correct / max(len(true) + len(found), 1),
        "precision": correct / max(len(found), 1),
        "recall": correct / max(len(true), 1),
    }


def tags_by_sentence(ids: np.ndarray, lengths: np.ndarray, classes: Sequence[str]) -> list[list[str]]:
    """Each sentence's tags by name. The ids beyond the `classes` are those of unseen spans."""
    unseen_tags = bioes_tags([UNSEEN])[1:]  # Without O, which the classes have.
    names = (*classes, *unseen_tags)
    sentence_ends = lengths.cumsum()
    sentences = []
    for sentence_ids in np.split(ids, sentence_ends[:-1]):
        sentences.append([names[index] for index in sentence_ids.tolist()])
    return sentences
