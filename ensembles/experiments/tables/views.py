"""From a finished run's folder to its compact record, with all that the figures need."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from ensembles.backbones.mixed import Mixed
from ensembles.core.console import WARNING
from ensembles.core.errors import reading
from ensembles.core.examples import Raw, Shape
from ensembles.core.metrics import IN_TARGET_UNITS
from ensembles.core.parts import cut_of, jackknife
from ensembles.core.predictions import PART, parts_of
from ensembles.core.scoring import scoring_behind
from ensembles.data.checkerboard import SIDE
from ensembles.experiments import specialisation
from ensembles.experiments.parts import predictions_to_cut
from ensembles.experiments.records import Record, record_of
from ensembles.experiments.tables.cells import nested_view, valid_view
from ensembles.experiments.tables.packing import pack
from ensembles.run import Run, RunConfig
from ensembles.store.runs import DESCRIPTION_FILE, RunFolder
from ensembles.tasks import Classification, Tagging, task_for
from ensembles.tasks.base import Predictions, Task, Votes

MAP_SIDE, MAP_RANGE, POINTS = 200, (-0.6, SIDE - 0.4), 1000
ANGLE_BINS = 30
ViewScores = dict[str, dict[str, Any]]
"""Scores by view and metric. One that is None is undefined."""


def detailed_record(folder: RunFolder, redrawn: bool, nested_sizes: Sequence[int] = ()) -> Record:
    """A finished run's record, with the scores of other ways to combine its members, and what the figures draw.

    For each of `nested_sizes`, that many of the first members are scored as an ensemble of their own.
    """
    run = folder.finished()
    config, record = RunConfig.model_validate(run["config"]), record_of(run, redrawn)
    test, valid = predictions_to_cut(folder), parts_of(folder.predictions())[1]
    task = _task_of(folder, test)
    views = Views(config, task, run["data"].get("superclass_of_class"))
    smaller = {nested_view(size): first_members(test, size, task) for size in nested_sizes}

    further = views.of_test(test) | {view: task.metrics(predictions) for view, predictions in smaller.items()}
    if valid:
        further |= {valid_view(view): scores for view, scores in views.of_any(valid).items()}
        for size in nested_sizes:
            further[valid_view(nested_view(size))] = task.metrics(first_members(valid, size, task))
    for view, scores in further.items():
        scores = record["scores"].get(view, {}) | scores
        record["scores"][view] = {name: _rounded(name, value) for name, value in scores.items() if value is not None}

    if not redrawn:
        record["parts"] = _parts(test, views.with_metrics)
        for view, predictions in smaller.items():
            alone = _parts(predictions | {PART: cut_of(test)}, lambda some: {"test": task.metrics(some)})
            record["parts"][view] = alone.get("test", {})
    warnings = [note.removeprefix(WARNING) for note in run["data"].get("notes", ()) if note.startswith(WARNING)]
    if warnings:
        record["warnings"] = warnings
    if views.has_superclasses(test):
        record["superclasses"] = _superclasses(test, views.superclass_of_class)[0]
    if views.has_angles(test):
        record["angles"] = _angles(test)[0]
    if config.dataset.name == "checkerboard" and config.seed == 0 and test["weights"].shape[1] == 2:
        record["regions"] = _regions(Run.of(config.replace(device="cpu", precision="auto")), folder)
    return record


def _task_of(folder: RunFolder, predictions: Predictions) -> Task:
    """The task that made these predictions of a run, with its thresholds and its intervals."""
    description = folder.description()
    with reading(folder.path / DESCRIPTION_FILE):
        classes, calibration = tuple(description["classes"]), description.get("calibration", {})
    # Combining members does not depend on the kind of input.
    shape = Shape(kind="table", classes=classes, task=scoring_behind(predictions).task)
    return task_for(shape).calibrated(calibration)


@dataclass(frozen=True)
class Views:
    """The scores, by view, that a table may show beyond those in a run's own record."""

    config: RunConfig
    task: Task
    superclass_of_class: Any

    def of_any(self, predictions: Predictions) -> ViewScores:
        """Those that the validation rows get too."""
        members = predictions["weights"].shape[1]
        scores: ViewScores = {"test": {}}
        if members > 1 and not isinstance(self.task, Tagging):
            scores["test"]["weight_sd"] = float(predictions["weights"].std(0, dtype=np.float64).mean())
        if self._has_class_members(predictions):
            scores["mixed_logits"] = _accuracy(mixed_logits(predictions), predictions["labels"])
        return scores

    def of_test(self, test: Predictions) -> ViewScores:
        scores = self.of_any(test)
        if self._has_class_members(test):
            labels, member_probs = test["labels"], test["member_probs"]
            scores["averaged"] = _accuracy(member_probs.mean(1), labels)
            scores["oracle"] = _accuracy(specialisation.weighted_by_true_confidence(member_probs, labels), labels)
        if self.has_superclasses(test):
            scores["test"]["dominance"] = _superclasses(test, self.superclass_of_class)[1]
        if self.has_angles(test):
            scores["test"]["theta_gap"] = _angles(test)[1]
        return scores

    def with_metrics(self, test: Predictions) -> ViewScores:
        scores = self.of_test(test)
        scores["test"] |= self.task.metrics(test)
        return scores

    def has_superclasses(self, test: Predictions) -> bool:
        return bool(self.superclass_of_class) and self._has_class_members(test)

    def has_angles(self, test: Predictions) -> bool:
        mixed = self.config.method.neural and isinstance(self.config.backbone, Mixed)
        return mixed and self._has_class_members(test) and test["weights"].shape[1] > 2

    def _has_class_members(self, predictions: Predictions) -> bool:
        return isinstance(self.task, Classification) and predictions["weights"].shape[1] > 1


