"""RCV1 (Lewis et al. 2004) in Johnson and Zhang's (2015) version: news stories with one of 55 second-level topics."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ensembles.core.errors import UserError
from ensembles.core.examples import Raw
from ensembles.data.base import Corpus, Rows, consecutive, hold_out
from ensembles.data.readers.delimited import SEPARATORS
from ensembles.data.readers.header import HEADER_WITHIN
from ensembles.data.readers.sheets import read_columns
from ensembles.data.text import TextDataset, generate_texts
from ensembles.store.resources import Resources, Source
from ensembles.store.textfiles import read_lines, read_text

TOPICS = 55
_SEPARATOR = re.compile(f"[{SEPARATORS}]")
Story = tuple[str, str]
"""The label and the text."""


class Rcv1(TextDataset):
    full_size = 65_402
    source = Source(
        "rcv1",
        layouts=[
            ["rcv1-1m-train.txt.tok", "rcv1-1m-train.lvl2", "rcv1-1m-test.txt.tok", "rcv1-1m-test.lvl2"],
            ["train.csv", "test.csv"],
        ],
        origin="your licensed copy: NIST gives RCV1 on application at https://trec.nist.gov/data/reuters/reuters.html, "
        "and Johnson and Zhang's ConText scripts make these files from it; train.csv and test.csv with the columns "
        "label and text will also do",
    )

    def read(self, files: Sequence[Path], resources: Resources) -> Corpus:
        if files[0].suffix == ".csv":
            train, test = map(_read_csv, files)
        else:
            train_texts, train_labels, test_texts, test_labels = files
            train = _read_pair(train_texts, train_labels)
            test = _read_pair(test_texts, test_labels)
        names, texts = zip(*train, *test, strict=True)
        classes, labels = np.unique(names, return_inverse=True)
        raw = Raw([" ".join(text.split()) for text in texts])
        parts = consecutive(train=len(train), test=len(test))
        return Corpus(raw, labels, tuple(classes.tolist()), parts)

    def generate(self) -> Corpus:
        corpus = generate_texts(8 * TOPICS, [f"topic{number}" for number in range(TOPICS)])
        return replace(corpus, parts=consecutive(train=6 * TOPICS, test=2 * TOPICS))

    def split(self, corpus: Corpus, seed: int) -> Rows:
        rows = corpus.parts["train"]
        a_tenth = math.ceil(len(rows) / 10)
        train, valid = hold_out(rows, a_tenth, seed, "valid")
        return {"train": train, "valid": valid, "test": corpus.parts["test"]}


def _read_pair(text_file: Path, label_file: Path) -> list[Story]:
    texts = _without_blank_end(read_lines(text_file))
    labels = _without_blank_end(read_lines(label_file))
    if len(texts) != len(labels):
        raise UserError(
            f"{text_file} has {len(texts):,} lines, but {label_file.name} has {len(labels):,}. "
            "If one is truncated or damaged, replace it."
        )
    stories = zip(labels, texts, strict=True)
    return _checked(label_file, dict(enumerate(stories, 1)))


def _without_blank_end(lines: list[str]) -> list[str]:
    while lines and not lines[-1].strip():
        lines.pop()
    return lines


def _read_csv(path: Path) -> list[Story]:
    """With a header that names `label` and `text`, or with none and the label first."""
    content = read_text(path)
    if not _has_header(content):
        return _read_without_header(path, content)
    table = read_columns(path, ["label", "text"])
    stories = {number: (label, text) for number, label, text in table.itertuples()}
    return _checked(path, stories)


def _has_header(content: str) -> bool:
    first_lines = content.split("\n", maxsplit=HEADER_WITHIN)[:HEADER_WITHIN]
    for line in first_lines:
        names = {cell.strip(' "').lower() for cell in _SEPARATOR.split(line)}
        if "label" in names and "text" in names:
            return True
    return False


def _read_without_header(path: Path, content: str) -> list[Story]:
    first_separator = _SEPARATOR.search(content)
    delimiter = first_separator.group() if first_separator else ","
    reader = csv.reader(io.StringIO(content), delimiter=delimiter, skipinitialspace=True)
    stories = {}
    try:
        for cells in reader:
            if "".join(cells).strip():
                label, *text_cells = cells  # A text without quotes is cut at each of its separators.
                stories[reader.line_num] = (label, " ".join(text_cells))
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}.") from error
    checked = _checked(path, stories)
    first_label, first_text = checked[0]
    later_labels = {label for label, _ in checked[1:]}
    is_one_word = len(first_text.split()) == 1
    if later_labels and is_one_word and first_label not in later_labels:
        raise UserError(f"{path}, line {min(stories)} looks like a header. Name the columns label and text.")
    return checked


def _checked(path: Path, stories: dict[int, Story]) -> list[Story]:
    """`stories` is keyed by line number."""
    if not stories:
        raise UserError(f"{path} holds no stories. If it is truncated or damaged, replace it.")
    for line, (label, text) in stories.items():
        if not text.strip():
            raise UserError(f"{path}, line {line}: expected a label and a text, but the story is empty.")
        if len(label.split()) != 1:
            raise UserError(f"{path}, line {line}: expected one topic as the label, but found {label[:40]!r}.")
    return [(label.strip(), text) for label, text in stories.values()]
