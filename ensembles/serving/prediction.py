"""A model's answers, in the user's terms."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from ensembles.core.metrics import entropy, mutual_information
from ensembles.data.readers.schemes import in_scheme
from ensembles.serving.model import Model
from ensembles.tasks import task_for
from ensembles.tasks.base import Predictions


@dataclass(frozen=True, eq=False)
class Prediction:
    """N counts examples. For tagging it counts words, sentence after sentence."""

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
        task, about = task_for(model.shape), model.about
        labels, words = task.answers(arrays), examples if model.shape.per_token else None
        if words is not None:
            labels = [in_scheme(tags, about.get("scheme", "iob2"), about.get("form", "B-X")) for tags in labels]
        members = arrays["member_probs"], arrays["weights"]
        return cls(labels, task.classes, arrays["probs"], *members, words, task.columns(arrays))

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
        labels = self.labels if self.words is None else [tag for tags in self.labels for tag in tags]
        return pd.DataFrame({"prediction": labels, **self.columns})
