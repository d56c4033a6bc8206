"""SingleEns's 1/K Ens: a deep ensemble of networks that have about 1/K of the single model's parameters each."""

from ensembles.methods.deep_ensemble import DeepEnsemble


class OneKthEnsemble(DeepEnsemble):
    """The members' sizes are `backbone` settings, from configs/recipe/method_backbone/, open to overrides."""

    kinds = frozenset({"text", "tags"})
