"""A finished run's parts of the test set, from the predictions in its folder. It works for runs of every release."""

from collections.abc import Mapping

import numpy as np

from ensembles.core.errors import reading
from ensembles.core.examples import Shape
from ensembles.core.parts import cut
from ensembles.store.runs import DESCRIPTION_FILE, RunFolder
from ensembles.tasks import TASKS, task_behind, task_for
from ensembles.tasks.base import Predictions, Task, parts_of
from ensembles.tasks.parts import PART, LazyParts


def predictions_to_cut(folder: RunFolder) -> Predictions:
    """A run's predictions for its test rows, with the cut of a test set that has groups or times."""
    test = parts_of(folder.predictions())[0]
    dataset = folder.finished()["config"]["dataset"]
    if test and PART not in test and (dataset.get("group") or dataset.get("time")):
        # The run has not stored its cut. Files mostly keep a group's rows together, and follow the order of time.
        examples = len(test.get("lengths", test["labels"]))
        test[PART] = cut(examples, times=np.arange(examples))
    return test


def scoring_task(folder: RunFolder, predictions: Predictions) -> Task:
    """The task that scored these predictions of a run, with its thresholds."""
    description = folder.description()
    with reading(folder.path / DESCRIPTION_FILE):
        classes, calibration = tuple(description["classes"]), description.get("calibration", {})
    name = next(name for name, task in TASKS.items() if task is task_behind(predictions))
    # Scoring does not depend on the kind of input.
    return task_for(Shape(kind="table", classes=classes, task=name)).calibrated(calibration)


def parts_in(folder: RunFolder, metrics: Mapping[str, float]) -> Mapping[str, list[float]]:
    """The pseudo-values of these test metrics of a run. Nothing is read until one is asked for."""
    task: Task | None = None

    def score(predictions: Predictions, metric: str) -> Mapping[str, float]:
        nonlocal task
        task = task or scoring_task(folder, predictions)
        return task.metrics_with(predictions, metric)

    return LazyParts(metrics, lambda: predictions_to_cut(folder), score)
