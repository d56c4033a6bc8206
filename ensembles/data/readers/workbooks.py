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
"""A sheet may exceed `CELLS_OF_ANY_SHEET` only in proportion to what it holds, so that a small file reads quickly."""
XLS_MAGIC = b"\xd0\xcf\x11\xe0"
_FILLED_CELL = re.compile(
    rb"<(?:\w+:)?c\s"  # A cell's tag, perhaps with a namespace,
    rb"(?:[^<>]*?\s)??"  # any attributes before its address,
    rb"""r=["'](?P<column>[A-Z]+)(?P<row>\d+)["']"""
    rb"[^<>/]*>"  # and no slash, which would close an empty cell.
)
"""Such as <c r="B7" t="s"> in a sheet's XML."""
_UNSTORED_FORMULA = re.compile(
    rb'<c r="(?P<address>\w+)"'
    rb'(?![^>]*t="str")[^>/]*>'  # A formula that gives text may rightly have an empty value.
    rb"<f(?:[^>]*/>|[^<]*</f>)"  # The formula.
    rb"(?:<v ?/>|<v></v>)?</c>"  # An empty value, or none.
)
"""Such as <c r="B7"><f>A7*2</f><v/></c>."""
Cells = list[list[Any]]


def is_workbook(path: Path) -> bool:
    with reading(path), path.open("rb") as file:
        start = file.read(4)
    is_other_archive = start == ZIP_MAGIC and path.suffix.lower() in (".zip", ".ods")
    if start == XLS_MAGIC or is_other_archive:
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
        sheets = {}
        for name in titles:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            sheets[name] = _cells(sheet)
        return sheets, notes


def _cells(sheet: Any) -> Cells:
    """A sheet's rows of cells. A cell that is merged down a column is repeated in each of its rows."""
    rows = sheet.to_python(skip_empty_area=False)
    width = len(rows[0]) if rows else 0
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right and left < width:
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
                formulas += [cell["address"].decode() for cell in _UNSTORED_FORMULA.finditer(content)]
    if not formulas:
        return []
    remedy = "open the workbook in a spreadsheet and save it"
    return [f"formulas without a stored value count as empty ({remedy}): {listed(formulas, most=5)}"]


def _column_number(letters: bytes) -> int:
    """A is 1, Z is 26 and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + (letter - ord("A") + 1)
    return number


def _check_span(path: Path, sheet: bytes) -> None:
    """Refuse a sheet that spans too many cells, since calamine builds all from A1 to the last, be they empty or not."""
    filled = 0
    height = 1
    last_column = b"A"
    for cell in _FILLED_CELL.finditer(sheet):
        letters = cell["column"]
        row = int(cell["row"])
        filled += 1
        height = max(height, row)
        if (len(letters), letters) > (len(last_column), last_column):  # Length comes first, since AA follows Z.
            last_column = letters
    width = _column_number(last_column)
    limit = max(CELLS_OF_ANY_SHEET, CELLS_PER_FILLED_CELL * filled)
    limit = min(limit, MOST_SPANNED_CELLS)
    if width * height > limit:
        raise UserError(
            f"{path} has a sheet that reaches to {last_column.decode()}{height}. That is {width * height:,} cells, of "
            f"which {filled:,} are filled, and the limit for such a sheet is {limit:,}. Delete what lies outside the "
            "table, or save it as CSV."
        )
