"""Which spellings stand for one category or class."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ensembles.data.readers.cells import Words, fold
from ensembles.data.readers.numerals import MISSING

FEWEST_ROWS = 3
"""A category in fewer rows than this is too rare to learn from."""
TRUE = ("true", "yes", "1", "t", "y", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "да")
FALSE = ("false", "no", "0", "f", "n", "falsch", "nein", "faux", "non", "falso", "нет")
SPACE = r"[\t-\r\x1c-\x1f\x85\pZ]"
"""In RE2's syntax, these are the characters that Python strips."""

_MOST_FLAG_SPELLINGS = 12
_SHORT_WORDS = frozenset({*TRUE, *FALSE, *MISSING, "ok"})
_ALLELES = re.compile(r"(?:(?P<letter>.)(?P=letter)+)+")
"""Letters that each come at least twice, as in the genotype AaBb once it is in lower case."""
_ASCII_SIGN = re.compile(r"[\x00-/:-@\[-`{-\x7f]")
"""Any ASCII character but a letter or a digit."""
_FULL_WIDTH = 0xFEE0
"""The distance from an ASCII character to its form among East Asian text."""


def case_matters(counts: pd.Series) -> bool:
    """Whether values with these counts hold codes that differ in case alone, such as AA and Aa, or mW and MW.

    Words mean the same in any case, and a spelling that is too rare to learn from is taken for a slip.
    """
    cased = defaultdict(set)
    is_common = counts.to_numpy() >= FEWEST_ROWS
    for value in counts.index[is_common]:
        cased[fold(value)].add(fold(value, keep_case=True))
    return any(len(spellings) > 1 and _is_code(folded) for folded, spellings in cased.items())


def _is_code(folded: str) -> bool:
    if folded in _SHORT_WORDS:
        return False
    letters = "".join(filter(str.isalpha, folded))
    return len(letters) <= 2 or bool(_ALLELES.fullmatch(letters))


def is_flag(counts: pd.Series) -> bool:
    """Whether values with these counts are yes and no in some words, with at most one other value beside them."""
    if len(counts) > _MOST_FLAG_SPELLINGS:
        return False
    folded = {fold(value) for value in counts.index} - MISSING
    others = folded.difference(TRUE, FALSE)
    has_yes = any(value in TRUE for value in folded)
    has_no = any(value in FALSE for value in folded)
    return has_yes and has_no and len(others) <= 1


def commonest_spellings(counts: pd.Series, keep_case: bool = False) -> list[str]:
    """The commonest spelling of each category in some `Words.counts`, where `fold` tells which are the same."""
    spellings: dict[str, str] = {}
    for value in counts.index:
        spellings.setdefault(fold(value, keep_case), value)
    return list(spellings.values())


def unify_spelling(column: pd.Series) -> pd.Series:
    """Give all values that `fold` makes equal their commonest spelling."""
    return respell(column, commonest_spellings(Words(column).counts))


def respell(column: pd.Series, known: Sequence[str]) -> pd.Series:
    """Give labels the spelling that they have in `known`, where they have one. Case counts if it does there."""
    caseless = {fold(value) for value in known}
    cased = {fold(value, keep_case=True) for value in known}
    keep_case = len(caseless) < len(cased)
    exact = set(known)
    by_fold = {fold(value, keep_case): value for value in known}
    codes, values = column.factorize()
    spellings = []
    for value in values:
        if value in exact:
            spellings.append(value)
        else:
            spellings.append(by_fold.get(fold(value, keep_case), value))
    rows = np.array(spellings, dtype=object)[codes]
    return pd.Series(rows, index=column.index, dtype=object, name=column.name)


def literal_pattern(text: str) -> str:
    """A regular expression in RE2's syntax that matches just this text."""
    return _ASCII_SIGN.sub(_in_hexadecimal, text)


def _in_hexadecimal(sign: re.Match[str]) -> str:
    return rf"\x{ord(sign.group()):02x}"


def spelling_pattern(folded: str, keep_case: bool) -> str:
    """A regular expression in RE2's syntax for the ordinary spellings that `fold` turns into this one.

    An exported model cannot fold a string, but it can match one. So these patterns decide, there and in `predict`.
    """
    if re.fullmatch(r"-?[0-9]+", folded):  # 2 may be written 2.0 or 2,00.
        return f"{folded}(?:[.,]00?)?"
    if re.fullmatch(r"-?[0-9]+\.[0-9][0-9]?", folded):  # 2.5 may be written 2,5.
        return folded.replace(".", "[.,]")
    if re.fullmatch(r"[0-9]{4}-[0-9][0-9]-[0-9][0-9]( [0-9][0-9:]+)?", folded):  # A day, perhaps with a time.
        before_time = " " if keep_case else "[tT ]"
        day, _, time = folded.partition(" ")
        if time:
            return f"{day}{before_time}{time}"
        return f"{day}(?:{before_time}00:00:00)?"

    if keep_case:
        pieces = list(folded)
    else:
        pieces = re.findall("ss|.", folded, re.DOTALL)  # Folding the case turns ß into ss, so that is one piece.
    pattern = "".join(map(_piece_pattern, pieces))
    if folded[-1:].isalpha():
        pattern += r"\.?"
    return pattern if keep_case else f"(?i:{pattern})"


def _piece_pattern(piece: str) -> str:
    if piece == " ":
        return f"{SPACE}+"
    if piece == "'":
        return "['’]"
    if piece == "ss":
        return "(?:[sｓ][sｓ]|ß)"
    if piece.isascii() and piece.isalnum():
        full_width = chr(ord(piece) + _FULL_WIDTH)
        return f"[{piece}{full_width}]"
    decomposed = unicodedata.normalize("NFD", piece)
    if decomposed != piece:
        return f"(?:{piece}|{literal_pattern(decomposed)})"
    return literal_pattern(piece)
