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
from ensembles.core.metric_table import in_target_units
from ensembles.core.parts import cut_of, jackknife
from ensembles.core.predictions import PART, parts_of
from ensembles.core.scoring import scoring_behind
from ensembles.data.published.checkerboard import SIDE
from ensembles.experiments import specialisation
from ensembles.experiments.parts import predictions_to_cut
from ensembles.experiments.records import Record, record_of
from ensembles.experiments.tables.cells import nested_view, valid_view
from ensembles.experiments.tables.packing import pack
from ensembles.run import Run, RunConfig
from ensembles.store.runs import DESCRIPTION_FILE, RunFolder
from ensembles.tasks import Classification, Tagging, task_for
from ensembles.tasks.base import Predictions, Task, Votes

MAP_SIDE = 200
"""A map of the checkerboard has this many pixels each way."""
MAP_RANGE = (-0.6, SIDE - 0.4)
POINTS = 1000
"""This many test points are drawn on a map."""
ANGLE_BINS = 30
ViewScores = dict[str, dict[str, Any]]
"""Scores by view and metric. One that is None is undefined."""


def detailed_record(folder: RunFolder, redrawn: bool, nested_sizes: Sequence[int] = ()) -> Record:
    """A finished run's record, with the scores of other ways to combine its members, and what the figures draw.

    For each of `nested_sizes`, that many of the first members are scored as an ensemble of their own.
    """
    run = folder.finished()
    config = RunConfig.model_validate(run["config"])
    record = record_of(run, redrawn)
    test = predictions_to_cut(folder)
    _, valid = parts_of(folder.predictions())
    task = _task_of(folder, test)
    views = Views(config, task, run["data"].get("superclass_of_class"))
    smaller_ensembles = {nested_view(size): first_members(test, size, task) for size in nested_sizes}

    for view, scores in views.of_test(test).items():
        _add_scores(record, view, scores)
    for view, predictions in smaller_ensembles.items():
        _add_scores(record, view, task.metrics(predictions))
    if valid:
        for view, scores in views.of_any(valid).items():
            _add_scores(record, valid_view(view), scores)
        for size in nested_sizes:
            predictions = first_members(valid, size, task)
            view = valid_view(nested_view(size))
            _add_scores(record, view, task.metrics(predictions))

    def metrics_alone(subset: Predictions) -> ViewScores:
        return {"test": task.metrics(subset)}

    if not redrawn:
        record["parts"] = _parts(test, views.with_metrics)
        for view, predictions in smaller_ensembles.items():
            with_same_cut = predictions | {PART: cut_of(test)}
            parts = _parts(with_same_cut, metrics_alone)
            record["parts"][view] = parts.get("test", {})

    notes = run["data"].get("notes", ())
    warnings = [note.removeprefix(WARNING) for note in notes if note.startswith(WARNING)]
    if warnings:
        record["warnings"] = warnings

    if views.has_superclasses(test):
        record["superclasses"] = _specialist_counts(test, views.superclass_of_class)
    if views.has_angles(test):
        record["angles"] = _angle_histograms(test)
    if config.dataset.name == "checkerboard" and config.seed == 0 and _members(test) == 2:
        on_the_cpu = config.replace(device="cpu", precision="auto")
        record["regions"] = _regions(Run.of(on_the_cpu), folder)
    return record


def _add_scores(record: Record, view: str, scores: Mapping[str, Any]) -> None:
    """Add scores to those of a view. All of them are rounded, and the undefined ones are left out."""
    together = {**record["scores"].get(view, {}), **scores}
    defined = {name: value for name, value in together.items() if value is not None}
    record["scores"][view] = {name: _rounded(name, value) for name, value in defined.items()}


def _members(predictions: Predictions) -> int:
    return predictions["weights"].shape[1]


