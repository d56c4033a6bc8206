"""A model's answers, in the user's terms."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import entr

from ensembles.data.schemes import in_scheme
from ensembles.model import Model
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

    @classmethod
    def of(cls, model: Model, examples: Any, arrays: Predictions) -> Self:
        classes = model.shape.classes
        shared = arrays["probs"], arrays["member_probs"], arrays["weights"]
        if model.shape.kind != "tags":
            return cls([classes[index] for index in arrays["probs"].argmax(1)], classes, *shared)
        rows, scheme = np.split(arrays["tags"], arrays["lengths"].cumsum()[:-1]), model.about.get("scheme", "iob2")
        tags = [in_scheme([classes[index] for index in row], scheme, model.about.get("form", "B-X")) for row in rows]
        return cls(tags, classes, *shared, examples)

    @property
    def entropy(self) -> np.ndarray:
        """[N]: the ensemble's whole uncertainty, in nats."""
        return entr(self.probs.astype(np.float64)).sum(1)

    @property
    def mutual_information(self) -> np.ndarray:
        """[N]: the uncertainty that comes from the members' disagreement, in nats. It is 0 where they all agree."""
        members, weights = self.member_probs.astype(np.float64), self.weights.astype(np.float64)
        weights /= weights.sum(1, keepdims=True)
        mean = np.einsum("nk,nkc->nc", weights, members)
        return np.maximum(entr(mean).sum(1) - (weights * entr(members).sum(2)).sum(1), 0)

    def to_frame(self) -> pd.DataFrame:
        """The columns that `ensembles predict` writes."""
        labels = self.labels if self.words is None else [tag for tags in self.labels for tag in tags]
        probs = {f"p_{name}": column for name, column in zip(self.classes, self.probs.T, strict=True)}
        uncertainty = {"entropy": self.entropy, "mutual_information": self.mutual_information}
        return pd.DataFrame({"prediction": labels, **probs, **uncertainty})
