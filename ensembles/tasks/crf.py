"""A linear-chain conditional random field (Lafferty et al. 2001) without start or end scores, as in Peters et al. 2018.

Shapes: B sentences, T positions, C tags. Padding follows the words, and never affects a result.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.core.examples import Inputs
from ensembles.core.spans import OUTSIDE, may_follow
from ensembles.tasks.base import Likelihood, Vote


class Crf(Likelihood):
    """The distribution covers all paths. Only decoding is held to those that BIOES allows."""

    allowed: Tensor
    """[C, C], like `transitions`: from the row's tag to the column's."""

    def __init__(self, tags: Sequence[str], label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.outside = tags.index(OUTSIDE)
        self.label_smoothing = label_smoothing
        self.transitions = nn.Parameter(torch.zeros(len(tags), len(tags)))
        allowed = []
        for before in tags:
            allowed.append([may_follow(before, after) for after in tags])
        self.register_buffer("allowed", torch.tensor(allowed), persistent=False)

    def loss(self, scores: Tensor, labels: Tensor, inputs: Inputs) -> Tensor:
        """The sentence's negative log-likelihood. Smoothing spreads its share of the target over all paths."""
        mask = inputs["mask"]
        scores = scores.float().masked_fill(~mask[..., None], 0)
        target = self.path_score(scores, labels.clamp(min=0), mask)  # Padding has a negative label.
        if self.label_smoothing:
            # The mean score of all paths: the mean tag's score at each word, and the mean transition between words.
            mean_emitted = scores.mean(2).sum(1)
            move_counts = mask.sum(1) - 1
            mean_path = mean_emitted + move_counts * self.transitions.mean()
            target = target.lerp(mean_path, self.label_smoothing)
        with full_precision(scores):
            return self.log_partition(scores, mask) - target

    def vote(self, scores: Tensor, inputs: Inputs) -> Vote:
        mask = inputs["mask"]
        scores = scores.float().masked_fill(~mask[..., None], 0)
        return Vote(self.marginals(scores, mask), self.best_path(scores, mask))

    def path_score(self, scores: Tensor, path: Tensor, mask: Tensor) -> Tensor:
        """[B]: the sum of the scores of a path's tags [B, T] and of the transitions between them."""
        emitted = scores.gather(2, path[..., None]).squeeze(2)  # [B, T]
        # An embedding, because the gradient of plain indexing is summed in no fixed order.
        to_any_tag = F.embedding(path[:, :-1], self.transitions)  # [B, T - 1, C]
        next_tags = path[:, 1:, None]
        moved = to_any_tag.gather(2, next_tags).squeeze(2)
        moved = F.pad(moved, (1, 0))  # No transition leads to the first word.
        return ((emitted + moved) * mask).sum(1)

    def log_partition(self, scores: Tensor, mask: Tensor) -> Tensor:
        _, terms = self._forward_pass(scores)
        return (terms * mask).sum(1)

    def marginals(self, scores: Tensor, mask: Tensor) -> Tensor:
        """[B, T, C]: the probability of each tag at each position, by the forward-backward algorithm."""
        emissions = _sentences_last(scores).softmax(1)  # [T, C, B]
        is_word = _sentences_last(mask).to(scores.dtype)  # [T, B]
        moves = (self.transitions - self.transitions.max()).exp()

        alphas = [emissions[0]]
        for emission in emissions[1:]:
            alpha = (moves.T @ alphas[-1]) * emission
            alphas.append(_normalised(alpha))

        betas = [torch.ones_like(emissions[0])]
        for t in range(len(emissions) - 1, 0, -1):
            beta = _normalised(moves @ (betas[-1] * emissions[t]))
            # Where position t is padding, beta is set to 1. So each sentence's pass starts at its own last word.
            is_padding = 1 - is_word[t]
            betas.append(torch.addcmul(is_padding, beta, is_word[t]))
        betas.reverse()

        marginals = _normalised(torch.stack(alphas) * torch.stack(betas))  # [T, C, B]
        return marginals.permute(2, 0, 1).contiguous()

    def best_path(self, scores: Tensor, mask: Tensor) -> Tensor:
        """[B, T]: Viterbi's algorithm over the legal paths."""
        barred = torch.zeros_like(self.transitions).masked_fill(~self.allowed, -torch.inf)
        moves = self.transitions + barred
        first, *rest = _sentences_last(scores)

        # The score of the best path that ends in each tag. A sentence starts and ends as if next to an O.
        barred_at_start = barred[self.outside, :, None]  # [C, 1]
        barred_at_end = barred[:, self.outside]  # [C]
        by_position = [first + barred_at_start]
        for score in rest:
            previous = by_position[-1]  # [C, B]
            extended = previous[:, None] + moves[..., None]  # [from, to, B]
            by_position.append(extended.amax(0) + score)
        best_scores = torch.stack(by_position).transpose(1, 2)  # [T, B, C]

        # Walk back from each sentence's last word. Its tag is repeated over the padding.
        last_word = mask.sum(1) - 1
        sentences = torch.arange(len(mask), device=mask.device)
        final_scores = best_scores[last_word, sentences] + barred_at_end
        tag = final_scores.argmax(1)
        path = [tag]
        for t in range(len(rest), 0, -1):
            moves_into_tag = F.embedding(tag, moves.T)
            tag_before = (moves_into_tag + best_scores[t - 1]).argmax(1)
            tag = torch.where(mask[:, t], tag_before, tag)
            path.append(tag)
        path.reverse()
        return torch.stack(path, dim=1)

    def _forward_pass(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Each position's distribution given the words up to it [B, T, C], and its term of the log-partition [B, T].

        It works on probabilities that are rescaled at every position (Rabiner 1989), so a step is one matrix product
        and not a log-sum-exp over [B, C, C].
        """
        top = self.transitions.detach().max()  # Taken off before `exp`, so that nothing overflows.
        moves = (self.transitions - top).exp()
        first, *rest = scores.softmax(2).unbind(1)
        alphas = [first]
        totals = [torch.ones_like(first[:, :1])]
        for emission in rest:
            alpha = (alphas[-1] @ moves) * emission
            total = alpha.sum(1, keepdim=True)
            totals.append(total)
            alphas.append(alpha / total)

        # Put back what the softmax took from every word, and `top` from every word but the first.
        shifts = F.pad(top.expand(len(rest)), (1, 0))
        distributions = torch.stack(alphas, dim=1)
        log_totals = torch.cat(totals, dim=1).log()
        terms = log_totals + scores.logsumexp(2) + shifts
        return distributions, terms


def _sentences_last(values: Tensor) -> Tensor:
    """[B, T, ...] as [T, ..., B]. A processor vectorises along the last axis, and sentences outnumber tags."""
    return values.movedim(0, -1).contiguous()


def _normalised(weights: Tensor) -> Tensor:
    """Weights [..., C, B], scaled to sum to 1 over the tags."""
    return weights / weights.sum(-2, keepdim=True)


def full_precision(scores: Tensor) -> AbstractContextManager[Any]:
    """Switch autocast off, since it would round the products of the forward algorithm."""
    device = scores.device.type
    if torch.amp.is_autocast_available(device):
        return torch.autocast(device, enabled=False)
    return nullcontext()
