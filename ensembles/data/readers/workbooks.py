"""The cells of an xlsx workbook."""

import re
import zipfile
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook

from ensembles.core.errors import UserError, reading
from ensembles.data.readers.header import key, listed
from ensembles.store.sizes import ZIP_MAGIC, exceeds

MOST_BYTES = 4 * 2**30
MOST_SPANNED_CELLS = 100_000_000
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>')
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
        titles = [each for each in book.sheet_names if title is None or key(each) == key(title)]
        if not titles:
            raise UserError(f"{path} has no sheet {title}. It has: {listed(book.sheet_names)}.")
        return {each: _cells(book.get_sheet_by_name(each)) for each in titles}, notes


def _cells(sheet: Any) -> Cells:
    """A sheet's rows of cells. A cell that is merged down a column is repeated in each of its rows."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1] if left == right and rows and left < len(rows[0]) else ():
            row[left] = rows[top][left]
    return rows


def _inspect(path: Path) -> list[str]:
    """Check what calamine does not: note formulas without a stored value, and refuse a sheet too large for memory."""
    formulas = []
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                content, width, height = archive.read(name), b"A", b"1"
                for letters, height in map(re.Match.groups, _FILLED_CELL.finditer(content)):  # noqa: B007
                    width = letters if (len(letters), letters) > (len(width), width) else width
                columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(width)))
                if columns * int(height) > MOST_SPANNED_CELLS:
                    raise UserError(
                        f"{path} has a sheet that reaches to {(width + height).decode()}, and the limit is "
                        f"{MOST_SPANNED_CELLS:,} cells. Delete what lies outside the table, or save it as CSV."
                    )
                formulas += [cell.decode() for cell in _UNSTORED_FORMULA.findall(content)]
    remedy = "open the workbook in a spreadsheet and save it"
    return [f"formulas without a stored value count as empty ({remedy}): {listed(formulas, 5)}"] if formulas else []
