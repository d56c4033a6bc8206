"""Boosted trees in torch's operations, so that they can be exported alone or as a part of a blend."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ensembles.core.examples import Inputs
from ensembles.methods.ensemble import Ensemble
from ensembles.tasks.base import Vote, Votes
from ensembles.tasks.regression import point_vote


class Forest(Ensemble):
    """Every example walks down all trees at once, one level at a time. A leaf leads to itself."""

    def __init__(self, nodes: pd.DataFrame, outputs: int, numeric: bool) -> None:
        """`nodes` has each node's `tree` and `id`, its tree's root first. An example whose `column` is at most the
        `threshold` goes to the node `low`, and any other to `high`. A leaf has the column -1, and a `value`."""
        super().__init__()
        self.outputs, self.numeric, self.depth = outputs, numeric, 0
        leaf, own = nodes["column"].to_numpy() < 0, np.arange(len(nodes))
        low, high = (np.where(leaf, own, pd.Index(nodes["id"]).get_indexer(nodes[side])) for side in ("low", "high"))
        level = roots = np.flatnonzero(~nodes["tree"].duplicated())
        while len(level := level[~leaf[level]]):
            level, self.depth = np.concatenate((low[level], high[level])), self.depth + 1
        self.roots, self.low, self.high = (nn.Buffer(torch.tensor(each)) for each in (roots, low, high))
        self.column = nn.Buffer(torch.tensor(nodes["column"].clip(lower=0).to_numpy(np.int64)))
        self.threshold, self.value = (
            nn.Buffer(torch.tensor(np.nan_to_num(nodes[name].to_numpy(float)))) for name in ("threshold", "value")
        )
        self.offset = nn.Buffer(torch.zeros(outputs, dtype=torch.float64))

    def margins(self, x: Tensor) -> Tensor:
        """The sums of the leaves [B, outputs]. The trees take turns among the outputs."""
        at, x = self.roots.expand(x.shape[0], -1), x.double()
        for _ in range(self.depth):
            at = torch.where(x.gather(1, self.column[at]) <= self.threshold[at], self.low[at], self.high[at])
        return self.value[at].unflatten(1, (-1, self.outputs)).sum(1) + self.offset

    def forward(self, inputs: Inputs) -> Votes:
        margins = self.margins(inputs["x"]).float()
        if self.numeric:
            return Votes.stack([point_vote(margins[:, 0])])
        scores = margins if self.outputs > 1 else torch.cat((torch.zeros_like(margins), margins), dim=1)
        return Votes.stack([Vote(scores.softmax(1))])
