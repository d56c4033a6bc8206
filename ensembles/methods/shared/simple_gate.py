"""The gate of SIMPLE (Li et al. 2023), which keeps SANE's three losses and so shows what SANE's code may have been."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.core.examples import Inputs

ANCHOR_SIZE = 1000
LINEAR_BELOW = -20.0
"""Below this, the logarithm of softplus(x) equals x in float32, and computing it would underflow."""


class SimpleGate(nn.Module):
    """Compares an example's embedding with each member's anchor, and turns the K products into weights."""

    def __init__(self, encoder: nn.Module, members: int, width: int) -> None:
        """`encoder` ends in a linear layer with `width` outputs."""
        super().__init__()
        self.encoder = encoder
        self.anchors = nn.Parameter(nn.init.xavier_uniform_(torch.empty(members, ANCHOR_SIZE)))
        self.projection = nn.Linear(ANCHOR_SIZE, width)
        self.output = nn.Linear(members, members)

    def forward(self, inputs: Inputs) -> Tensor:
        """The logarithms of the members' softplus scores [B, K], so that a softmax divides each score by their sum."""
        embeddings = self.encoder(inputs).relu()
        anchors = self.projection(self.anchors).relu()
        x = self.output(embeddings @ anchors.T).float()
        # Without the clamp, the entries that `where` discards would still make the gradient NaN.
        clamped = x.clamp(min=LINEAR_BELOW)
        log_scores = F.softplus(clamped).log()
        return torch.where(x < LINEAR_BELOW, x, log_scores)
