"""How long to train a method that cannot stop early, when `train.epochs` is `auto`."""

import math
from dataclasses import replace

from ensembles.core.console import say
from ensembles.methods.base import Training
from ensembles.methods.ensemble import Average
from ensembles.methods.single import MemberLoss

STAGE = "length"


def with_length(training: Training, stretch: float, fewest_steps: int = 1) -> Training:
    """This training with a fixed number of epochs.

    For `auto`, the single model is trained first, and its best epoch on the validation rows is multiplied by `stretch`.
    That stage counts towards the run's cost, and its weights are not kept.
    """
    recipe = training.recipe
    if "epochs" not in recipe.auto:
        return training
    epochs = recipe.epochs
    if recipe.select != "last":
        member = training.setup.member(0)
        training.fit(STAGE, MemberLoss(member), Average([member]))
        tally = training.trainer.tallies[-1]  # That of the stage just trained, whose only part is the member.
        best_step = tally.parts[0]["best_step"]
        best_epoch = best_step // training.steps_per_epoch
        fewest_epochs = math.ceil(fewest_steps / training.steps_per_epoch)
        epochs = min(math.ceil(stretch * best_epoch), recipe.epochs)
        epochs = max(epochs, fewest_epochs)
        say(f"  The single model was best after epoch {best_epoch}, so this method trains for {epochs} epochs.")
    return replace(training, recipe=recipe.replace(epochs=epochs))
