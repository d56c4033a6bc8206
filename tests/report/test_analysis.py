import json
import math

import numpy as np
import pytest

from ensembles.commands.analyse import command
from ensembles.core.errors import UserError
from ensembles.experiments import specialisation
from ensembles.experiments.specialisation import NOBODY
from ensembles.report.analysis import analyse
from tests.support import ROOT, TINY

LABELS = np.array([0, 1, 2, 0, 2])
MEMBER_PROBS = np.array(
    [
        [[0.90, 0.05, 0.05], [0.30, 0.40, 0.30]],  # only member 0 is right, and so is the ensemble
        [[0.90, 0.05, 0.05], [0.20, 0.60, 0.20]],  # only member 1 is right, and is outvoted
        [[0.10, 0.10, 0.80], [0.05, 0.05, 0.90]],  # both are right, member 1 more surely
        [[0.45, 0.55, 0.00], [0.40, 0.30, 0.30]],  # member 1 is right, but member 0 has the higher true confidence
        [[1.00, 0.00, 0.00], [0.00, 1.00, 0.00]],  # neither gives the truth a chance
    ]
)
WEIGHTS = np.tile([0.6, 0.4], (5, 1))


@pytest.fixture
def stored(tmp_path):
    (released,) = (ROOT / "tests/released/format1/runs").glob("csv-sane-*/record.json")
    record = json.loads(released.read_text()) | {"params": {"trainable": 2040, "frozen": 9999, "gate": 40}}
    record["data"] |= {"subset": True, "superclass_of_class": [7, 7, 3, None]}
    (tmp_path / "record.json").write_text(json.dumps(record))
    probs = (WEIGHTS[..., None] * MEMBER_PROBS).sum(1)
    arrays = {"labels": LABELS, "probs": probs, "member_probs": MEMBER_PROBS, "weights": WEIGHTS}
    np.savez(tmp_path / "predictions.npz", **arrays, **{f"valid_{name}": array[2:3] for name, array in arrays.items()})
    return tmp_path


def test_a_specialist_has_the_highest_true_confidence_and_is_right():
    assert specialisation.specialists(MEMBER_PROBS, LABELS).tolist() == [0, 1, 1, NOBODY, NOBODY]


def test_theta_is_45_degrees_at_equal_confidence_and_mirrors_when_members_swap():
    first = np.array([[0.9, 0.1, 0, 0], [0.6, 0.4, 0, 0]])
    second, labels = np.array([[0.2, 0.3, 0.25, 0.25], [0.4, 0.6, 0, 0]]), np.array([0, 1])
    assert np.concatenate(specialisation.angles(first, second, labels)) == pytest.approx([18.435, 45], abs=1e-3)
    assert np.concatenate(specialisation.angles(second, first, labels)) == pytest.approx([45, 71.565], abs=1e-3)


def test_the_oracle_weights_members_by_their_normalised_true_confidence():
    probs = specialisation.weighted_by_true_confidence(MEMBER_PROBS, LABELS)
    assert probs[0] == pytest.approx(0.75 * MEMBER_PROBS[0, 0] + 0.25 * MEMBER_PROBS[0, 1])
    assert probs[4] == pytest.approx([0.5, 0.5, 0])


def test_every_measure_of_a_stored_run(stored):
    analysis = analyse(stored)
    assert analysis["accuracy"]["ensemble"] == 0.4
    assert analysis["accuracy"]["oracle"] == 0.6
    assert (analysis["specialised"], analysis["unexpressed"]) == (0.6, 0.2)
    assert analysis["members"] == [
        {"accuracy": 0.4, "mean_weight": pytest.approx(0.6), "specialised": 0.2, "unexpressed": 0},
        {"accuracy": 0.6, "mean_weight": pytest.approx(0.4), "specialised": 0.4, "unexpressed": 0.2},
    ]
    (pair,) = analysis["angles"]
    assert pair["only_first"] == {"examples": 1, "theta": pytest.approx(math.degrees(math.atan(0.4 / 0.9)))}
    second = math.degrees(math.atan(0.6 / 0.9) + math.atan(0.4 / 0.55)) / 2
    assert pair["only_second"] == {"examples": 2, "theta": pytest.approx(second)}
    assert analysis["superclasses"] == {3: [0, 1], 7: [1, 0]}
    assert analysis["gate"] == {"parameters": 40, "of_one_member": 0.04, "of_all_trainable": 40 / 2040}


def test_the_command_marks_the_oracle_and_a_subset(stored, capsys):
    assert command([str(stored)]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].endswith("(subset): 5 test examples")
    assert any("true confidence (oracle" in line and "0.6000" in line for line in lines)


def test_the_command_gives_json_for_the_validation_split(stored, capsys):
    command([str(stored), "--split", "valid", "--json"])
    analysis = json.loads(capsys.readouterr().out)
    assert analysis["examples"] == 1
    assert analysis["angles"][0]["only_first"] == {"examples": 0, "theta": None}


@pytest.mark.parametrize(("method", "pairs"), [("sane K=3", 3), ("single", 0)])
def test_a_trained_run_agrees_with_its_record(train, capsys, method, pairs):
    folder = train(TINY["table"], f"train.epochs=1 method={method}").folder
    analysis, scores = analyse(folder.path), folder.record()["metrics"]["test"]
    assert analysis["accuracy"]["ensemble"] == scores["accuracy"]
    mean = np.mean([member["accuracy"] for member in analysis["members"]])
    assert mean == pytest.approx(scores.get("member_accuracy", scores["accuracy"]))
    assert len(analysis["angles"]) == pairs
    command([str(folder.path)])
    assert ("The gate" in capsys.readouterr().out) == bool(pairs)


def test_a_wrong_folder_or_a_truncated_file_is_named(stored):
    with pytest.raises(UserError, match="not a finished run"):
        analyse(stored / "elsewhere")
    (stored / "predictions.npz").write_bytes((stored / "predictions.npz").read_bytes()[:300])
    with pytest.raises(UserError, match=r"Cannot read .*predictions\.npz"):
        analyse(stored)