def _task_of(folder: RunFolder, predictions: Predictions) -> Task:
    """The task that made these predictions of a run, with its thresholds and its intervals."""
    description = folder.description()
    with reading(folder.path / DESCRIPTION_FILE):
        classes = tuple(description["classes"])
        calibration = description.get("calibration", {})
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
        """The scores that both the test rows and the validation rows get."""
        scores: ViewScores = {"test": {}}
        if _members(predictions) > 1 and not isinstance(self.task, Tagging):
            sd_by_member = predictions["weights"].std(0, dtype=np.float64)
            scores["test"]["weight_sd"] = float(sd_by_member.mean())
        if self._has_class_members(predictions):
            scores["mixed_logits"] = _accuracy(mixed_logits(predictions), predictions["labels"])
        return scores

    def of_test(self, test: Predictions) -> ViewScores:
        scores = self.of_any(test)
        if self._has_class_members(test):
            labels = test["labels"]
            member_probs = test["member_probs"]
            scores["averaged"] = _accuracy(member_probs.mean(1), labels)
            oracle_probs = specialisation.weighted_by_true_confidence(member_probs, labels)
            scores["oracle"] = _accuracy(oracle_probs, labels)
        if self.has_superclasses(test):
            counts = _specialist_counts(test, self.superclass_of_class)
            scores["test"]["dominance"] = _dominance(counts)
        if self.has_angles(test):
            scores["test"]["theta_gap"] = _theta_gap(test)
        return scores

    def with_metrics(self, test: Predictions) -> ViewScores:
        scores = self.of_test(test)
        scores["test"] |= self.task.metrics(test)
        return scores

    def has_superclasses(self, test: Predictions) -> bool:
        return bool(self.superclass_of_class) and self._has_class_members(test)

    def has_angles(self, test: Predictions) -> bool:
        """Angles compare the second member with the third, where the members have different architectures."""
        has_mixed_backbone = self.config.method.neural and isinstance(self.config.backbone, Mixed)
        return has_mixed_backbone and self._has_class_members(test) and _members(test) > 2

    def _has_class_members(self, predictions: Predictions) -> bool:
        """Whether there are several members, which each predict a class."""
        return isinstance(self.task, Classification) and _members(predictions) > 1


