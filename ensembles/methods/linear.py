"""Ridge regression from scikit-learn: a sanity row, which any method on a table of numbers should match."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import safetensors.torch
import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from ensembles.core.errors import reading
from ensembles.core.examples import Inputs, Shape
from ensembles.data.scaling import straightened
from ensembles.methods.base import Setup, Training
from ensembles.methods.ensemble import WEIGHTS_FILE, Ensemble
from ensembles.methods.search import LogUniform, SearchSpace
from ensembles.methods.shared.outside import OutsideLearner, as_arrays, log_pass
from ensembles.tasks.base import Predictions, Task, Vote, Votes
from ensembles.tasks.regression import Regression, point_vote

CLEAR_GAIN = 0.95
"""A straight line is sensitive to outliers, so it is kept only below this share of the bent one's validation RMSE."""


class Line(Ensemble):
    """A linear model. By default it works on a network's "bent" scales, on which long tails are logarithmic."""

    is_straight = False
    """Whether it is linear in the target's own unit instead. It then also gets each long-tailed input unbent."""
    variance: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(shape.size[0]))
        self.bias = nn.Parameter(torch.zeros(()))
        self.tails = shape.tails

    def straighten(self) -> None:
        self.is_straight = True
        features = len(self.weight) + len(self.tails)
        self.weight = nn.Parameter(self.weight.new_zeros(features))
        self.register_buffer("variance", self.weight.new_zeros(()))

    def features(self, inputs: Tensor) -> Tensor:
        if not self.is_straight or not self.tails:
            return inputs
        positions = []
        bends = []
        for position, *bend in self.tails:
            positions.append(position)
            bends.append(bend)
        low, high, softness = inputs.new_tensor(bends).unbind(1)
        unbent = straightened(inputs[:, positions], low, high, softness)
        return torch.cat((inputs, unbent), dim=1)

    def own_task(self, task: Task) -> Regression:
        """The task's noise is measured on the bent scale, so a straight line brings a variance of its own."""
        assert isinstance(task, Regression)
        if not self.is_straight:
            return task
        scale = task.scale
        if scale.bulk:
            scale = scale.replace(mean=scale.median, sd=scale.bulk, bulk=None)
        return replace(task, scale=scale, noise=0.0)

    def forward(self, inputs: Inputs) -> Votes:
        mean = self.features(inputs["x"]) @ self.weight + self.bias
        if not self.is_straight:
            return Votes.stack([point_vote(mean)])
        variance = self.variance.expand_as(mean)
        vote = Vote(torch.stack((mean, variance), dim=1))
        return Votes.stack([vote])

    def predict(self, inputs: Inputs, task: Task) -> Predictions:
        return super().predict(inputs, self.own_task(task))

    def tensors(self, inputs: Inputs, task: Task) -> dict[str, Tensor]:
        return super().tensors(inputs, self.own_task(task))

    def load(self, folder: Path) -> None:
        with reading(folder / WEIGHTS_FILE):
            self.take(safetensors.torch.load_file(folder / WEIGHTS_FILE))

    def take(self, weights: dict[str, Tensor]) -> None:
        """Load these weights. Only a straight line's include a variance."""
        if "variance" in weights and not self.is_straight:
            self.straighten()
        self.load_state_dict(weights)


class Linear(OutsideLearner[Line]):
    tasks = frozenset({"regression"})
    search_space: ClassVar[SearchSpace] = {"method.l2": LogUniform(1e-4, 1e4)}

    l2: PositiveFloat
    """The strength of the penalty on the squared weights."""

    def build(self, setup: Setup) -> Line:
        return Line(setup.shape)

    def fit(self, ensemble: Line, training: Training) -> None:
        shape = training.setup.shape
        loss = self._fit_line(ensemble, training)
        target_is_bent = shape.target and shape.target.bulk
        if shape.tails or target_is_bent:
            straight = Line(shape).to(training.trainer.device)
            straight.straighten()
            straight_loss = self._fit_line(straight, training)
            straight_rmse = training.progress(straight, "rmse")["rmse"]
            bent_rmse = training.progress(ensemble, "rmse")["rmse"]
            if straight_rmse < CLEAR_GAIN * bent_rmse:
                scale = straight.own_task(training.setup.task).scale
                straight.variance.fill_((straight_rmse / scale.sd) ** 2)
                ensemble.take(straight.state_dict())
                loss = straight_loss
        valid = training.progress(ensemble, "nll")
        log_pass(training, "ridge", number=1, lr=0.0, loss=loss, valid=valid)

    def _fit_line(self, line: Line, training: Training) -> float:
        """Returns the mean squared error on the training rows, on the line's own scale."""
        from sklearn.linear_model import Ridge
        from threadpoolctl import threadpool_limits

        inputs, labels = as_arrays(training.train)
        x = torch.from_numpy(inputs).double()
        features = line.features(x).numpy()
        if line.is_straight:
            scale = line.own_task(training.setup.task).scale
            labels = scale.standardised(training.train.truth)
        with threadpool_limits(torch.get_num_threads()):
            model = Ridge(self.l2).fit(features, labels)
        fitted = {"weight": torch.tensor(model.coef_), "bias": torch.tensor(model.intercept_)}
        line.take(line.state_dict() | fitted)
        errors = model.predict(features) - labels
        return float(np.square(errors).mean())
