"""Text files with a word on each line and an empty line between sentences, as in the CoNLL formats."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from ensembles.data.readers.header import Row
from ensembles.store.textfiles import stream_lines

DOCUMENT_START = "-DOCSTART-"
CONLL_U = 10
"""The number of columns in the CoNLL-U format."""
LINES_TO_JUDGE = 200
_KEY_AND_VALUE = r"# ?[\w.]+ ?= ?\S"  # "# sent_id = 1"
_KEYWORD = r"# (id|newdoc|newpar)\b"  # "# newdoc"
_COMMENT = re.compile(f"{_KEY_AND_VALUE}|{_KEYWORD}")
_RANGE = re.compile(r"\d+[-.]\d+\t")
"""CoNLL-U's lines that are no words: "3-4" spans two words, and "3.1" is an empty node."""


class _LineForm(NamedTuple):
    width: int
    """The number of fields."""
    has_tabs: bool


_UNKNOWN_FORM = _LineForm(width=0, has_tabs=False)


def sentence_lines(path: Path, encoding: str | None = None, dialects: bool = False) -> Iterator[list[Row]]:
    """Each sentence's lines, cut into their fields.

    `dialects` allows comments above a sentence, spaces in a field between tabs, and CoNLL-U's lines for word ranges.
    """
    sentence: list[Row] = []
    usual = _usual_form(path, encoding) if dialects else _UNKNOWN_FORM
    lines = chain(stream_lines(path, encoding), [""])  # The empty line ends the last sentence.
    for number, line in enumerate(lines, 1):
        fields = re.findall(r"[^ \t]+", line.rstrip())
        if dialects and fields and fields[0] != DOCUMENT_START:
            tabbed = [field.strip() for field in line.strip().split("\t")]
            if usual.width > 1 and len(tabbed) == usual.width and all(tabbed):
                fields = tabbed
            if not sentence and _is_comment(line, fields, usual):
                continue
            if len(fields) >= CONLL_U and _RANGE.match(line):
                continue
        if fields and fields[0] != DOCUMENT_START:
            sentence.append((number, fields))
        elif sentence:
            yield sentence
            sentence = []


def _is_comment(line: str, fields: Sequence[str], usual: _LineForm) -> bool:
    """Whether a line above a sentence is a comment. A sentence may also begin with the word "#", or with a hashtag."""
    if not line.startswith("#"):
        return False
    if usual.width == CONLL_U:  # There, a word's line begins with its number.
        return True
    lacks_usual_tabs = usual.has_tabs and "\t" not in line.strip()
    if len(fields) != usual.width or lacks_usual_tabs:
        return True
    return _COMMENT.match(line) is not None


def _usual_form(path: Path, encoding: str | None) -> _LineForm:
    """The commonest form among the lines of the file's first words."""
    lines = (line.strip() for line in stream_lines(path, encoding))
    word_lines = (line for line in lines if line and not line.startswith(("#", DOCUMENT_START)))
    forms: Counter[_LineForm] = Counter()
    for line in islice(word_lines, LINES_TO_JUDGE):
        form = _LineForm(width=len(line.split()), has_tabs="\t" in line)
        forms[form] += 1
    if not forms:
        return _UNKNOWN_FORM
    commonest, _ = forms.most_common(1)[0]
    return commonest


def is_numbered(lines: Sequence[Row]) -> bool:
    """Whether a sentence's first column only counts its words, from 0 or from 1."""
    firsts = [fields[0] for _, fields in lines]
    from_zero = [str(number) for number in range(len(lines))]
    from_one = [str(number + 1) for number in range(len(lines))]
    return firsts in (from_zero, from_one)
