"""One network with as many trainable weights as a whole ensemble: the control for a gain that size alone gives."""

from dataclasses import replace

from ensembles.backbones.base import Backbone
from ensembles.methods.base import Method, Setup
from ensembles.methods.ensemble import Average
from ensembles.methods.shared.sizing import sized
from ensembles.methods.single import Single


class WideSingle(Single):
    kinds = frozenset({"table", "image", "text"})

    like: Method
    """The method whose trainable weights it matches, members and gate together."""

    def backbone(self, given: Backbone) -> Backbone:
        return given.scaled(1)  # Refuses a backbone of fixed width before anything trains.

    def build(self, setup: Setup) -> Average:
        ensemble = self.like.build(replace(setup, resources=None))  # Counting needs no pretrained weights.
        weights = ensemble.parameter_counts()["trainable"]
        return super().build(sized(setup, weights))

    def networks(self) -> int:
        return self.like.networks()
