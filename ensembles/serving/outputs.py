"""Predictions as CSV, or as tagged text."""

import csv
from collections import deque
from collections.abc import Iterable
from typing import TextIO

from ensembles.core.formulas import inert
from ensembles.serving.inputs import Chunk
from ensembles.serving.prediction import Answer, Prediction

Answers = Iterable[tuple[Chunk, Answer]]


def write_table(file: TextIO, answers: Answers, separator: str) -> int:
    """Write a row for each example, or for each word. Return the number of examples.

    The rows line up with the input's. An empty line stays one, and a note or a repeated header gets empty cells.
    """
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    count = 0
    header: list[str] = []
    skipped: deque[tuple[int, bool]] = deque()  # Each skipped row's number, and whether it is an empty line.

    def write_skipped(before: float) -> None:
        while skipped:
            next_number, _ = skipped[0]
            if next_number >= before:
                return
            _, is_empty_line = skipped.popleft()
            writer.writerow([] if is_empty_line else [""] * len(header))

    for block, prediction in answers:
        beside = block.beside
        frame = prediction.to_frame()
        if prediction.words is not None:
            beside = _numbered_words(prediction.words, first=count + 1)
        if not header:
            header = [f"input_{name}" if name in frame else name for name in beside]
            header.extend(frame.columns)
            writer.writerow(map(inert, header))
        style = f".{prediction.digits}g"
        predicted = [column.tolist() for _, column in frame.items()]
        rows = (_as_texts(row, style) for row in zip(*beside.values(), *predicted, strict=True))
        count += len(prediction.labels)
        if block.sheet is None:
            writer.writerows(rows)
            continue
        skipped.extend(sorted(block.sheet.skipped.items()))
        for number, row in zip(block.sheet.table.index.tolist(), rows, strict=True):
            write_skipped(before=number)
            writer.writerow(row)
    # Empty lines at the very end are no rows.
    filled_rows = [number for number, is_empty_line in skipped if not is_empty_line]
    if filled_rows:
        write_skipped(before=max(filled_rows) + 1)
    return count


def _numbered_words(sentences: list[list[str]], first: int) -> dict[str, list[str]]:
    """Two columns with a row for each word: its sentence's number, and the word."""
    columns: dict[str, list[str]] = {"sentence": [], "word": []}
    for number, words in enumerate(sentences, first):
        columns["sentence"] += [str(number)] * len(words)
        columns["word"] += words
    return columns


def _as_texts(row: Iterable[object], number_style: str) -> list[str]:
    return [inert(cell) if isinstance(cell, str) else format(cell, number_style) for cell in row]


def write_tagged(file: TextIO, answers: Answers) -> int:
    """Add the tag to each word's line. A file that had true tags is then what conlleval takes."""
    count = 0
    for block, prediction in answers:
        assert block.lines is not None
        assert isinstance(prediction, Prediction)
        for lines, tags in zip(block.lines, prediction.labels, strict=True):
            file.writelines(f"{line}\t{tag}\n" for line, tag in zip(lines, tags, strict=True))
            file.write("\n")
        count += len(prediction.labels)
    return count
