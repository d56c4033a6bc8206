"""Bounds far above real use. A slip of the finger beyond them would fill the memory before anything is printed."""

import math
from collections.abc import Mapping
from typing import Any

from ensembles.core.errors import UserError
from ensembles.core.nested import dotted

MOST_RUNS = 50_000
"""In one command's sweep."""
LARGEST_SETTINGS = {
    "method.K": 1_000,
    "backbone.depth": 2_000,
    "backbone.blocks": 2_000,
    "backbone.layers": 2_000,
    "threads": 2_000,
}


def check_sweep(lengths: Mapping[str, int]) -> None:
    """Refuse a sweep with too many runs, given the number of values that it lists for each key."""
    runs = math.prod(lengths.values())
    if runs > MOST_RUNS:
        factors = " × ".join(f"{length:,} of {key}" for key, length in lengths.items() if length > 1)
        raise UserError(
            f"This sweep has {runs:,} runs (values: {factors}), and the limit is {MOST_RUNS:,}. "
            "List fewer values, or split it into several commands."
        )


def check_sizes(settings: Mapping[str, Any]) -> None:
    """Refuse more members, layers or threads than could be built."""
    values = dotted(settings)
    for key, largest in LARGEST_SETTINGS.items():
        value = values.get(key)
        if isinstance(value, int) and value > largest:
            name = key.removeprefix("method.")
            raise UserError(f"{name}={value} is too large: the limit is {largest:,}.")
