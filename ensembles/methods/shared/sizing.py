"""Widening or narrowing a backbone until it has a given number of trainable weights.

A stored run is rebuilt through this search and `Backbone.scaled`, so neither may change the widths that it gives.
"""

from dataclasses import replace

import torch

from ensembles.core.console import say
from ensembles.methods.base import Setup
from ensembles.methods.ensemble import Average

FACTORS = (1e-3, 1e4)
"""The narrowest and the widest that a backbone is made, as multiples of its own width."""
BISECTIONS = 20


def trainable_weights(setup: Setup) -> int:
    """The number of trainable weights in one member, counted without allocating them."""
    with torch.device("meta"):
        return Average([replace(setup, resources=None).member(0)]).parameter_counts()["trainable"]


def sized(setup: Setup, weights: float) -> Setup:
    """This setup, with its backbone at the width where a member comes closest to this many trainable weights."""

    def at(factor: float) -> Setup:
        return replace(setup, backbone=setup.backbone.scaled(factor))

    low, high = FACTORS
    for _ in range(BISECTIONS):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if trainable_weights(at(middle)) < weights else (low, middle)
    best = min(at(low), at(high), key=lambda each: abs(trainable_weights(each) - weights))
    if setup.resources is not None:
        changed = ", ".join(
            f"{name}={value}" for name, value in best.backbone if value != getattr(setup.backbone, name)
        )
        say(f"  To match {weights:,.0f} trainable weights, a network has {changed or 'the backbone as it is'}.")
    return best
