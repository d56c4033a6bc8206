"""Training as many of some cells as fit into a given time."""

import re
import time
from collections.abc import Sequence

from ensembles.core.errors import UserError
from ensembles.experiments.outcome import Outcome
from ensembles.experiments.plan import PlannedCell, launch

UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
OVERESTIMATE = 3.0
"""A cell is not begun if its estimate is over this many times what is left. Estimates are mostly too high."""


def seconds_in(text: str) -> float:
    """The seconds in a duration such as 90, 90s, 10m or 1.5h."""
    match = re.fullmatch(r"(?P<number>\d+\.?\d*) ?(?P<unit>[a-z]*)", text.strip().lower())
    if not match or match["unit"] not in UNITS or float(match["number"]) == 0:
        raise UserError(f"--time-limit {text} should be a number of seconds, or a duration such as 10m or 2h.")
    return float(match["number"]) * UNITS[match["unit"]]


def launch_until(cells: Sequence[PlannedCell], deadline: float) -> tuple[list[Outcome], list[PlannedCell]]:
    """Launch whole cells, from the quickest on. Return the outcomes, and the cells for which the time did not suffice.

    A run that is under way at the deadline saves a checkpoint and stops.
    """

    def estimated_seconds(cell: PlannedCell) -> float:
        if time.time() >= deadline:  # An estimate takes time itself, and nothing will be launched any more.
            return 0
        return cell.seconds

    outcomes: list[Outcome] = []
    unfinished = []
    waiting = [cell for cell in cells if cell.pending]
    for cell in sorted(waiting, key=estimated_seconds):
        if time.time() >= deadline:
            unfinished.append(cell)
            continue
        # The quickest cell is begun whatever its estimate, so that the command has something to show.
        if outcomes and _cannot_finish(cell, deadline):
            unfinished.append(cell)
            continue
        cell_outcomes = launch([cell], deadline)
        outcomes += cell_outcomes
        if any(outcome.out_of_time for outcome in cell_outcomes):
            unfinished.append(cell)
    return outcomes, unfinished


def _cannot_finish(cell: PlannedCell, deadline: float) -> bool:
    estimate = cell.seconds
    seconds_left = deadline - time.time()
    return estimate > OVERESTIMATE * seconds_left
