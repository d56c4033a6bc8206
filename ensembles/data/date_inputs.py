"""A column of dates as inputs: a trend, the places in the day, month and year, and the weekday and month.

Dates come as seconds since 1970 on the wall clock, with NaN for a missing one. All is done by torch operations that
ONNX has, so training and an exported model share this code.
"""

import math
from typing import Literal, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ensembles.core.component import Options
from ensembles.data.scaling import Bend, fit_scale

DAY = 86_400
DAYS_BEFORE_1970 = 719_468
"""They are counted from 1 March of the year 0, a Wednesday. Years that begin in March have their leap day last."""
DAYS_IN_400_YEARS = 146_097
DAYS_IN_4_YEARS = 1461
DAYS_IN_5_MONTHS = 153
WEEK = 7 * DAY
MONTH = 30 * DAY
NEARLY_A_YEAR = 360 * DAY
Cycle = Literal["day", "month", "year"]


class Calendar(Options):
    """The inputs that one column of dates gives. What does not vary among the training rows gives none.

    Nor does a period that those rows have not been through twice. Its inputs would take up the trend, and mislead about
    any later date.
    """

    centre: float
    scale: float
    bend: Bend
    """These three turn the seconds into the trend."""
    cycles: tuple[Cycle, ...]
    """The periods in which a date's place is an input."""
    weekdays: tuple[int, ...]
    """The days of the week that have an indicator, where Monday is 0."""
    months: tuple[int, ...]
    """The months that have an indicator, where January is 1."""
    flagged: bool
    """Whether one more indicator marks a missing date."""
    level_beyond: tuple[float, float] | None = None
    """The first and last seconds of training, if the trend stays level outside them."""

    @classmethod
    def fit(cls, seconds: np.ndarray) -> Self:
        known = seconds[~np.isnan(seconds)]
        span = np.ptp(known) if len(known) else 0.0
        parts = fields(torch.from_numpy(known))
        seen = {name: np.unique(part.numpy()).tolist() for name, part in parts.items()}

        def repeats(name: str, period: int) -> bool:
            return len(seen[name]) > 1 and span >= 2 * period

        cycles: list[Cycle] = []
        if repeats("second", DAY):
            cycles.append("day")
        if repeats("day", MONTH):
            cycles.append("month")
        if repeats("month", NEARLY_A_YEAR // 2):  # One smooth wave cannot imitate a trend over a whole year.
            cycles.append("year")
        centre, scale, bend = fit_scale(known)
        return cls(
            centre=centre,
            scale=scale,
            bend=bend,
            cycles=tuple(cycles),
            weekdays=seen["weekday"] if repeats("weekday", WEEK) else (),
            months=seen["month"] if repeats("month", NEARLY_A_YEAR) else (),
            flagged=len(known) < len(seconds),
            level_beyond=(known.min(), known.max()) if len(known) else None,
        )

    @property
    def width(self) -> int:
        any_date = torch.zeros(1, dtype=torch.float64)
        numbers, indicators = self.inputs(any_date)
        return numbers.shape[1] + indicators.shape[1]

    def inputs(self, seconds: Tensor) -> tuple[Tensor, Tensor]:
        """The numbers and indicators of dates [N] in float64, as float32 [N, ...]. A missing date has only its flag."""
        missing = seconds.isnan() | (seconds.abs() == torch.inf)
        seconds = seconds.masked_fill(missing, 0)
        parts = fields(seconds)
        if self.level_beyond:
            first, last = (seconds.new_tensor(end) for end in self.level_beyond)
            seconds = seconds.maximum(first).minimum(last)
        standardised = (seconds - seconds.new_tensor(self.centre)) / seconds.new_tensor(self.scale)
        numbers = [self.bend(standardised).float()]
        if "day" in self.cycles:
            share_of_day = parts["second"].float() / DAY
            numbers.append(_standardised_share(share_of_day))
            minute_of_day = parts["second"] // 60
            numbers += _circle(minute_of_day, steps=DAY // 60)
        if "month" in self.cycles:
            share_of_month = (parts["day"].float() - 1) / 30
            numbers.append(_standardised_share(share_of_month))
        if "year" in self.cycles:
            numbers += _circle(parts["since_march"], steps=366)

        marks = []
        for name, values in (("weekday", self.weekdays), ("month", self.months)):
            if values:
                matches = parts[name][:, None] == torch.tensor(values)
                marks.append(matches & ~missing[:, None])
        if self.flagged:
            marks.append(missing[:, None])
        block = torch.stack(numbers, dim=1).masked_fill(missing[:, None], 0)
        if not marks:
            return block, block[:, :0]
        return block, torch.cat([mark.float() for mark in marks], dim=1)


def as_seconds(dates: pd.Series) -> np.ndarray:
    """A column of datetime64 as seconds since 1970, with NaN for a missing date."""
    since_1970 = dates.to_numpy("datetime64[us]") - np.datetime64(0, "us")
    return since_1970 / np.timedelta64(1, "s")


def fields(seconds: Tensor) -> dict[str, Tensor]:
    """Each date's second of the day, weekday, day of the month, month, and days since 1 March, as whole numbers."""
    whole = seconds.long() + DAYS_BEFORE_1970 * DAY
    days = whole // DAY
    # A mean century has a quarter of the days of 400 years, and a mean year a quarter of those of 4. Counting in
    # quarters of a day keeps the numbers whole, and adding 3 puts each leap day at the end of its period.
    day_of_century = (4 * days + 3) % DAYS_IN_400_YEARS // 4
    since_march = (4 * day_of_century + 3) % DAYS_IN_4_YEARS // 4
    # From March on, the months' lengths repeat after five. So months are counted likewise, in fifths of a day.
    fifths = 5 * since_march + 2
    months_since_march = fifths // DAYS_IN_5_MONTHS
    return {
        "second": whole % DAY,
        "weekday": (days + 2) % 7,  # Day 0 is a Wednesday, and Monday is 0.
        "day": fifths % DAYS_IN_5_MONTHS // 5 + 1,
        "month": (months_since_march + 2) % 12 + 1,
        "since_march": since_march,
    }


def _standardised_share(share: Tensor) -> Tensor:
    """Shares that are spread evenly from 0 to 1 have the mean 1/2 and the variance 1/12."""
    return (share - 0.5) * math.sqrt(12)


def _circle(step: Tensor, steps: int) -> list[Tensor]:
    """The sine and cosine of a period's step, by which the period's end lies next to its start.

    They are looked up in a rounded table. A tree would split between sines that differ in their last digit alone, and
    ONNX Runtime computes that digit differently.
    """
    angles = np.arange(steps) * math.tau / steps
    tables = (wave(angles).round(6).tolist() for wave in (np.sin, np.cos))
    return [torch.tensor(table, dtype=torch.float32).index_select(0, step) for table in tables]
