"""Ridge regression from scikit-learn: a sanity row, which any method on a table of numbers should match."""

from typing import ClassVar

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import nn

from ensembles.core.examples import Inputs
from ensembles.methods.base import Setup, Training
from ensembles.methods.ensemble import Ensemble
from ensembles.methods.search import LogUniform, SearchSpace
from ensembles.methods.shared.outside import OutsideLearner, as_arrays, log_pass
from ensembles.tasks.base import Votes
from ensembles.tasks.regression import point_vote


class Line(Ensemble):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.zeros(features)), nn.Parameter(torch.zeros(()))

    def forward(self, inputs: Inputs) -> Votes:
        return Votes.stack([point_vote(inputs["x"] @ self.weight + self.bias)])


class Linear(OutsideLearner[Line]):
    tasks = frozenset({"regression"})
    search_space: ClassVar[SearchSpace] = {"method.l2": LogUniform(1e-4, 1e4)}

    l2: PositiveFloat
    """The strength of the penalty on the squared weights."""

    def build(self, setup: Setup) -> Line:
        return Line(setup.shape.size[0])

    def fit(self, ensemble: Line, training: Training) -> None:
        from sklearn.linear_model import Ridge
        from threadpoolctl import threadpool_limits

        features, labels = as_arrays(training.train)
        with threadpool_limits(torch.get_num_threads()):
            model = Ridge(self.l2).fit(features.astype(np.float64), labels)
        ensemble.load_state_dict({"weight": torch.tensor(model.coef_), "bias": torch.tensor(model.intercept_)})
        loss = float(np.square(model.predict(features) - labels).mean())
        log_pass(training, "ridge", 1, 0.0, loss, training.progress(ensemble, "nll"))
