"""The mean of models that were trained on other rows of one data set, and so have preprocessors of their own."""

from collections.abc import Sequence
from itertools import chain

import torch
from torch import nn

from ensembles.core.examples import Inputs
from ensembles.core.predictions import Predictions
from ensembles.core.targets import TargetScale
from ensembles.data.base import Preprocessor
from ensembles.data.tables import TableEncoder
from ensembles.methods.ensemble import Ensemble
from ensembles.tasks.base import Task, Votes


class Together(Ensemble):
    """Holds the models' ensembles, so that they move between devices as one."""

    def __init__(self, ensembles: Sequence[Ensemble]) -> None:
        super().__init__()
        self.ensembles = nn.ModuleList(ensembles)

    def forward(self, inputs: Inputs) -> Votes:
        raise NotImplementedError("Each of these ensembles takes inputs of its own.")


def equal_shares(count: int) -> torch.Tensor:
    return torch.full((count,), 1 / count, dtype=torch.float64)


def mean_of(predictions: Sequence[Predictions], task: Task) -> Predictions:
    """The mean of several models' predictions for the same examples. Its members are all of theirs."""
    tensors = []
    for arrays in predictions:
        tensors.append({name: torch.from_numpy(arrays[name]) for name in task.arrays})
    blended = task.blended(tensors, equal_shares(len(tensors)))
    return {name: tensor.numpy() for name, tensor in blended.items()}


def shared_scale(scales: Sequence[TargetScale]) -> TargetScale | None:
    """A scale that stops at zero only if all of these do."""
    if not scales:
        return None
    return scales[0].replace(never_negative=all(scale.never_negative for scale in scales))


def shared_reader(preprocessors: Sequence[Preprocessor]) -> Preprocessor:
    """A preprocessor by which to read new examples for all of these. For a table, it knows all their categories."""
    encoders = [encoder for encoder in preprocessors if isinstance(encoder, TableEncoder)]
    if not encoders:
        return preprocessors[0]
    known = [encoder.known for encoder in encoders]
    categories = {}
    for name in known[0]:
        values = chain.from_iterable(own[name] for own in known)
        categories[name] = tuple(dict.fromkeys(values))  # Each value once, in the order of its first occurrence.
    return encoders[0].replace(categories=categories, profiles={})