def _accuracy(scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    return {"accuracy": float((scores.argmax(1) == labels).mean())}


def _parts(test: Predictions, score: Callable[[Predictions], ViewScores]) -> dict[str, Mapping[str, list[float]]]:
    """The pseudo-values of these scores, by view and metric."""

    def flat_scores(some: Predictions) -> dict[str, float]:
        flat: dict[str, float] = {}
        for view, scores in score(some).items():
            flat |= {f"{view} {metric}": value for metric, value in scores.items() if value is not None}
        return flat

    parts: dict[str, Any] = {}
    for name, values in jackknife(test, flat_scores).items():
        view, metric = name.split()
        parts.setdefault(view, {})[metric] = [_rounded(metric, value) for value in values]
    return parts


def _rounded(metric: str, value: float) -> float:
    """Six decimals or, in the target's units, which may have any size, seven significant digits."""
    return float(f"{value:.7g}") if metric in IN_TARGET_UNITS else round(value, 6)


def mixed_logits(predictions: Predictions) -> np.ndarray:
    """The members' logits under their weights, [N, C], up to a constant in each row."""
    log_probs = np.log(np.maximum(predictions["member_probs"], np.finfo(np.float32).tiny))
    return np.einsum("nk,nkc->nc", predictions["weights"], log_probs)


def first_members(predictions: Predictions, size: int, task: Task) -> Predictions:
    """What the ensemble of the first members alone would have predicted, with the whole ensemble's calibration."""
    if isinstance(task, Tagging):
        return _first_taggers(predictions, size, task)
    members = {f"member_{name}": predictions[f"member_{name}"][:, :size] for name in task.answer}
    answers = {name: torch.from_numpy(members[f"member_{name}"]) for name in task.answer}
    weights = np.full_like(predictions["weights"][:, :size], 1 / size)
    together = task.mixed(answers, torch.from_numpy(weights[0]))
    arrays = {name: tensor.numpy() for name, tensor in together.items()}
    return arrays | members | {"weights": weights, "labels": predictions["labels"]}


def _first_taggers(predictions: Predictions, size: int, task: Task) -> Predictions:
    lengths = torch.from_numpy(predictions["lengths"])

    def by_sentence(name: str) -> torch.Tensor:
        sentences = torch.from_numpy(predictions[name][:, :size]).split(lengths.tolist())
        return torch.nn.utils.rnn.pad_sequence(list(sentences), batch_first=True).transpose(1, 2)

    probs = by_sentence("member_probs")
    votes = Votes(probs, probs.new_full(probs.shape[:2], 1 / size), by_sentence("member_tags"))
    mask = torch.arange(int(lengths.max())) < lengths[:, None]
    return task.combine(votes, {"mask": mask}) | {"labels": predictions["labels"]}


def _superclasses(test: Predictions, superclass_of_class: list[int | None]) -> tuple[dict[int, list[int]], Any]:
    """The counts of expressed specialists, and the leading member's mean share of them."""
    labels, members = test["labels"], test["member_probs"].shape[1]
    specialist = specialisation.specialists(test["member_probs"], labels)
    specialist[specialisation.unexpressed(specialist, test["probs"], labels)] = specialisation.NOBODY
    counts = specialisation.count_by_superclass(specialist, labels, superclass_of_class, members)
    shares = [max(row) / sum(row) for row in counts.values() if sum(row)]
    return counts, float(np.mean(shares)) if shares else None


def _angles(test: Predictions) -> tuple[list[dict[str, Any]], Any]:
    """The angles between the second and third members, where only the one is right and where only the other is."""
    cases = specialisation.angles(test["member_probs"][:, 1], test["member_probs"][:, 2], test["labels"])
    means = [round(float(theta.mean()), 3) if len(theta) else None for theta in cases]
    counts = [np.histogram(theta, ANGLE_BINS, (0, 90))[0].tolist() for theta in cases]
    gap = None if means[0] is None or means[1] is None else means[1] - means[0]
    return [{"mean": mean, "counts": row} for mean, row in zip(means, counts, strict=True)], gap


@torch.no_grad()
def _regions(run: Run, folder: RunFolder) -> dict[str, Any]:
    """Maps of both members' classes, the ensemble's, and the heavier member; and test points, with who is right."""
    (data, ensemble, training, _), axis = run.restored(folder), np.linspace(*MAP_RANGE, MAP_SIDE)

    def votes(points: np.ndarray, labels: np.ndarray) -> Votes:
        column = data.preprocessor.column(Raw(pd.DataFrame(points, columns=["x", "y"])), torch.device("cpu"))
        return ensemble.eval()(column.take(np.arange(len(points)), False) | {"labels": torch.tensor(labels)})

    grid = np.stack(np.meshgrid(axis, axis), axis=2).reshape(-1, 2)
    nearest_blobs_class = grid.round().clip(0, SIDE - 1).sum(1).astype(np.int64) % 2  # An oracle needs labels.
    found = votes(grid, nearest_blobs_class)
    combined = training.setup.task.tensors(found, {})["probs"]
    maps = np.stack([*found.probs.argmax(2).T.numpy(), combined.argmax(1).numpy(), found.weights.argmax(1).numpy()])

    rows = run.corpus.parts["test"][:POINTS]
    points, labels = run.corpus.raw.take(rows).values.to_numpy(), run.corpus.labels[rows]
    places = ((points - MAP_RANGE[0]) / np.ptp(MAP_RANGE) * 255).round().clip(0, 255)
    right = votes(points, labels).probs.argmax(2).numpy() == labels[:, None]
    return {
        "range": MAP_RANGE,
        "side": MAP_SIDE,
        "maps": pack(maps),
        "points": pack(np.vstack([places.T, labels, right.T])),
    }
