"""A task owns the head's width, the loss, how members are combined, the metrics, and what `predict` answers."""

from ensembles.core.examples import Shape, TaskName
from ensembles.tasks.base import Task
from ensembles.tasks.classification import Classification
from ensembles.tasks.tagging import Tagging

TASKS: dict[TaskName, type[Task]] = {"classification": Classification, "tagging": Tagging}


def task_for(shape: Shape, label_smoothing: float = 0.0) -> Task:
    return TASKS[shape.task].of(shape, label_smoothing)