def _accuracy(scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    is_right = scores.argmax(1) == labels
    return {"accuracy": float(is_right.mean())}


def _parts(test: Predictions, score: Callable[[Predictions], ViewScores]) -> dict[str, Mapping[str, list[float]]]:
    """The pseudo-values of these scores, by view and metric."""

    def flat_scores(subset: Predictions) -> dict[str, float]:
        """The jackknife takes one level of names."""
        flat: dict[str, float] = {}
        for view, scores in score(subset).items():
            for metric, value in scores.items():
                if value is not None:
                    flat[f"{view} {metric}"] = value
        return flat

    parts: dict[str, Any] = {}
    for name, values in jackknife(test, flat_scores).items():
        view, metric = name.split()
        parts.setdefault(view, {})[metric] = [_rounded(metric, value) for value in values]
    return parts


def _rounded(metric: str, value: float) -> float:
    """Six decimals or, in the target's units, which may have any size, seven significant digits."""
    if in_target_units(metric):
        return float(f"{value:.7g}")
    return round(value, 6)


def mixed_logits(predictions: Predictions) -> np.ndarray:
    """The members' logits under their weights, [N, C], up to a constant in each row."""
    smallest = np.finfo(np.float32).tiny  # A probability of 0 has no logarithm.
    log_probs = np.log(np.maximum(predictions["member_probs"], smallest))
    return np.einsum("nk,nkc->nc", predictions["weights"], log_probs)


def first_members(predictions: Predictions, size: int, task: Task) -> Predictions:
    """What the ensemble of the first members alone would have predicted, with the whole ensemble's calibration."""
    if isinstance(task, Tagging):
        return _first_taggers(predictions, size, task)
    members = {}
    answers = {}
    for name in task.answer:
        of_first_members = predictions[f"member_{name}"][:, :size]
        members[f"member_{name}"] = of_first_members
        answers[name] = torch.from_numpy(of_first_members)
    weights = np.full_like(predictions["weights"][:, :size], 1 / size)  # [N, size]
    equal_weights = torch.from_numpy(weights[0])  # [size]
    together = task.mixed(answers, equal_weights)
    arrays = {name: tensor.numpy() for name, tensor in together.items()}
    return arrays | members | {"weights": weights, "labels": predictions["labels"]}


def _first_taggers(predictions: Predictions, size: int, task: Task) -> Predictions:
    lengths = torch.from_numpy(predictions["lengths"])

    def by_sentence(name: str) -> torch.Tensor:
        """From the stored [words, members, ...] to the padded [sentences, members, words, ...] that tasks combine."""
        by_word = torch.from_numpy(predictions[name][:, :size])
        sentences = by_word.split(lengths.tolist())
        padded = torch.nn.utils.rnn.pad_sequence(list(sentences), batch_first=True)
        return padded.transpose(1, 2)

    probs = by_sentence("member_probs")
    equal_weights = probs.new_full(probs.shape[:2], 1 / size)  # [sentences, members]
    votes = Votes(probs, equal_weights, by_sentence("member_tags"))
    positions = torch.arange(int(lengths.max()))
    is_word = positions < lengths[:, None]  # [sentences, words]
    combined = task.combine(votes, {"mask": is_word})
    return combined | {"labels": predictions["labels"]}


def _specialist_counts(test: Predictions, superclass_of_class: list[int | None]) -> dict[int, list[int]]:
    """For each superclass, how often each member is the specialist of an example that the ensemble gets right."""
    labels = test["labels"]
    specialist = specialisation.specialists(test["member_probs"], labels)
    unexpressed = specialisation.unexpressed(specialist, test["probs"], labels)
    specialist[unexpressed] = specialisation.NOBODY
    members = test["member_probs"].shape[1]
    return specialisation.count_by_superclass(specialist, labels, superclass_of_class, members)


def _dominance(counts: dict[int, list[int]]) -> float | None:
    """The leading member's share of a superclass's specialists, as a mean over the superclasses that have any."""
    shares = [max(by_member) / sum(by_member) for by_member in counts.values() if sum(by_member) > 0]
    if not shares:
        return None
    return float(np.mean(shares))


def _angles(test: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """The angles between the second and third members: where only the second is right, and where only the third is."""
    member_probs = test["member_probs"]
    second = member_probs[:, 1]
    third = member_probs[:, 2]
    return specialisation.angles(second, third, test["labels"])


def _mean_angle(angles: np.ndarray) -> float | None:
    if len(angles) == 0:
        return None
    return round(float(angles.mean()), 3)


def _angle_histograms(test: Predictions) -> list[dict[str, Any]]:
    histograms = []
    for angles in _angles(test):
        counts, _ = np.histogram(angles, bins=ANGLE_BINS, range=(0, 90))
        histograms.append({"mean": _mean_angle(angles), "counts": counts.tolist()})
    return histograms


def _theta_gap(test: Predictions) -> float | None:
    """How far the mean angle moves with the member that is right."""
    where_second_is_right, where_third_is_right = _angles(test)
    second_mean = _mean_angle(where_second_is_right)
    third_mean = _mean_angle(where_third_is_right)
    if second_mean is None or third_mean is None:
        return None
    return third_mean - second_mean


@torch.no_grad()
def _regions(run: Run, folder: RunFolder) -> dict[str, Any]:
    """Maps of both members' classes, the ensemble's, and the heavier member; and test points, with who is right."""
    prepared = run.restored(folder)
    ensemble = prepared.ensemble.eval()

    def votes_at(points: np.ndarray, labels: np.ndarray) -> Votes:
        raw = Raw(pd.DataFrame(points, columns=["x", "y"]))
        column = prepared.data.preprocessor.column(raw, torch.device("cpu"))
        inputs = column.take(np.arange(len(points)), augment=False)
        return ensemble(inputs | {"labels": torch.tensor(labels)})

    axis = np.linspace(*MAP_RANGE, MAP_SIDE)
    x, y = np.meshgrid(axis, axis)
    grid = np.stack([x.ravel(), y.ravel()], axis=1)  # [pixels, 2]
    # An oracle needs labels, so each pixel gets that of the nearest square.
    nearest_square = grid.round().clip(0, SIDE - 1)
    grid_labels = nearest_square.sum(1).astype(np.int64) % 2
    votes = votes_at(grid, grid_labels)
    members_classes = votes.probs.argmax(2).T.numpy()  # [members, pixels]
    task = prepared.training.setup.task
    ensemble_probs = task.tensors(votes, inputs={})["probs"]
    ensemble_class = ensemble_probs.argmax(1).numpy()
    heavier_member = votes.weights.argmax(1).numpy()
    maps = np.stack([*members_classes, ensemble_class, heavier_member])

    rows = run.corpus.parts["test"][:POINTS]
    points = run.corpus.raw.take(rows).values.to_numpy()  # [points, 2]
    labels = run.corpus.labels[rows]
    map_start = min(MAP_RANGE)
    map_width = np.ptp(MAP_RANGE)
    from_zero_to_one = (points - map_start) / map_width
    places = (from_zero_to_one * 255).round().clip(0, 255)  # Each coordinate is stored in one byte.
    votes = votes_at(points, labels)
    answers = votes.probs.argmax(2).numpy()  # [points, members]
    is_right = answers == labels[:, None]
    # The rows are x, y, the label, and for each member whether it is right.
    about_points = np.vstack([places.T, labels, is_right.T])
    return {
        "range": MAP_RANGE,
        "side": MAP_SIDE,
        "maps": pack(maps),
        "points": pack(about_points),
    }
