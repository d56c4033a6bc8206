"""Predictions as CSV, or as tagged text."""

import csv
import re
from collections.abc import Iterable
from typing import TextIO

from ensembles.serving.inputs import Chunk
from ensembles.serving.prediction import Answer, Prediction

Answers = Iterable[tuple[Chunk, Answer]]
_HARMLESS = re.compile(r"[-+=@]|[-+]?\d*[.,]?\d+([eE][-+]?\d+)?%?")


def inert(cell: str) -> str:
    """A spreadsheet takes a cell that starts with an apostrophe for text, and so runs no formula."""
    formula = cell.lstrip().startswith(("=", "+", "-", "@", "＝", "＋", "－", "＠")) and not _HARMLESS.fullmatch(cell)
    return f"'{cell}" if formula else cell


def write_table(file: TextIO, answers: Answers, separator: str) -> int:
    """Write a row for each example, or for each word. Return the number of examples."""
    writer, count = csv.writer(file, delimiter=separator, lineterminator="\n"), 0
    for block, prediction in answers:
        beside, frame = block.beside, prediction.to_frame()
        if prediction.words is not None:
            words = [(str(number), word) for number, words in enumerate(prediction.words, count + 1) for word in words]
            beside = {"sentence": [number for number, _ in words], "word": [word for _, word in words]}
        if not count:
            kept = [f"input_{name}" if name in frame else name for name in beside]
            writer.writerow(map(inert, (*kept, *frame.columns)))
        rows = zip(*beside.values(), *(column.tolist() for _, column in frame.items()), strict=True)
        style = f".{prediction.digits}g"
        writer.writerows(
            [inert(cell) if isinstance(cell, str) else format(cell, style) for cell in row] for row in rows
        )
        count += len(prediction.labels)
    return count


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
