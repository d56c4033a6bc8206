"""What one model's members do. Shapes: N examples, K members, C classes.

An output is a row of probabilities or one number, and its error is squared: the Brier score, or the squared error. For
that loss, the error of the members' plain mean is exactly their mean error minus their diversity (Wood et al. 2023).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ensembles.core.class_parts import mean_parts
from ensembles.core.metrics import brier_losses, true_probabilities
from ensembles.core.predictions import PART, Predictions
from ensembles.core.scoring import ClassScoring, NumberScoring, Scoring
from ensembles.experiments.specialisation import weighted_by_true_confidence

SAME_OUTPUT = 1e-5
"""Outputs that differ by less than this share of their spread differ by rounding alone."""
MOST_SIZES = 8
MOST_SUBSETS = 5
QUARTERS = ("lowest quarter", "second quarter", "third quarter", "highest quarter")
QUARTILES = (0.25, 0.5, 0.75)


def squared_errors(outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[N], for probabilities [N, C] or numbers [N]."""
    if outputs.ndim == 1:
        return np.square(outputs - labels)
    return brier_losses(outputs, true_probabilities(outputs, labels))


def subset_sizes(members: int) -> list[int]:
    """Every size up to K or, for many members, some that grow in even ratios."""
    if members <= MOST_SIZES:
        return list(range(1, members + 1))
    sizes = np.geomspace(1, members, MOST_SIZES).round().astype(int)
    return np.unique(sizes).tolist()


@dataclass(frozen=True)
class Members:
    test: Predictions
    """They include each row's part. A model whose members are not given counts as its own only member."""

    @property
    def numeric(self) -> bool:
        """Whether the model predicts numbers, and not classes."""
        return "mean" in self.test

    @property
    def answer(self) -> str:
        """The name of the array that holds the model's output."""
        return "mean" if self.numeric else "probs"

    @property
    def scoring(self) -> Scoring:
        return NumberScoring() if self.numeric else ClassScoring()

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("rmse",) if self.numeric else ("accuracy", "nll")

    @property
    def labels(self) -> np.ndarray:
        return self.test["labels"]

    @property
    def own(self) -> np.ndarray:
        """The model's output, as it combines its members."""
        return self.test[self.answer]

    @property
    def outputs(self) -> np.ndarray:
        """[N, K, C] or [N, K]."""
        return self.test.get(f"member_{self.answer}", self.own[:, None])

    @property
    def count(self) -> int:
        return self.outputs.shape[1]

    @cached_property
    def averaged(self) -> np.ndarray:
        return self.outputs.mean(1, dtype=np.float64)

    @cached_property
    def has_gate(self) -> bool:
        """Whether the model combines its members in any other way than by their plain mean."""
        spread = self.labels.std() if self.numeric else 1.0
        largest_difference = np.abs(self.own - self.averaged).max()
        return bool(largest_difference > SAME_OUTPUT * spread)

    def oracle(self) -> np.ndarray:
        """What a gate that reads the labels would give: SANE's oracle or, for numbers, the nearest member."""
        if self.numeric:
            distances = np.abs(self.outputs - self.labels[:, None])  # [N, K]
            nearest = distances.argmin(1)
            return self.outputs[np.arange(len(nearest)), nearest]
        # No weights help with a tag that the model lacks, so any class may stand in for it.
        last_class = self.own.shape[1] - 1
        labels = np.minimum(self.labels, last_class)
        return weighted_by_true_confidence(self.outputs, labels)

    def terms(self) -> tuple[dict[str, float], dict[str, list[float]]]:
        """The terms of squared_error = member_error − diversity − gate_gain, and their pseudo-values."""
        rows = len(self.labels)
        member_error = np.zeros(rows)
        diversity = np.zeros(rows)
        for k in range(self.count):
            output = self.outputs[:, k]
            member_error += squared_errors(output, self.labels) / self.count
            deviation = (output - self.averaged).reshape(rows, -1)  # [N, C] or [N, 1]
            diversity += np.square(deviation).sum(1) / self.count
        error = squared_errors(self.own, self.labels)
        gate_gain = np.zeros(rows)
        if self.has_gate:
            gate_gain = squared_errors(self.averaged, self.labels) - error
        by_row = {"squared_error": error, "member_error": member_error, "diversity": diversity, "gate_gain": gate_gain}
        means = {name: float(values.mean()) for name, values in by_row.items()}
        if self.test[PART].max() == 0:  # A single part gives no pseudo-values.
            return means, {}
        return means, {name: mean_parts(values, self.test[PART]) for name, values in by_row.items()}

    def scores(self, output: np.ndarray) -> dict[str, float]:
        predictions = {"labels": self.labels, self.answer: output}
        return {metric: self.scoring.metrics_with(predictions, metric)[metric] for metric in self.metrics}

    def parts(self, output: np.ndarray) -> dict[str, list[float]]:
        predictions = {"labels": self.labels, self.answer: output, PART: self.test[PART]}
        return self.scoring.pseudo_values(predictions, self.metrics[0])

    def scores_of_size(self, size: int) -> dict[str, float]:
        """The mean scores of plain means of this many members. The subsets are neighbours in a ring of all members."""
        subsets = 1 if size == self.count else min(self.count, MOST_SUBSETS)
        found = []
        for number in range(subsets):
            first = number * self.count // subsets
            chosen = (first + np.arange(size)) % self.count
            plain_mean = self.outputs[:, chosen].mean(1)
            found.append(self.scores(plain_mean))
        means = {}
        for metric in self.metrics:
            by_subset = [scores[metric] for scores in found]
            means[metric] = float(np.mean(by_subset))
        return means

    def weights_by_class(self) -> np.ndarray:
        """Each member's mean weight [C, K] on each class, or on each of the target's `QUARTERS`. NaN without rows."""
        if self.numeric:
            count = len(QUARTERS)
            borders = np.quantile(self.labels, QUARTILES)
            classes = np.searchsorted(borders, self.labels)
        else:
            count = self.own.shape[1]
            classes = self.labels

        def sum_by_class(values: np.ndarray) -> np.ndarray:
            sums = np.bincount(classes, weights=values, minlength=count)
            return sums[:count]  # The labels beyond these are tags that the model lacks.

        rows = np.bincount(classes, minlength=count)[:count]  # [C]
        by_member = [sum_by_class(weights) for weights in self.test["weights"].T]
        totals = np.stack(by_member, axis=1)  # [C, K]
        divisors = np.where(rows > 0, rows, np.nan)
        return totals / divisors[:, None]
