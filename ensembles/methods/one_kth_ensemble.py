"""SingleEns's 1/K Ens: a deep ensemble of networks that have about 1/K of the single model's weights each."""

from typing import Literal

from ensembles.core.console import warn
from ensembles.methods.base import Setup
from ensembles.methods.deep_ensemble import DeepEnsemble
from ensembles.methods.ensemble import Average
from ensembles.methods.shared.sizing import sized, trainable_weights


class OneKthEnsemble(DeepEnsemble):
    kinds = frozenset({"text", "tags"})

    size: Literal["given", "matched"] = "given"
    """matched: `backbone` describes the single model, and the members are narrowed until all K together have its
    number of trainable weights. given: `backbone` describes one member."""

    def build(self, setup: Setup) -> Average:
        if self.size == "matched" and setup.backbone.scalable:
            setup = sized(setup, trainable_weights(setup) / self.K)
        elif self.size == "matched" and setup.resources is not None:  # Not when a stored run is loaded.
            warn(f"backbone={setup.backbone.name} has a fixed width, so each of the K members has its full size.")
        return super().build(setup)
