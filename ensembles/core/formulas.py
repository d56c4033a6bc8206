"""The guard for every CSV that we write, against text that a spreadsheet would run as a formula."""

import re

FORMULA_SIGNS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_HARMLESS = re.compile(r"[-+=@]|[-+]?\d*[.,]?\d+([eE][-+]?\d+)?%?")
"""A sign alone, or a number."""


def inert(cell: str) -> str:
    """A spreadsheet takes a cell that starts with an apostrophe for text."""
    if cell.lstrip().startswith(FORMULA_SIGNS) and not _HARMLESS.fullmatch(cell):
        return f"'{cell}"
    return cell
