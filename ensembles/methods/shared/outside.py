"""Shared code for learners from other packages, which take a table as one array and log their own validation passes."""

from typing import TypeVar

import numpy as np

from ensembles.core.examples import Split
from ensembles.methods.base import Method, Training
from ensembles.methods.ensemble import Ensemble

E = TypeVar("E", bound=Ensemble)


class OutsideLearner(Method[E]):
    kinds = frozenset({"table"})
    neural = False
    predicts_variance = False


def as_arrays(split: Split) -> tuple[np.ndarray, np.ndarray]:
    """The features [N, F] that a network would get, and the labels [N]."""
    batch = split.batch(np.arange(len(split)))
    return batch.inputs["x"].cpu().numpy(), batch.labels.cpu().numpy()


def example_weights(training: Training, split: Split) -> np.ndarray | None:
    """How much each of a split's examples counts under `train.class_weight`, or None if all count alike."""
    return training.setup.task.example_weights(split.labels.cpu().numpy())


def log_pass(training: Training, stage: str, number: int, lr: float, loss: float, valid: dict[str, float]) -> None:
    """Add a row to the run's history, with the training loop's keys."""
    row = {"stage": stage, "epoch": number, "step": number, "lr": lr, "train_loss": loss, "valid": valid}
    from_checkpoint = False
    training.trainer.on_validation(row, from_checkpoint)
