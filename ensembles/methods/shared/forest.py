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
        self.outputs = outputs
        self.numeric = numeric

        # From here on, a node is known by its row in the table.
        is_leaf = nodes["column"].to_numpy() < 0
        itself = np.arange(len(nodes))
        ids = pd.Index(nodes["id"])
        low = np.where(is_leaf, itself, ids.get_indexer(nodes["low"]))
        high = np.where(is_leaf, itself, ids.get_indexer(nodes["high"]))
        is_first_of_tree = ~nodes["tree"].duplicated()
        roots = np.flatnonzero(is_first_of_tree)

        # Go down level by level, until only leaves are left.
        self.depth = 0
        branching = roots[~is_leaf[roots]]
        while len(branching):
            self.depth += 1
            children = np.concatenate((low[branching], high[branching]))
            branching = children[~is_leaf[children]]

        self.roots = _buffer(roots)
        self.low = _buffer(low)
        self.high = _buffer(high)
        # A leaf has no column or threshold, and other nodes may have no value. Any number will do in their place.
        columns = nodes["column"].clip(lower=0).to_numpy(np.int64)
        thresholds = np.nan_to_num(nodes["threshold"].to_numpy(float))
        values = np.nan_to_num(nodes["value"].to_numpy(float))
        self.column = _buffer(columns)
        self.threshold = _buffer(thresholds)
        self.value = _buffer(values)
        self.offset = nn.Buffer(torch.zeros(outputs, dtype=torch.float64))

    def margins(self, x: Tensor) -> Tensor:
        """The sums of the leaves [B, outputs]. The trees take turns among the outputs."""
        node = self.roots.expand(x.shape[0], -1)  # [B, trees]
        x = x.double()
        for _ in range(self.depth):
            features = x.gather(1, self.column[node])
            goes_low = features <= self.threshold[node]
            node = torch.where(goes_low, self.low[node], self.high[node])
        by_round = self.value[node].unflatten(1, (-1, self.outputs))  # [B, rounds, outputs]
        return by_round.sum(1) + self.offset

    def forward(self, inputs: Inputs) -> Votes:
        margins = self.margins(inputs["x"]).float()
        if self.numeric:
            return Votes.stack([point_vote(margins[:, 0])])
        if self.outputs == 1:  # With two classes, the trees give the second one's log-odds.
            margins = torch.cat((torch.zeros_like(margins), margins), dim=1)
        return Votes.stack([Vote(margins.softmax(1))])


def _buffer(values: np.ndarray) -> Tensor:
    return nn.Buffer(torch.tensor(values))
