"""From a finished run's folder to its compact record, with all that the figures need."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from ensembles.backbones.mixed import Mixed
from ensembles.core.examples import Raw, Shape
from ensembles.core.metrics import IN_TARGET_UNITS
from ensembles.data.checkerboard import SIDE
from ensembles.experiments import specialisation
from ensembles.experiments.records import Record, record_of
from ensembles.experiments.tables.packing import pack
from ensembles.methods.deep_ensemble import DeepEnsemble
from ensembles.run import Run, RunConfig
from ensembles.store.runs import RunFolder
from ensembles.tasks import task_for
from ensembles.tasks.base import Predictions, Task, Votes, parts_of

NESTED_SIZES = (1, 3, 5)
MAP_SIDE, MAP_RANGE, POINTS = 200, (-0.6, SIDE - 0.4), 1000
ANGLE_BINS = 30


def detailed_record(folder: RunFolder, redrawn: bool) -> Record:
    """A finished run's record, with the scores of other ways to combine its members, and what the figures draw."""
    run, stored = folder.finished(), folder.predictions()
    config, record = RunConfig.model_validate(run["config"]), record_of(run, redrawn)
    classes = tuple(folder.description()["classes"])
    shape = Shape(kind=config.dataset.kind, classes=classes, task=config.dataset.task_of(classes))
    test, valid = parts_of(stored)
    scores: dict[str, dict[str, Any]] = record["scores"]
    members, task = test["weights"].shape[1], task_for(shape)

    if isinstance(config.method, DeepEnsemble) and classes and shape.kind in ("text", "tags"):
        for size in NESTED_SIZES:
            for view, arrays in ((f"first{size}", test), (f"valid_first{size}", valid)):
                scores[view] = task.metrics(first_members(arrays, size, task))
    for part, arrays in (("test", test), ("valid", valid)):
        if members > 1 and arrays and not shape.per_token:
            scores[part]["weight_sd"] = float(arrays["weights"].std(0, dtype=np.float64).mean())
    if members > 1 and shape.task == "classification":
        labels, member_probs = test["labels"], test["member_probs"]
        oracle = specialisation.weighted_by_true_confidence(member_probs, labels)
        for name, probs in (("averaged", member_probs.mean(1)), ("oracle", oracle)):
            scores[name] = {"accuracy": float((probs.argmax(1) == labels).mean())}
        for view, arrays in (("mixed_logits", test), ("valid_mixed_logits", valid)):
            scores[view] = {"accuracy": float((mixed_logits(arrays).argmax(1) == arrays["labels"]).mean())}
        if superclass_of_class := run["data"].get("superclass_of_class"):
            record["superclasses"], scores["test"]["dominance"] = _superclasses(test, superclass_of_class)
    if config.method.neural and isinstance(config.backbone, Mixed) and classes and members > 2:
        record["angles"], scores["test"]["theta_gap"] = _angles(test)
    if config.dataset.name == "checkerboard" and config.seed == 0 and members == 2:
        record["regions"] = _regions(Run.of(config.replace(device="cpu", precision="auto")), folder)
    for view, found in scores.items():
        scores[view] = {name: _rounded(name, value) for name, value in found.items() if value is not None}
    return record


def _rounded(metric: str, value: float) -> float:
    """Six decimals or, in the target's units, which may have any size, seven significant digits."""
    return float(f"{value:.7g}") if metric in IN_TARGET_UNITS else round(value, 6)


def mixed_logits(predictions: Predictions) -> np.ndarray:
    """The members' logits under their weights, [N, C], up to a constant in each row."""
    log_probs = np.log(np.maximum(predictions["member_probs"], np.finfo(np.float32).tiny))
    return np.einsum("nk,nkc->nc", predictions["weights"], log_probs)


def first_members(predictions: Predictions, size: int, task: Task) -> Predictions:
    """What the ensemble of the first members alone would have predicted."""
    probs = torch.from_numpy(predictions["member_probs"][:, :size])
    if "lengths" not in predictions:
        votes, inputs = Votes(probs, probs.new_full(probs.shape[:2], 1 / probs.shape[1])), {}
    else:
        lengths = torch.from_numpy(predictions["lengths"])
        inputs = {"mask": torch.arange(int(lengths.max())) < lengths[:, None]}
        probs, paths = (
            torch.nn.utils.rnn.pad_sequence(list(words.split(lengths.tolist())), batch_first=True).transpose(1, 2)
            for words in (probs, torch.from_numpy(predictions["member_tags"][:, :size]))
        )
        votes = Votes(probs, probs.new_full(probs.shape[:2], 1 / probs.shape[1]), paths)
    return task.combine(votes, inputs) | {"labels": predictions["labels"]}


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
