"""Choosing a checkpoint on validation data, and stopping when the score no longer improves."""

from dataclasses import dataclass

from torch import Tensor, nn

from ensembles.core import metric_table
from ensembles.training.recipe import Recipe


@dataclass
class Best:
    score: tuple[float, float] | None = None
    """The selected metric and then the NLL, both signed so that higher is better."""
    epoch: int = 0
    weights: dict[str, Tensor] | None = None
    gain_epoch: int = 0
    """The last epoch that beat all before it by the recipe's `min_gain`. Patience counts from here."""

    def consider(self, metrics: dict[str, float], epoch: int, module: nn.Module, recipe: Recipe) -> None:
        """Keep the module's weights if they are the best so far. A tie goes to the lower NLL."""
        if recipe.select == "last":
            self.epoch = epoch
            self.gain_epoch = epoch
            return
        sign = metric_table.sign(recipe.select)
        value = sign * metrics[recipe.select]
        tie_breaker = -metrics.get("nll", 0.0)
        score = (value, tie_breaker)
        if self.score is None or score > self.score:
            if self._is_clear_gain(value, recipe.min_gain):
                self.gain_epoch = epoch
            self.score = score
            self.epoch = epoch
            self.weights = {name: tensor.to("cpu", copy=True) for name, tensor in module.state_dict().items()}

    def _is_clear_gain(self, value: float, min_gain: float) -> bool:
        if self.score is None:
            return True
        best_value, _ = self.score
        return value - best_value >= min_gain * abs(best_value)

    def out_of_patience(self, epoch: int, recipe: Recipe) -> bool:
        if recipe.patience is None or epoch < recipe.min_epochs:
            return False
        return epoch - self.gain_epoch >= recipe.patience
