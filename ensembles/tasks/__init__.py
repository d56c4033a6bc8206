"""Tasks own the per-example loss, decoding, how members are combined, and the metrics."""

from ensembles.examples import Shape
from ensembles.tasks.base import Task
from ensembles.tasks.classification import Classification
from ensembles.tasks.tagging import Tagging


def task_for(shape: Shape, label_smoothing: float = 0.0) -> Task:
    return Tagging(shape.classes, label_smoothing) if shape.kind == "tags" else Classification(label_smoothing)
