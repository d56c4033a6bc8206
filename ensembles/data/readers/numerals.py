"""One column's cells as numbers, however they were typed."""

import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ensembles.core.errors import UserError
from ensembles.data.readers.cells import TEXT, as_text, is_numeric, matches, place

MISSING = frozenset(
    {"", "-", "--", "–", "—", "?", ".", "..", "...", "\\n", "<na>", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null"}
    | {
        "none",
        "nil",
        "missing",
        "unknown",
        "(blank)",
        "#n/a",
        "#div/0!",
        "#value!",
        "#num!",
        "#ref!",
        "#name?",
        "#null!",
    }
    | {sign + word for sign in ("", "+", "-", "−") for word in ("inf", "infinity", "∞")}
)
"""The cells, in lower case, that mean a missing value (a gap) in a numeric column. In any other they are words."""
Mark = Literal["point", "comma"]
MARKS: dict[Mark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
"""The decimal mark, and the thousands separator that goes with it."""
FIRST_CELLS = 100
"""The number of cells that are checked first, since they settle most questions about a long column."""
_PATTERNS = {
    mark: rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:\{group}\d\d)*(?:[{group} ']\d{{3}})+|\d+)(?:\{point}\d*)?|\{point}\d+)"
    r"(?:[eE][-+]?\d+)?%?"
    for mark, (point, group) in MARKS.items()
}
_CURRENCY = r"(?:US|[RAC])?\$|[€£¥₹₽₩₺₪]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|Rs\.?|kr\.?|zł|Kč"
_TYPED = (
    (r'^="(.*)"$', r"\1"),
    (f"^'| *(?:{_CURRENCY}) *", ""),
    ("^-$", "0"),  # Accounts write zero as a dash after the currency's sign.
    (r"^([0-9].*)[.,]-$", r"\1"),
    (" +%", "%"),
    (r"^([-+]) +", r"\1"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^([0-9].*[.,][0-9]+)-$", r"-\1"),
)
"""Patterns for what spreadsheets and accounts put around a number, each with its plain replacement."""
_SIGNS = str.maketrans("−–’٫٬٪", "--'.,%")
_UNIT = re.compile(r".*\d ?((?:°|[^\W\d_])[^\d]{0,11})")


class Numerals:
    """A column that is taken to hold numbers. Cells that were stored as numbers never depend on a decimal mark."""

    def __init__(self, path: Path | str, column: pd.Series, missing: Collection[str] = (), unit: str = "") -> None:
        """`missing` are further cells that mean a gap, and `unit` may follow each number."""
        self.path, self.column, self.missing = path, column, missing
        self.stored = _stored_numbers(column)
        """The value of each cell that the file stored as a number, and NaN for the others, with shape [N]."""
        rows = np.flatnonzero(np.isnan(self.stored) & (not is_numeric(column)))
        text = column if isinstance(column.dtype, pd.StringDtype) and not column.hasnans else as_text(column.iloc[rows])
        filled = np.asarray(pc.binary_length(pa.array(text, pa.large_string()))) > 0
        cells = text if filled.all() else text[filled]
        self._plain = _cast(cells)
        if self._plain is None or not np.isfinite(self._plain).all():
            codes, values = text.factorize()
            values = as_text(pd.Series(values))
            filled = ~values.str.lower().isin([*MISSING, *map(str.lower, missing)]).to_numpy(bool)[codes]
            cells = _undressed(values, unit).take(codes[filled]).set_axis(text.index[filled])
            self._plain = _cast(cells)
        self.rows = rows if filled.all() else rows[filled]
        """The positions of the text cells that are no gaps."""
        self.cells = cells
        """The text cells at `rows`, without currency signs and with a plain minus."""
        self._fits: dict[Mark, np.ndarray] = {}

    def fits(self, mark: Mark) -> np.ndarray:
        """Whether each of `cells` is a number under this decimal mark."""
        if mark not in self._fits:
            plain = self._plain is not None and (mark == "point" or not self._marked.any())
            self._fits[mark] = np.ones(len(self.cells), dtype=bool) if plain else matches(self.cells, _PATTERNS[mark])
        return self._fits[mark]

    @cached_property
    def _marked(self) -> np.ndarray:
        """Whether each of `cells` holds a point or a comma."""
        points = self.cells.str.contains(".", regex=False).to_numpy(bool)
        return points if self._plain is not None else points | self.cells.str.contains(",", regex=False).to_numpy(bool)

    @cached_property
    def marks(self) -> tuple[Mark, ...]:
        """The decimal marks under which every cell is a number."""
        first = self.cells.iloc[:FIRST_CELLS]
        return tuple(mark for mark in MARKS if matches(first, _PATTERNS[mark]).all() and self.fits(mark).all())

    @property
    def evident(self) -> Mark | None:
        """The decimal mark, if the cells allow only one."""
        return self.marks[0] if len(self.marks) == 1 else None

    @cached_property
    def unclear(self) -> pd.Series:
        """The ambiguous cells, such as 1,234, if no other cell tells a decimal mark from a thousands separator."""
        return self.cells[self._marked] if len(self.marks) == 2 else self.cells.iloc[:0]

    @property
    def mixes_per_cent(self) -> bool:
        """Whether some cells end in a per cent sign while others are plain numbers above 1."""
        signed = np.zeros(0, bool) if self._plain is not None else self.cells.str.endswith("%").to_numpy(bool)
        return bool(signed.any() and (self.values().iloc[self.rows[~signed]].abs() > 1).any())

    def values(self, mark: Mark | None = None) -> pd.Series:
        """The column as floats, with NaN for a gap. `mark`, by default the point, applies if the cells allow both."""
        if not self.marks:
            raise self.misfit()
        mark = self.evident or mark or "point"
        plain = self._plain is not None and (mark == "point" or self.unclear.empty)
        numbers = np.where(np.isinf(self.stored), np.nan, self.stored)
        numbers[self.rows] = self._plain if plain else _parsed(self.cells, mark)
        if codes := gap_codes(self.missing):
            numbers[np.isin(numbers, codes)] = np.nan
        if (beyond := np.abs(numbers) > np.finfo(np.float32).max).any():
            raise self._no_number(int(beyond.argmax()), " within float32's range")
        return pd.Series(numbers, self.column.index, name=self.column.name)

    def misfit(self, mark: Mark | None = None, remedy: str = "") -> UserError:
        """The error for the first cell that is no number: under `mark`, or else under the mark that most cells fit."""
        fit = np.stack([self.fits(each) for each in MARKS])
        if not fit.any(0).all():
            return self._no_number(self.rows[fit.any(0).argmin()], remedy)
        mark = mark or list(MARKS)[fit.sum(1).argmax()]
        return self._no_number(self.rows[self.fits(mark).argmin()], f" with a decimal {mark}, as others there are")

    def _no_number(self, position: int, remedy: str) -> UserError:
        column = self.column
        return UserError(
            f"{place(self.path, column, column.index[position])}: {str(column.iloc[position])[:40]!r} in column "
            f"{column.name} is not a number{remedy}."
        )


def are_numbers(cells: pd.Series) -> np.ndarray:
    """Whether each text cell is a number under either decimal mark."""
    return matches(_undressed(cells, ""), "|".join(_PATTERNS.values()))


def gap_codes(missing: Collection[str]) -> list[float]:
    """The numbers among the cells that mean a gap, so that -999 stands for -999.0 too."""
    return [
        float(code.replace(",", ".")) for code in missing if re.fullmatch(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?", code)
    ]


def common_unit(column: pd.Series, missing: Collection[str] = ()) -> str:
    """The unit, such as kg, that follows the number in every cell but the gaps. It is empty if there is none."""
    cells = as_text(column)
    cells = cells[~cells.str.lower().isin([*MISSING, *map(str.lower, missing)])]
    found = _UNIT.fullmatch(cells.iloc[0]) if len(cells) else None
    return found[1] if found and cells.str.endswith(found[1]).all() else ""


def _stored_numbers(column: pd.Series) -> np.ndarray:
    if is_numeric(column) or pd.api.types.is_bool_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    if isinstance(column.dtype, pd.StringDtype):
        return np.full(len(column), np.nan)
    return np.array([value if isinstance(value, Real | Decimal) else np.nan for value in column.array], np.float64)


def _cast(cells: pd.Series) -> np.ndarray | None:
    """The cells as floats, if all are written as a program writes them."""
    with suppress(pa.ArrowInvalid):
        text = pa.array(cells, pa.large_string())
        text.slice(0, FIRST_CELLS).cast(pa.float64())  # A cast goes on after its first failure, and slowly.
        return np.asarray(text.cast(pa.float64()))
    return None


def _undressed(cells: pd.Series, unit: str) -> pd.Series:
    dressed = ~matches(cells, "[-+]?[.,0-9]*(?:[eE][-+]?[0-9]+)?") & matches(
        cells, rf"(?s).*\p{{Nd}}.*|(?:{_CURRENCY}) *-|- *(?:{_CURRENCY})"
    )
    if not dressed.any():
        return cells
    plain = cells[dressed].str.removesuffix(unit).str.rstrip()
    foreign = ~matches(plain, "[ -~]*")
    plain[foreign] = pd.array([_in_ascii(cell) for cell in plain[foreign]], TEXT)
    text = pa.array(plain, pa.large_string())
    for pattern, replacement in _TYPED:
        text = pc.replace_substring_regex(text, pattern, replacement)
    cells = cells.copy()
    cells[dressed] = pd.array(text, TEXT)
    return cells


def _in_ascii(cell: str) -> str:
    """The cell with any script's digits and signs in ASCII. Fractions and powers are left, so that they are refused."""
    if any(character.isnumeric() and not character.isdecimal() for character in cell):
        return cell
    return re.sub(r"\d", lambda digit: str(int(digit[0])), unicodedata.normalize("NFKC", cell).translate(_SIGNS))


def _parsed(cells: pd.Series, mark: Mark) -> np.ndarray:
    (point, group), text = MARKS[mark], pa.array(cells, pa.large_string())
    plain = pc.replace_substring(pc.replace_substring_regex(text, f"[{group} '%+]", ""), point, ".")
    return np.asarray(plain.cast(pa.float64())) / np.where(pc.ends_with(text, "%"), 100, 1)
