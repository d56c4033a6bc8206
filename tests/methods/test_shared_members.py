"""Runs take independent members from one another, and end as if they had trained them."""

import pytest

from ensembles.methods.deep_ensemble import DeepEnsemble
from ensembles.run import Run
from tests.support import TINY, config

SHORT = f"{TINY['image']} train.epochs=2"


@pytest.mark.parametrize(
    ("method", "taken"), [("deep_ensemble K=3", 2), ("stacking K=2", 2), ("meal K=2", 2), ("single", 1)]
)
def test_a_run_that_takes_members_equals_one_that_trains_them(method, taken, train, tmp_path, capsys):
    train(SHORT, "method=deep_ensemble K=2")
    took, alone = train(SHORT, f"method={method}"), train(SHORT, f"method={method} runs_dir={tmp_path / 'other'}")
    assert capsys.readouterr().err.count("Taking member") == taken
    for name in ("model.safetensors", "history.jsonl", "predictions.npz"):
        assert (took.folder.path / name).read_bytes() == (alone.folder.path / name).read_bytes(), name
    for cost in ("steps", "flops", "stages"):
        assert took.folder.record()["cost"][cost] == alone.folder.record()["cost"][cost]
    assert took.folder.record()["cost"]["seconds"] >= round(
        sum(member["tally"]["seconds"] for member in took.folder.record()["members"].values()), 3
    )


@pytest.mark.parametrize("change", ["seed=1", "train.lr=0.01", "method.sampling=bootstrap", "force=true", "plain=true"])
def test_a_member_of_other_settings_is_not_taken(change, train, capsys):
    train(SHORT, "method=single")
    train(SHORT, "method=deep_ensemble K=1", change)
    assert "Taking" not in capsys.readouterr().err


def test_neither_meals_student_nor_a_damaged_file_is_taken_for_a_member(train, capsys):
    train(SHORT, "method=meal K=1")
    weights = train(SHORT, "method=single").folder.path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-8])
    train(SHORT, "method=deep_ensemble K=1")
    assert "Taking" not in capsys.readouterr().err


class Changed(DeepEnsemble):
    """It might build other members."""


def test_a_subclass_takes_none(train, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(Run, "source", "the same")
    train(SHORT, "method=single")
    settings = config(SHORT, f"runs_dir={tmp_path / 'runs'}").replace(method=Changed(name="changed", K=1))
    assert Run.of(settings).result()["members"] == {}
    assert "Taking" not in capsys.readouterr().err
