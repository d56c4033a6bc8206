"""A model's answers, in the user's terms."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ensembles.core.metrics import entropy, mutual_information
from ensembles.data.readers.schemes import in_scheme
from ensembles.serving.model import Model
from ensembles.tasks.base import Predictions


@dataclass(frozen=True, eq=False)
class Prediction:
    """N counts examples. For tagging it counts words, sentence after sentence."""

    digits: ClassVar[int] = 7
    """A file of these predictions has this many significant digits."""

    labels: list[Any]
    """Each example's label as it was written in the training data. For tagging, each sentence's list of tags."""
    classes: tuple[str, ...]
    probs: np.ndarray
    """[N, C], in the order of `classes`."""
    member_probs: np.ndarray
    """[N, K, C]."""
    weights: np.ndarray
    """[N, K]."""
    words: list[list[str]] | None = None
    """For tagging: the sentences as they were split."""
    columns: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    """These are the numbers that `to_frame` puts beside the labels."""

    @classmethod
    def of(cls, model: Model, examples: Any, arrays: Predictions) -> Self:
        task = model.task
        labels = task.answers(arrays)
        words = None
        if model.shape.per_token:
            words = examples
            scheme = model.about.get("scheme", "iob2")
            form = model.about.get("form", "B-X")
            labels = [in_scheme(tags, scheme, form) for tags in labels]
        return cls(
            labels=labels,
            classes=task.classes,
            probs=arrays["probs"],
            member_probs=arrays["member_probs"],
            weights=arrays["weights"],
            words=words,
            columns=task.columns(arrays),
        )

    @property
    def entropy(self) -> np.ndarray:
        """The ensemble's whole uncertainty about each of the N examples, in nats."""
        return entropy(self.probs)

    @property
    def mutual_information(self) -> np.ndarray:
        """The uncertainty that comes from the members' disagreement, in nats. It is 0 where they all agree."""
        return mutual_information(self.member_probs, self.weights)

    def to_frame(self) -> pd.DataFrame:
        """The columns that `ensembles predict` writes."""
        labels = self.labels
        if self.words is not None:
            labels = [tag for tags in self.labels for tag in tags]
        return pd.DataFrame({"prediction": labels, **self.columns})


@dataclass(frozen=True, eq=False)
class NumericPrediction:
    """A normal distribution and a 90% interval for each of N examples, in the target's units."""

    digits: ClassVar[int] = 15
    words: ClassVar[None] = None

    mean: np.ndarray
    sd: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    """The interval is calibrated on the validation rows, so it need not reach 1.645 times `sd` from the mean."""
    model_sd: np.ndarray
    """The part of `sd` that comes from the members' disagreement."""
    member_mean: np.ndarray
    member_variance: np.ndarray
    weights: np.ndarray
    """These three are [N, K]."""

    @classmethod
    def of(cls, model: Model, examples: Any, arrays: Predictions) -> Self:
        members = {name: arrays[name] for name in ("member_mean", "member_variance", "weights")}
        return cls(arrays["mean"], **model.task.columns(arrays), **members)

    @property
    def labels(self) -> list[float]:
        """The predicted numbers."""
        return self.mean.tolist()

    @property
    def variance(self) -> np.ndarray:
        return np.square(self.sd)

    def to_frame(self) -> pd.DataFrame:
        """The columns that `ensembles predict` writes."""
        names = ("sd", "lower", "upper", "model_sd")
        return pd.DataFrame({"prediction": self.mean} | {name: getattr(self, name) for name in names})


Answer = Prediction | NumericPrediction


def answer(model: Model, examples: Any) -> Answer:
    """The model's answers for examples in the form that it was trained on."""
    arrays = model.predict(examples)
    if model.shape.classes:
        return Prediction.of(model, examples, arrays)
    return NumericPrediction.of(model, examples, arrays)
