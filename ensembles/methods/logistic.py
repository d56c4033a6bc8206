"""Logistic regression from scikit-learn: a sanity row, which any method on a table should match."""

from typing import ClassVar

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import nn

from ensembles.core.errors import UserError
from ensembles.core.examples import Inputs
from ensembles.core.metrics import probability_metrics
from ensembles.methods.base import Setup, Training
from ensembles.methods.ensemble import Ensemble
from ensembles.methods.search import LogUniform, SearchSpace
from ensembles.methods.shared.outside import OutsideLearner, as_arrays, example_weights, log_pass
from ensembles.tasks.base import Vote, Votes


class LinearModel(Ensemble):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(classes, features))
        self.bias = nn.Parameter(torch.zeros(classes))

    def forward(self, inputs: Inputs) -> Votes:
        logits = nn.functional.linear(inputs["x"], self.weight, self.bias)
        return Votes.stack([Vote(logits.softmax(1))])

    @torch.no_grad()
    def set_coefficients(self, classes: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> None:
        """Copy scikit-learn's coefficients. It knows only the classes that it saw, and of two it scores the second."""
        self.bias.fill_(-torch.inf)  # A class that it never saw gets no probability.
        self.bias[classes.tolist()] = 0
        scored = classes.tolist()
        if len(classes) == 2:
            scored = scored[1:]
        self.weight[scored] = self.weight.new_tensor(weight)
        self.bias[scored] = self.bias.new_tensor(bias)


class Logistic(OutsideLearner[LinearModel]):
    search_space: ClassVar[SearchSpace] = {"method.C": LogUniform(1e-4, 1e4)}

    C: PositiveFloat
    """The inverse strength of the L2 penalty."""
    iterations: PositiveInt
    """At most this many steps of L-BFGS."""

    def build(self, setup: Setup) -> LinearModel:
        return LinearModel(setup.shape.size[0], len(setup.shape.classes))

    def fit(self, ensemble: LinearModel, training: Training) -> None:
        from sklearn.linear_model import LogisticRegression
        from threadpoolctl import threadpool_limits

        features, labels = as_arrays(training.train)
        if labels.min() == labels.max():
            raise UserError("Logistic regression needs two classes among the training rows, and they hold only one.")
        model = LogisticRegression(C=self.C, max_iter=self.iterations)
        with threadpool_limits(torch.get_num_threads()):
            model.fit(features, labels, example_weights(training, training.train))
        ensemble.set_coefficients(model.classes_, model.coef_, model.intercept_)

        train_probs = training.predict(ensemble, training.train)["probs"]
        loss = probability_metrics(train_probs, labels)["nll"]
        valid_predictions = training.predict(ensemble, training.valid)
        valid = training.setup.task.metrics(valid_predictions)
        log_pass(training, "lbfgs", number=1, lr=0.0, loss=loss, valid=valid)
