"""One column's cells as numbers, however they were typed."""

import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from itertools import product
from numbers import Real
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ensembles.core.errors import UserError
from ensembles.data.readers.cells import TEXT, Words, as_text, first_cell, is_numeric, matches

_PLACEHOLDERS = {"", "-", "--", "–", "—", "?", ".", "..", "..."}
_OF_PROGRAMS = {"\\n", "<na>", "na", "nan", "-nan", "nat", "null", "none", "nil"}
_OF_PEOPLE = {"n/a", "n.a.", "missing", "unknown"}
_OF_SPREADSHEETS = {"(blank)", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
_INFINITIES = {sign + word for sign, word in product(("", "+", "-", "−"), ("inf", "infinity", "∞"))}
MISSING = frozenset(_PLACEHOLDERS | _OF_PROGRAMS | _OF_PEOPLE | _OF_SPREADSHEETS | _INFINITIES)
"""The cells, in lower case, that mean a missing value in a numeric column. In any other they are words."""
Mark = Literal["point", "comma"]
MARKS: dict[Mark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
"""The decimal mark, and the thousands separator that goes with it."""
LARGEST = float(np.finfo(np.float32).max)
FIRST_CELLS = 100
"""The number of cells that are checked first, since they settle most questions about a long column."""
_EXPONENT = r"(?:[eE][-+]?\d+)?"


def _number_pattern(point: str, thousands: str) -> str:
    """The pattern of a number with this decimal mark and this thousands separator."""
    leading_digits = r"[1-9]\d{0,2}"
    pairs = rf"(?:\{thousands}\d\d)*"  # India groups digits as in 12,34,567.
    triples = rf"(?:[{thousands} ']\d{{3}})+"  # 1,234 or 1 234 or 1'234
    whole_part = rf"(?:{leading_digits}{pairs}{triples}|\d+)"
    with_whole_part = rf"{whole_part}(?:\{point}\d*)?"  # 12 or 12. or 12.5
    fraction_alone = rf"\{point}\d+"  # .5
    return rf"[-+]?(?:{with_whole_part}|{fraction_alone}){_EXPONENT}%?"


_PATTERNS = {mark: _number_pattern(point, thousands) for mark, (point, thousands) in MARKS.items()}
_CURRENCY = r"(?:US|[RAC])?\$|[€£¥₹₽₩₺₪]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|Rs\.?|kr\.?|zł|Kč"
_SAME_CURRENCY = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "Rs": "₹", "BRL": "R$"}
_DECORATIONS = (
    (r'^="(.*)"$', r"\1"),  # ="12"
    (f"^'| *(?:{_CURRENCY}) *", ""),  # '12 or $ 12
    ("^-$", "0"),  # Accounts write zero as a dash after the currency's sign.
    (r"^([0-9].*)[.,]-$", r"\1"),  # 12,-
    (" +%", "%"),  # 12 %
    (r"^([-+]) +", r"\1"),  # - 12
    (r"^\((.*)\)$", r"-\1"),  # (12) is negative,
    (r"^([0-9].*[.,][0-9]+)-$", r"-\1"),  # and so is 12.50-
)
"""Patterns for what spreadsheets and accounts put around a number, each with its plain replacement."""
_SIGNS = str.maketrans("−–’٫٬٪", "--'.,%")
_UNIT = r"[°\pL][^\d]{0,11}"
"""Such as kg, °C or km/h: up to 12 characters, without a digit."""
_AREA_OR_VOLUME = r"(?:[ck]?m|ft)[23]"
_NUMBER_AND_UNIT = rf"^[-+]?[.,' \d]*\d ?(?P<unit>{_UNIT}|{_AREA_OR_VOLUME})$"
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
        """The positions of the cells that were not stored as numbers. It is None if the whole column is text."""
        is_all_text = isinstance(column.dtype, pd.StringDtype) and not column.hasnans
        if not is_all_text:
            if is_numeric(column):
                self._text_rows = np.arange(0)
            else:
                self._text_rows = np.flatnonzero(np.isnan(self.stored))
            text = as_text(column.iloc[self._text_rows])

        # Most columns hold only plain numbers and empty cells, which one cast settles.
        self._filled = np.asarray(pc.not_equal(pa.array(text, pa.large_string()), ""))
        self.cells = text if self._filled.all() else text[self._filled]
        """The text cells that are not missing, without currency signs and with a plain minus."""
        self._plain = _cast(self.cells)
        """`cells` as floats. It is None unless all are written as a program writes them."""
        if self._plain is not None and np.isfinite(self._plain).all():
            return

        words = Words(text)
        self._filled = ~is_missing(words.cells, missing)[words.codes]
        distinct = _undecorated(words.cells, unit)
        self.cells = distinct.take(words.codes[self._filled])
        self.cells.index = text.index[self._filled]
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
            # Plain numbers all fit the point, and they fit the comma too if none has a point.
            all_fit = self._plain is not None and (mark == "point" or not self._marked.any())
            if all_fit:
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
        possible = [mark for mark in MARKS if matches(first, _PATTERNS[mark]).all()]
        return tuple(mark for mark in possible if self.fits(mark).all())

    @property
    def evident(self) -> Mark | None:
        """The decimal mark, if the cells allow only one."""
        return self.marks[0] if len(self.marks) == 1 else None

    @cached_property
    def unclear(self) -> pd.Series:
        """The ambiguous cells, such as 1,234, if no other cell tells a decimal mark from a thousands separator."""
        if len(self.marks) < len(MARKS):
            return self.cells.iloc[:0]
        return self.cells[self._marked]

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
            numbers = self._numbers(mark)
            self._values[mark] = pd.Series(numbers, self.column.index, name=self.column.name, copy=False)
        return self._values[mark]

    def _numbers(self, mark: Mark) -> np.ndarray:
        if self._plain is not None and (mark == "point" or self.unclear.empty):
            numbers = self._plain
        else:
            numbers = _parsed(self.cells, mark)
        if len(numbers) < len(self.column):  # The other cells are missing, or were stored as numbers.
            written = numbers
            numbers = np.where(np.isinf(self.stored), np.nan, self.stored)
            numbers[self.rows] = written
        codes = missing_codes(self.missing)
        if codes:
            numbers = np.where(np.isin(numbers, codes), np.nan, numbers)
        highest = np.fmax.reduce(numbers, initial=0)  # Unlike `max`, this ignores NaN.
        lowest = np.fmin.reduce(numbers, initial=0)
        if highest > LARGEST or lowest < -LARGEST:
            too_large = np.flatnonzero(np.abs(numbers) > LARGEST)
            raise self._no_number(too_large[0], " within float32's range")
        return numbers

    def misfit(self, mark: Mark | None = None, remedy: str = "") -> UserError:
        """The error for the first cell that is no number: under `mark`, or else under the mark that most cells fit."""
        fits_either = self.fits("point") | self.fits("comma")
        if not fits_either.all():
            first_misfit = fits_either.argmin()
            return self._no_number(self.rows[first_misfit], remedy)
        if mark is None:
            more_fit_comma = self.fits("comma").sum() > self.fits("point").sum()
            mark = "comma" if more_fit_comma else "point"
        first_misfit = self.fits(mark).argmin()
        return self._no_number(self.rows[first_misfit], f" with a decimal {mark}, as others there are")

    def _no_number(self, position: int, remedy: str) -> UserError:
        where = first_cell(self.path, self.column.iloc[[position]])
        return UserError(f"{where} is not a number{remedy}.")


def is_missing(cells: pd.Series, missing: Collection[str] = ()) -> np.ndarray:
    """Whether each text cell stands for a missing number or date."""
    declared = [cell.lower() for cell in missing]
    return cells.str.lower().isin([*MISSING, *declared]).to_numpy(bool)


def are_numbers(cells: pd.Series) -> np.ndarray:
    """Whether each text cell is a number under either decimal mark."""
    return matches(_undecorated(cells), "|".join(_PATTERNS.values()))


def missing_codes(missing: Collection[str]) -> list[float]:
    """The numbers among the cells that mean a missing value, so that -999 stands for -999.0 too."""
    numbers = [code for code in missing if re.fullmatch(rf"[-+]?\d+([.,]\d*)?{_EXPONENT}", code)]
    return [float(number.replace(",", ".")) for number in numbers]


def units_of(cells: pd.Series) -> pd.Series:
    """The unit that follows the number in each text cell: "" after a bare number, and NA if the cell is neither."""
    plain = _undecorated(cells)
    found = _extracted(plain, _NUMBER_AND_UNIT, group="unit")
    units = pd.Series(pd.array(found, TEXT), cells.index)
    units = units.mask(are_numbers(plain), "")
    return units.str.replace(_PLURAL, r"\1", regex=True)


def _currencies(cells: pd.Series) -> list[str]:
    """The currencies that text cells name, each once and in one spelling."""
    signs = _extracted(cells, f"(?P<sign>{_CURRENCY})", group="sign")
    currencies = []
    for sign in signs.drop_null().unique().to_pylist():
        sign = sign.removesuffix(".")
        currency = _SAME_CURRENCY.get(sign, sign)
        if currency not in currencies:
            currencies.append(currency)
    return currencies


def _extracted(cells: pd.Series, pattern: str, group: str) -> pa.Array | pa.ChunkedArray:
    """What a named group matches in each text cell, or null where the pattern is not found."""
    groups = pc.extract_regex(pa.array(cells, pa.large_string()), pattern)
    return pc.struct_field(groups, group)


def _stored_numbers(column: pd.Series) -> np.ndarray:
    if is_numeric(column) or pd.api.types.is_bool_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    if isinstance(column.dtype, pd.StringDtype):
        return np.full(len(column), np.nan)
    numbers = [value if isinstance(value, Real | Decimal) else np.nan for value in column.array]
    return np.array(numbers, np.float64)


def _cast(cells: pd.Series) -> np.ndarray | None:
    """The cells as floats, if all are written as a program writes them."""
    with suppress(pa.ArrowInvalid):
        text = pa.array(cells, pa.large_string())
        # A cast goes on after its first failure, and slowly, so a few cells get the chance to fail first.
        text.slice(0, FIRST_CELLS).cast(pa.float64())
        return np.asarray(text.cast(pa.float64()))
    return None


def _undecorated(cells: pd.Series, unit: str = "") -> pd.Series:
    """The text cells without this unit and the `_DECORATIONS`, and with digits and signs in ASCII."""
    is_decorated = ~matches(cells, f"[-+]?[.,0-9]*{_EXPONENT}")
    if is_decorated.any():
        has_digit = r"(?s).*\p{Nd}.*"
        is_zero_amount = f"(?:{_CURRENCY}) *-|- *(?:{_CURRENCY})"
        is_decorated &= matches(cells, f"{has_digit}|{is_zero_amount}")  # Words stay as they are.
    if not is_decorated.any():
        return cells

    plain = cells[is_decorated]
    plural = f"{unit}s"
    if re.fullmatch(_PLURAL, plural):
        plain = plain.str.removesuffix(plural)
    plain = plain.str.removesuffix(unit).str.rstrip()
    beyond_ascii = ~matches(plain, "[ -~]*")
    plain[beyond_ascii] = pd.array([_in_ascii(cell) for cell in plain[beyond_ascii]], TEXT)
    text = pa.array(plain, pa.large_string())
    for pattern, replacement in _DECORATIONS:
        text = pc.replace_substring_regex(text, pattern, replacement)
    cells = cells.copy()
    cells[is_decorated] = pd.array(text, TEXT)
    return cells


def _in_ascii(cell: str) -> str:
    """The cell with any script's digits and signs in ASCII. Fractions and powers are left, so that they are refused."""
    if any(character.isnumeric() and not character.isdecimal() for character in cell):
        return cell
    plain = unicodedata.normalize("NFKC", cell).translate(_SIGNS)
    return re.sub(r"\d", lambda digit: str(int(digit[0])), plain)  # Python's \d and `int` know every script's digits.


def _parsed(cells: pd.Series, mark: Mark) -> np.ndarray:
    """The floats of text cells that all fit this decimal mark."""
    point, thousands = MARKS[mark]
    text = pa.array(cells, pa.large_string())
    plain = pc.replace_substring_regex(text, f"[{thousands} '%+]", "")
    plain = pc.replace_substring(plain, point, ".")
    divisors = np.where(pc.ends_with(text, "%"), 100, 1)
    return np.asarray(plain.cast(pa.float64())) / divisors
