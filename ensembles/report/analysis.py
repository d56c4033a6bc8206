"""How a finished run's members specialise, from its stored predictions."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from ensembles.core.errors import UserError, reading
from ensembles.experiments import specialisation
from ensembles.experiments.specialisation import NOBODY
from ensembles.report.grid import Grid
from ensembles.store.runs import RunFolder, RunRecord, caveats


def analyse(run: str | Path, split: str = "test") -> dict[str, Any]:
    """Every measure for a run's folder, as plain data. docs/analysing.md describes the keys."""
    folder = RunFolder(Path(run).expanduser())
    record = folder.finished()
    stored = folder.predictions()
    prefix = "" if split == "test" else f"{split}_"
    if not record["metrics"][split]:
        raise UserError(f"{folder.path} has no {split} rows. A refitted run has only those of --split valid.")
    if f"{prefix}mean" in stored:
        raise UserError(f"{folder.path} predicts numbers, and specialisation is measured on classes.")
    with reading(folder.path / "predictions.npz"):
        arrays = {name: stored[prefix + name] for name in ("labels", "probs", "member_probs", "weights")}
    return {"run": folder.path.resolve().name, "split": split, "marks": caveats(record), **_measure(record, arrays)}


def _measure(record: RunRecord, arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    labels = arrays["labels"]
    probs = arrays["probs"]
    member_probs = arrays["member_probs"]
    members = member_probs.shape[1]
    specialist = specialisation.specialists(member_probs, labels)
    unexpressed = specialisation.unexpressed(specialist, probs, labels)

    def accuracy(scores: np.ndarray) -> float:
        return float((scores.argmax(1) == labels).mean())

    measures: dict[str, Any] = {
        "examples": len(labels),
        "accuracy": {
            "ensemble": accuracy(probs),
            "averaged": accuracy(member_probs.mean(1)),
            "oracle": accuracy(specialisation.weighted_by_true_confidence(member_probs, labels)),
        },
        "specialised": float((specialist != NOBODY).mean()),
        "unexpressed": float(unexpressed.mean()),
        "members": [
            {
                "accuracy": accuracy(member_probs[:, k]),
                "mean_weight": float(arrays["weights"][:, k].mean(dtype=np.float64)),
                "specialised": float((specialist == k).mean()),
                "unexpressed": float((unexpressed & (specialist == k)).mean()),
            }
            for k in range(members)
        ],
        "angles": [_angles(member_probs, labels, first, second) for first, second in combinations(range(members), 2)],
    }
    superclass_of_class = record["data"].get("superclass_of_class")
    if superclass_of_class:
        expressed = np.where(unexpressed, NOBODY, specialist)
        measures["superclasses"] = specialisation.count_by_superclass(expressed, labels, superclass_of_class, members)
    if "gate" in record["params"]:
        shares = specialisation.gate_shares(record["params"], members)
        measures["gate"] = {"parameters": record["params"]["gate"], **shares}
    return measures


def _angles(member_probs: np.ndarray, labels: np.ndarray, first: int, second: int) -> dict[str, Any]:
    """The mean angle between two members' confidences, on the examples that only one of them gets right."""
    pair: dict[str, Any] = {"members": [first, second]}
    cases = specialisation.angles(member_probs[:, first], member_probs[:, second], labels)
    for name, theta in zip(("only_first", "only_second"), cases, strict=True):
        mean_angle = float(theta.mean()) if len(theta) else None
        pair[name] = {"examples": len(theta), "theta": mean_angle}
    return pair


def tables(analysis: dict[str, Any]) -> Iterator[tuple[str, Grid]]:
    """The analysis as tables for the terminal, each with its title."""
    accuracy = analysis["accuracy"]
    members = analysis["members"]
    oracle_note = " (oracle: reads the labels)"
    own_rule = "as the run combines them"
    if "oracle" in analysis["marks"]:
        own_rule += oracle_note
    rules = {
        own_rule: "ensemble",
        "averaged": "averaged",
        "weighted by true confidence" + oracle_note: "oracle",
    }
    rows = [[rule, f"{accuracy[key]:.4f}"] for rule, key in rules.items()]
    yield "Combining the members", Grid(["members", "accuracy"], rows)

    rows = []
    for k, member in enumerate(members):
        shares = [f"{member[key]:.4f}" for key in ("accuracy", "mean_weight", "specialised", "unexpressed")]
        rows.append([str(k), *shares])
    rows.append(["any", "", "", f"{analysis['specialised']:.4f}", f"{analysis['unexpressed']:.4f}"])
    header = ["member", "accuracy", "mean weight", "specialist", "unexpressed"]
    yield "Specialists, as shares of all examples", Grid(header, rows)

    rows = [_angle_row(pair) for pair in analysis["angles"]]
    if rows:
        header = ["first", "second", "only first right", "only second right"]
        yield "Mean angle between two members' confidences, in degrees (examples)", Grid(header, rows)
    if "superclasses" in analysis:
        rows = [[str(superclass), *map(str, counts)] for superclass, counts in analysis["superclasses"].items()]
        header = ["superclass", *(f"member {k}" for k in range(len(members)))]
        yield "Examples with an expressed specialist", Grid(header, rows)
    gate = analysis.get("gate")
    if gate:
        rows = [[f"{gate['parameters']:,}", f"{gate['of_one_member']:.4f}", f"{gate['of_all_trainable']:.4f}"]]
        yield "The gate", Grid(["parameters", "against one member", "against all trainable"], rows)


def _angle_row(pair: dict[str, Any]) -> list[str]:
    row = [str(member) for member in pair["members"]]
    for case in (pair["only_first"], pair["only_second"]):
        if case["examples"]:
            row.append(f"{case['theta']:.1f} ({case['examples']:,})")
        else:
            row.append("none")
    return row
