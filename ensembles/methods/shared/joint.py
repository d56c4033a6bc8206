"""Shared code for methods whose members train side by side on the same batches."""

from torch import Tensor

from ensembles.methods.ensemble import Average
from ensembles.training.recipe import Recipe
from ensembles.training.stage import Group, Objective


class JointLoss(Objective):
    """A loss over all members, in which each has its own optimiser and gradient clipping, as it would alone."""

    def __init__(self, ensemble: Average) -> None:
        super().__init__()
        self.ensemble = ensemble

    def groups(self, recipe: Recipe) -> list[Group]:
        return self.ensemble.member_groups(recipe)


def agreement(probs: Tensor) -> Tensor:
    """The mean of <p_i, p_j> over examples and over pairs of different members, for probs [B, K, C]."""
    members = probs.shape[1]
    # The square of the members' sum holds the product of every pair, and also that of each member with itself.
    all_products = probs.sum(1).square().sum(1)
    own_products = probs.square().sum((1, 2))
    return (all_products - own_products).mean() / (members * (members - 1))
