"""Finding the totals and notes that end a table."""

import re
from collections.abc import Collection, Container, Sequence

import pandas as pd

from ensembles.data.readers.cells import TEXT, cell_text
from ensembles.data.readers.header import Row, numeric_columns
from ensembles.data.readers.numerals import are_numbers

FOOTER_ROWS = 30
"""Totals and notes are looked for among this many last rows."""
_TOTAL = re.compile(
    r"(grand |column |overall )?(totals?|totale|totaal|sum|summe|suma|somme|gesamt|insgesamt|average|mean|median|"
    r"итого|всего|合计|总计|合計)\b(\W+\w+){0,2}\W*",
    re.IGNORECASE,
)
_REMARK = re.compile(r"[#*]|//|```|(notes?|sources?|generated|exported|copyright|©)\b.", re.IGNORECASE)


def footer_rows(table: pd.DataFrame, ragged: Container[int], every_row: bool) -> list[int]:
    """The row numbers of the footer. `ragged` holds those of the rows with too few or too many fields."""
    rows = _last_filled_rows(table)
    if len(rows) < 2:
        return []

    # The upper half of these rows shows what an example looks like. The lower half is searched from its end.
    half = len(rows) // 2
    examples = [cells for _, cells in rows[:half]]
    numeric = numeric_columns(examples)
    footer: list[int] = []
    for number, cells in reversed(rows[half:]):
        if not _is_footer(cells, number in ragged, examples, numeric, every_row):
            break
        footer.insert(0, number)
    return footer


def _last_filled_rows(table: pd.DataFrame) -> list[Row]:
    rows = []
    for number, *values in table.iloc[-2 * FOOTER_ROWS :].itertuples():
        cells = [cell_text(value) for value in values]
        if any(cells):
            rows.append((number, cells))
    return rows


def _is_footer(
    cells: Sequence[str], is_ragged: bool, examples: Sequence[Sequence[str]], numeric: Collection[int], every_row: bool
) -> bool:
    """Whether a row is a total or a note. `numeric` holds the positions at which the examples have numbers."""
    filled = [position for position, cell in enumerate(cells) if cell]
    start = filled[0]
    opening = cells[start]
    if any(example[start] == opening for example in examples):
        return False

    is_word_among_numbers = start in numeric and not are_numbers(pd.Series([opening], dtype=TEXT))[0]
    if every_row and not is_ragged and not is_word_among_numbers:
        return False  # It could be an example, whatever it looks like.

    opens_as_total = bool(numeric) and _TOTAL.fullmatch(opening) is not None
    if opens_as_total and (is_word_among_numbers or _has_holes(cells, examples)):
        return True

    is_alone = len(filled) == 1
    if is_alone:
        is_sentence = is_word_among_numbers and " " in opening
        if is_ragged or is_sentence:
            return True

    if _REMARK.match(opening):
        # Of two columns, one may well be empty in an example.
        return is_ragged or (is_alone and len(cells) > 2)
    return False


def _has_holes(cells: Sequence[str], examples: Sequence[Sequence[str]]) -> bool:
    """Whether a row is empty in a column that every example fills."""
    holes = [position for position, cell in enumerate(cells) if not cell]
    return any(all(example[position] for example in examples) for position in holes)
