"""One training step of our TabM and of its authors' package, at their default size on HIGGS's shape."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.core.errors import require
from ensembles.core.examples import Batch
from ensembles.core.seeding import seeded
from ensembles.methods.ensemble import Member
from ensembles.methods.shared.layered import RepeatedBatch
from ensembles.methods.tabm import TabmLoss, TabmNetwork
from ensembles.tasks.classification import Softmax

K = 32
FEATURES = 28
CLASSES = 2
DEPTH = 3
WIDTH = 512
DROPOUT = 0.1
BATCH = 256


def steps() -> dict[str, Callable[[], None]]:
    """A training step of our TabM and one of the package's, with the same batch and the same fused optimiser."""
    package = require("tabm", "bench")
    with seeded("tabm"):
        x = torch.randn(BATCH, FEATURES)
        labels = torch.randint(CLASSES, (BATCH,))
        network = TabmNetwork(K, FEATURES, CLASSES, DEPTH, WIDTH, DROPOUT)
        theirs = package.TabM.make(
            n_num_features=FEATURES, d_out=CLASSES, k=K, n_blocks=DEPTH, d_block=WIDTH, dropout=DROPOUT
        )
    ensemble = RepeatedBatch(Member(network, Softmax()), K)
    ours = TabmLoss(ensemble)
    batch = Batch({"x": x}, labels, np.arange(BATCH))

    def our_loss() -> Tensor:
        return ours.loss(batch, 0)

    def their_loss() -> Tensor:
        logits = theirs(x).flatten(0, 1)  # From [B, K, C] to [B * K, C].
        return F.cross_entropy(logits, labels.repeat_interleave(K))

    return {"ours": _step(our_loss, ours.parameters()), "tabm": _step(their_loss, theirs.parameters())}


def _step(loss: Callable[[], Tensor], parameters: Iterable[nn.Parameter]) -> Callable[[], None]:
    optimizer = torch.optim.AdamW(parameters, lr=2e-3, weight_decay=3e-4, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return step
