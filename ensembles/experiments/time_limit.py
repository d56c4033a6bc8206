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
    found = re.fullmatch(r"(\d+\.?\d*) ?([a-z]*)", text.strip().lower())
    if not found or found[2] not in UNITS or not float(found[1]):
        raise UserError(f"--time-limit {text} should be a number of seconds, or a duration such as 10m or 2h.")
    return float(found[1]) * UNITS[found[2]]


def launch_until(cells: Sequence[PlannedCell], deadline: float) -> tuple[list[Outcome], list[PlannedCell]]:
    """Launch whole cells, from the quickest on. Return the outcomes, and the cells for which the time did not suffice.

    A run that is under way at the deadline saves a checkpoint and stops.
    """
    outcomes, cut = list[Outcome](), []
    waiting = [each for each in cells if each.pending]
    for each in sorted(waiting, key=lambda each: each.seconds if time.time() < deadline else 0):
        if time.time() >= deadline or (outcomes and each.seconds > OVERESTIMATE * (deadline - time.time())):
            cut.append(each)
            continue
        outcomes += (own := launch([each], deadline))
        cut += [each] * any(outcome.out_of_time for outcome in own)
    return outcomes, cut
