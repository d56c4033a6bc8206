"""Pretrained models that are never trained here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pretrained:
    """How a run refers to pretrained weights."""

    name: str
    checksum: str
    """Of the weights' values. It is part of the run's identity."""
    parameters: int
    """Frozen parameters that are not stored in the run's folder."""
