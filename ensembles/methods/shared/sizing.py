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
        member = replace(setup, resources=None).member(0)
        return Average([member]).parameter_counts()["trainable"]


def sized(setup: Setup, weights: float) -> Setup:
    """This setup, with its backbone at the width where a member comes closest to this many trainable weights."""

    def scaled_by(factor: float) -> Setup:
        return replace(setup, backbone=setup.backbone.scaled(factor))

    def miss(candidate: Setup) -> float:
        return abs(trainable_weights(candidate) - weights)

    low, high = FACTORS
    for _ in range(BISECTIONS):
        middle = (low * high) ** 0.5  # The geometric mean, since the factors span seven powers of ten.
        if trainable_weights(scaled_by(middle)) < weights:
            low = middle
        else:
            high = middle
    best = min(scaled_by(low), scaled_by(high), key=miss)

    if setup.resources is not None:  # Not when a stored run is loaded.
        changes = []
        for name, value in best.backbone:  # A pydantic model yields its fields.
            if value != getattr(setup.backbone, name):
                changes.append(f"{name}={value}")
        described = ", ".join(changes) or "the backbone as it is"
        say(f"  To match {weights:,.0f} trainable weights, a network has {described}.")
    return best
