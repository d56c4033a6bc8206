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
from ensembles.data.readers.cells import TEXT, Words, as_text, first_cell, is_numeric, matches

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
"""The cells, in lower case, that mean a missing value in a numeric column. In any other they are words."""
Mark = Literal["point", "comma"]
MARKS: dict[Mark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
"""The decimal mark, and the thousands separator that goes with it."""
LARGEST = float(np.finfo(np.float32).max)
FIRST_CELLS = 100
"""The number of cells that are checked first, since they settle most questions about a long column."""
_PATTERNS = {
    mark: rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:\{group}\d\d)*(?:[{group} ']\d{{3}})+|\d+)(?:\{point}\d*)?|\{point}\d+)"
    r"(?:[eE][-+]?\d+)?%?"
    for mark, (point, group) in MARKS.items()
}
_CURRENCY = r"(?:US|[RAC])?\$|[€£¥₹₽₩₺₪]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|Rs\.?|kr\.?|zł|Kč"
_SAME_CURRENCY = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "Rs": "₹", "BRL": "R$"}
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
_NUMBER_AND_UNIT = r"^[-+]?[.,' \d]*\d ?(?P<unit>[°\pL][^\d]{0,11}|(?:[ck]?m|ft)[23])$"
_PLURAL = r"^([a-z]{2,})s$"


class Numerals:
    """A column that is taken to hold numbers. Cells that were stored as numbers never depend on a decimal mark."""

    def __init__(self, path: Path | str, column: pd.Series, missing: Collection[str] = (), unit: str = "") -> None:
        """`missing` are further cells that mean a missing value, and `unit` may follow each number."""
        self.path = path
        self.column = column
        self.missing = missing
        self.currencies: list[str] = []
        """The currencies that the cells name."""
        self._fits: dict[Mark, np.ndarray] = {}
        self._values: dict[Mark, pd.Series] = {}

        text = column
        self._text_rows = None
        if not isinstance(column.dtype, pd.StringDtype) or column.hasnans:
            self._text_rows = np.arange(0) if is_numeric(column) else np.flatnonzero(np.isnan(self.stored))
            text = as_text(column.iloc[self._text_rows])
        self._filled = np.asarray(pc.not_equal(pa.array(text, pa.large_string()), ""))
        self.cells = text if self._filled.all() else text[self._filled]
        """The text cells that are not missing, without currency signs and with a plain minus."""
        self._plain = _cast(self.cells)
        if self._plain is None or not np.isfinite(self._plain).all():
            words = Words(text)
            self._filled = ~is_missing(words.cells, missing)[words.codes]
            undressed = _undressed(words.cells, unit)
            self.cells = undressed.take(words.codes[self._filled]).set_axis(text.index[self._filled])
            self._plain = _cast(self.cells)
            self.currencies = _currencies(words.cells)

    @cached_property
    def stored(self) -> np.ndarray:
        """The value of each cell that the file stored as a number, and NaN for the others, with shape [N]."""
        return _stored_numbers(self.column)

    @cached_property
    def rows(self) -> np.ndarray:
        """The positions of `cells` in the column."""
        if self._text_rows is None:
            return np.flatnonzero(self._filled)
        return self._text_rows[self._filled]

    def fits(self, mark: Mark) -> np.ndarray:
        """Whether each of `cells` is a number under this decimal mark."""
        if mark not in self._fits:
            plain = self._plain is not None and (mark == "point" or not self._marked.any())
            if plain:
                self._fits[mark] = np.ones(len(self.cells), dtype=bool)
            else:
                self._fits[mark] = matches(self.cells, _PATTERNS[mark])
        return self._fits[mark]

    @cached_property
    def _marked(self) -> np.ndarray:
        """Whether each of `cells` holds a point or a comma."""
        points = self.cells.str.contains(".", regex=False).to_numpy(bool)
        if self._plain is not None:
            return points
        return points | self.cells.str.contains(",", regex=False).to_numpy(bool)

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

    @cached_property
    def in_per_cent(self) -> np.ndarray:
        """Whether each of the column's cells ends in a per cent sign."""
        signed = np.zeros(len(self.column), bool)
        if self._plain is None:
            signed[self.rows] = self.cells.str.endswith("%").to_numpy(bool)
        return signed

    def values(self, mark: Mark | None = None) -> pd.Series:
        """The column as floats, with NaN where missing. `mark`, or else the point, applies if the cells allow both."""
        if not self.marks:
            raise self.misfit()
        mark = self.evident or mark or "point"
        if mark not in self._values:
            self._values[mark] = pd.Series(self._numbers(mark), self.column.index, name=self.column.name, copy=False)
        return self._values[mark]

    def _numbers(self, mark: Mark) -> np.ndarray:
        if self._plain is not None and (mark == "point" or self.unclear.empty):
            numbers = self._plain
        else:
            numbers = _parsed(self.cells, mark)
        if len(numbers) < len(self.column):
            written = numbers
            numbers = np.where(np.isinf(self.stored), np.nan, self.stored)
            numbers[self.rows] = written
        codes = missing_codes(self.missing)
        if codes:
            numbers = np.where(np.isin(numbers, codes), np.nan, numbers)
        if np.fmax.reduce(numbers, initial=0) > LARGEST or np.fmin.reduce(numbers, initial=0) < -LARGEST:
            raise self._no_number(int((np.abs(numbers) > LARGEST).argmax()), " within float32's range")
        return numbers

    def misfit(self, mark: Mark | None = None, remedy: str = "") -> UserError:
        """The error for the first cell that is no number: under `mark`, or else under the mark that most cells fit."""
        fit = np.stack([self.fits(candidate) for candidate in MARKS])
        fits_either = fit.any(0)
        if not fits_either.all():
            return self._no_number(self.rows[fits_either.argmin()], remedy)
        mark = mark or list(MARKS)[fit.sum(1).argmax()]
        return self._no_number(self.rows[self.fits(mark).argmin()], f" with a decimal {mark}, as others there are")

    def _no_number(self, position: int, remedy: str) -> UserError:
        return UserError(f"{first_cell(self.path, self.column.iloc[[position]])} is not a number{remedy}.")


def is_missing(cells: pd.Series, missing: Collection[str] = ()) -> np.ndarray:
    """Whether each text cell stands for a missing number or date."""
    return cells.str.lower().isin([*MISSING, *map(str.lower, missing)]).to_numpy(bool)


def are_numbers(cells: pd.Series) -> np.ndarray:
    """Whether each text cell is a number under either decimal mark."""
    return matches(_undressed(cells, ""), "|".join(_PATTERNS.values()))


def missing_codes(missing: Collection[str]) -> list[float]:
    """The numbers among the cells that mean a missing value, so that -999 stands for -999.0 too."""
    numbers = [code for code in missing if re.fullmatch(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?", code)]
    return [float(number.replace(",", ".")) for number in numbers]


def units_of(cells: pd.Series) -> pd.Series:
    """The unit that follows the number in each text cell: "" after a bare number, and NA if the cell is neither."""
    plain = _undressed(cells, "")
    parts = pc.extract_regex(pa.array(plain, pa.large_string()), _NUMBER_AND_UNIT)
    units = pd.Series(pd.array(pc.struct_field(parts, "unit"), TEXT), cells.index)
    units = units.mask(are_numbers(plain), "")
    return units.str.replace(_PLURAL, r"\1", regex=True)


def _currencies(cells: pd.Series) -> list[str]:
    signs = pc.struct_field(pc.extract_regex(pa.array(cells, pa.large_string()), f"(?P<sign>{_CURRENCY})"), "sign")
    written = [sign.removesuffix(".") for sign in signs.drop_null().unique().to_pylist()]
    return list(dict.fromkeys(_SAME_CURRENCY.get(sign, sign) for sign in written))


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
    dressed = ~matches(cells, "[-+]?[.,0-9]*(?:[eE][-+]?[0-9]+)?")
    if dressed.any():
        dressed &= matches(cells, rf"(?s).*\p{{Nd}}.*|(?:{_CURRENCY}) *-|- *(?:{_CURRENCY})")
    if not dressed.any():
        return cells
    plain = cells[dressed]
    if re.fullmatch(_PLURAL, f"{unit}s"):
        plain = plain.str.removesuffix(f"{unit}s")
    plain = plain.str.removesuffix(unit).str.rstrip()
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
    plain = unicodedata.normalize("NFKC", cell).translate(_SIGNS)
    return re.sub(r"\d", lambda digit: str(int(digit[0])), plain)


def _parsed(cells: pd.Series, mark: Mark) -> np.ndarray:
    point, group = MARKS[mark]
    text = pa.array(cells, pa.large_string())
    plain = pc.replace_substring_regex(text, f"[{group} '%+]", "")
    plain = pc.replace_substring(plain, point, ".")
    divisors = np.where(pc.ends_with(text, "%"), 100, 1)
    return np.asarray(plain.cast(pa.float64())) / divisors
