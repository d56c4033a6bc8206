"""The cells of an xlsx workbook."""

import re
import zipfile
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook

from ensembles.core.errors import UserError, reading
from ensembles.data.readers.header import key, listed
from ensembles.store.sizes import exceeds
from ensembles.store.textfiles import ZIP_MAGIC

MOST_BYTES = 4 * 2**30
MOST_SPANNED_CELLS = 100_000_000
CELLS_OF_ANY_SHEET = 2_000_000
CELLS_PER_FILLED_CELL = 100
"""A sheet may span more than the first only in proportion to what it holds, so a small file is always quick to read."""
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s(?:[^<>]*?\s)??r=["']([A-Z]+)(\d+)["'][^<>/]*>""")
_UNSTORED_FORMULA = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>/]*><f(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
Cells = list[list[Any]]


def is_workbook(path: Path) -> bool:
    with reading(path), path.open("rb") as file:
        start = file.read(4)
    if start == b"\xd0\xcf\x11\xe0" or (start == ZIP_MAGIC and path.suffix.lower() in (".zip", ".ods")):
        raise UserError(f"{path} is an archive, or a workbook that is not plain xlsx. Save the table as xlsx or CSV.")
    return start == ZIP_MAGIC


def read_workbook(path: Path, title: str | None) -> tuple[dict[str, Cells], list[str]]:
    """The cells of each sheet, or of the one with this title, and a sentence about any that could not be read."""
    if exceeds(path, MOST_BYTES):
        raise UserError(f"{path} is too large: once decompressed, the limit is 4 GB. Save the table as CSV.")
    with reading(path), path.open("rb") as file:
        notes = _inspect(path)
        book = CalamineWorkbook.from_filelike(file)
        titles = [name for name in book.sheet_names if title is None or key(name) == key(title)]
        if not titles:
            raise UserError(f"{path} has no sheet {title}. It has: {listed(book.sheet_names)}.")
        sheets = {name: _cells(book.get_sheet_by_name(name, load_merged_cells=True)) for name in titles}
        return sheets, notes


def _cells(sheet: Any) -> Cells:
    """A sheet's rows of cells. A cell that is merged down a column is repeated in each of its rows."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right and rows and left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _inspect(path: Path) -> list[str]:
    """Check what calamine does not: note formulas without a stored value, and refuse a sheet too large for memory."""
    formulas = []
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                content = archive.read(name)
                _check_span(path, content)
                formulas += [cell.decode() for cell in _UNSTORED_FORMULA.findall(content)]
    if not formulas:
        return []
    remedy = "open the workbook in a spreadsheet and save it"
    return [f"formulas without a stored value count as empty ({remedy}): {listed(formulas, 5)}"]


def _check_span(path: Path, sheet: bytes) -> None:
    """calamine builds every cell from A1 to the last filled row and column, be it empty or not."""
    filled = 0
    height = 1
    last_column = b"A"
    for cell in _FILLED_CELL.finditer(sheet):
        letters = cell[1]
        row = int(cell[2])
        filled += 1
        height = max(height, row)
        if (len(letters), letters) > (len(last_column), last_column):
            last_column = letters
    width = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(last_column)))
    limit = min(max(CELLS_OF_ANY_SHEET, CELLS_PER_FILLED_CELL * filled), MOST_SPANNED_CELLS)
    if width * height > limit:
        raise UserError(
            f"{path} has a sheet that reaches to {last_column.decode()}{height}. That is {width * height:,} cells, of "
            f"which {filled:,} are filled, and the limit for such a sheet is {limit:,}. Delete what lies outside the "
            "table, or save it as CSV."
        )
