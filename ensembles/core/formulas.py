"""The guard for every CSV that we write, against text that a spreadsheet would run as a formula."""

import re

FORMULA_SIGNS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_LONE_SIGN = r"[-+=@]"
_DECIMAL = r"[-+]?\d*[.,]?\d+"  # -12, +0.5 or -,5
_EXPONENT = r"[eE][-+]?\d+"  # e-3
_HARMLESS = re.compile(rf"{_LONE_SIGN}|{_DECIMAL}({_EXPONENT})?%?")


def inert(cell: str) -> str:
    """A spreadsheet takes a cell that starts with an apostrophe for text."""
    if cell.lstrip().startswith(FORMULA_SIGNS) and not _HARMLESS.fullmatch(cell):
        return f"'{cell}"
    return cell
