"""Numbers as the pages of the results print them."""

NONE = "–"
PER_CENT = 100
"""A column with this factor shows its scores in per cent, and their differences in points."""


def plain(value: float, digits: int = 2) -> str:
    return f"{value:z.{digits}f}".replace("-", "−")


def signed(value: float, digits: int = 2) -> str:
    return f"{value:+z.{digits}f}".replace("-", "−")


def weights(count: float) -> str:
    if count < 1e6:
        return f"{count:,.0f}"
    return f"{count / 1e6:,.2f} M"


def seconds(time: float) -> str:
    if time >= 10:
        return f"{time:,.0f}"
    return f"{time:.2g}"
