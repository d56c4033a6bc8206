"""Choosing a checkpoint on validation data, and stopping when the score no longer improves."""

from dataclasses import dataclass

from torch import Tensor, nn

from ensembles.core import metric_table
from ensembles.training.recipe import Recipe


@dataclass
class Best:
    score: tuple[float, float] | None = None
    epoch: int = 0
    weights: dict[str, Tensor] | None = None
    gain_epoch: int = 0
    """The last epoch that beat all before it by the recipe's `min_gain`. Patience counts from here."""

    def consider(self, metrics: dict[str, float], epoch: int, module: nn.Module, recipe: Recipe) -> None:
        """Keep the module's weights if they are the best so far. A tie goes to the lower NLL."""
        if recipe.select == "last":
            self.epoch = self.gain_epoch = epoch
            return
        sign = metric_table.sign(recipe.select)
        score = (sign * metrics[recipe.select], -metrics.get("nll", 0.0))
        if self.score is None or score > self.score:
            if self.score is None or score[0] - self.score[0] >= recipe.min_gain * abs(self.score[0]):
                self.gain_epoch = epoch
            self.score, self.epoch = score, epoch
            self.weights = {name: tensor.to("cpu", copy=True) for name, tensor in module.state_dict().items()}

    def out_of_patience(self, epoch: int, recipe: Recipe) -> bool:
        if recipe.patience is None or epoch < recipe.min_epochs:
            return False
        return epoch - self.gain_epoch >= recipe.patience
