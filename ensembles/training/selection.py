"""Choosing a checkpoint on validation data, and stopping when the score no longer improves."""

from dataclasses import dataclass

from torch import Tensor, nn

from ensembles.metrics import LOWER_IS_BETTER
from ensembles.training.recipe import Recipe


@dataclass
class Best:
    score: tuple[float, float] | None = None
    epoch: int = 0
    weights: dict[str, Tensor] | None = None

    def consider(self, metrics: dict[str, float], epoch: int, module: nn.Module, recipe: Recipe) -> None:
        """Keep the module's weights if they are the best so far. A tie goes to the lower NLL."""
        if recipe.select == "last":
            self.epoch = epoch
            return
        sign = -1 if recipe.select in LOWER_IS_BETTER else 1
        score = (sign * metrics[recipe.select], -metrics.get("nll", 0.0))
        if self.score is None or score > self.score:
            self.score, self.epoch = score, epoch
            self.weights = {name: tensor.to("cpu", copy=True) for name, tensor in module.state_dict().items()}

    def out_of_patience(self, epoch: int, recipe: Recipe) -> bool:
        return recipe.patience is not None and epoch >= recipe.min_epochs and epoch - self.epoch >= recipe.patience
