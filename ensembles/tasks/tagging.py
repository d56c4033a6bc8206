"""One BIOES tag per word. The rows of predictions are words, sentence after sentence; `lengths` tells them apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ensembles.core.examples import Inputs, Shape
from ensembles.core.scoring import TagScoring
from ensembles.core.spans import tags_by_sentence, to_bioes
from ensembles.tasks.base import Likelihood, LossOptions, Predictions, Task, Votes
from ensembles.tasks.crf import Crf

TIE = 1e-6
"""Sums of weights that differ by less are equal, apart from rounding."""


@dataclass(frozen=True)
class Tagging(Task):
    classes: tuple[str, ...]
    label_smoothing: float = 0.0

    @classmethod
    def of(cls, shape: Shape, loss: LossOptions) -> Self:
        return cls(shape.classes, loss.label_smoothing)

    def answers(self, predictions: Predictions) -> list[list[str]]:
        return self.sentences(predictions["tags"], predictions["lengths"])

    def likelihood(self) -> Likelihood:
        return Crf(self.classes, self.label_smoothing)

    def tensors(self, votes: Votes, inputs: Inputs) -> dict[str, Tensor]:
        """SingleEns's voting: each word gets its commonest tag in the members' paths. The mean marginal breaks ties."""
        assert votes.paths is not None
        mask = inputs["mask"]
        # Indexing by the mask leaves one row for each word.
        member_probs = votes.probs.transpose(1, 2)[mask]  # [words, K, C]
        member_tags = votes.paths.transpose(1, 2)[mask]  # [words, K]
        weights_by_position = votes.weights[:, None].expand(-1, mask.shape[1], -1)  # [B, T, K]
        weights = weights_by_position[mask]  # [words, K]
        probs = (weights[..., None] * member_probs).sum(1)

        ballots = F.one_hot(member_tags, len(self.classes))  # [words, K, C]
        tally = (weights[..., None] * ballots).sum(1)
        is_commonest = tally >= tally.amax(1, keepdim=True) - TIE
        probs_of_commonest = torch.where(is_commonest, probs, -1)  # The other tags get less than any probability.
        tags = probs_of_commonest.argmax(1)
        return {
            "probs": probs,
            "member_probs": member_probs,
            "weights": weights,
            "tags": tags,
            "member_tags": member_tags,
            "lengths": mask.sum(1),
        }

    def combine(self, votes: Votes, inputs: Inputs) -> Predictions:
        predictions = super().combine(votes, inputs)
        return predictions | {"tags": self._legal(predictions["tags"], predictions["lengths"])}

    def join(self, batches: Sequence[Predictions], order: np.ndarray) -> Predictions:
        joined = {}
        for name in batches[0]:
            joined[name] = np.concatenate([batch[name] for batch in batches])
        lengths = joined.pop("lengths")  # It has a row for each sentence, and the others one for each word.
        sentence_of_word = order.repeat(lengths)
        word_order = np.argsort(sentence_of_word, kind="stable")
        predictions = {name: array[word_order] for name, array in joined.items()}
        predictions["lengths"] = lengths[np.argsort(order)]
        return predictions

    def targets(self, labels: np.ndarray) -> np.ndarray:
        return labels[labels >= 0]  # Padding has a negative label.

    @property
    def scoring(self) -> TagScoring:
        return TagScoring(self.classes)

    def sentences(self, ids: np.ndarray, lengths: np.ndarray) -> list[list[str]]:
        """Each sentence's tags by name."""
        return tags_by_sentence(ids, lengths, self.classes)

    def _legal(self, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Votes on legal paths can add up to an illegal one. It is rewritten with the spans that conlleval reads."""
        id_of = {tag: number for number, tag in enumerate(self.classes)}
        legal_ids: list[int] = []
        for tags in self.sentences(ids, lengths):
            legal_ids.extend(id_of[tag] for tag in to_bioes(tags))
        return np.array(legal_ids)
