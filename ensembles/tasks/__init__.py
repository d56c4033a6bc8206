"""A task owns the head's width, the loss, how members are combined, the metrics, and what `predict` answers."""

from typing import Any

from ensembles.core.examples import Shape, TaskName
from ensembles.tasks.base import LossOptions, Task
from ensembles.tasks.classification import Classification
from ensembles.tasks.regression import Regression
from ensembles.tasks.tagging import Tagging

TASKS: dict[TaskName, type[Task]] = {"classification": Classification, "tagging": Tagging, "regression": Regression}


def task_for(shape: Shape, label_smoothing: float = 0.0, **options: Any) -> Task:
    """The task for a data set of this shape. The `options` are the other fields of `LossOptions`."""
    task_class = TASKS[shape.task]
    return task_class.of(shape, LossOptions(label_smoothing, **options))
