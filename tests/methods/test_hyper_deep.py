import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ensembles.methods.hyper_deep import PenalisedLoss, greedy_selection, penalised_parts
from tests.support import TINY, prepared


def test_selection_by_hand():
    # Alone: NLL 1.20, 1.25, 0.92. Models 2 and 0 give 0.66. A repeat of 0 would give 0.69, and model 1 gives 0.83.
    true_probs = np.array([[0.9, 0.1], [0.1, 0.82], [0.2, 0.8]])
    assert greedy_selection(true_probs, most=2) == [2, 0]
    assert greedy_selection(true_probs, most=1) == [2]


def test_repeats_act_as_weights():
    true_probs = np.array([[0.9] * 3 + [0.01], [0.01] * 3 + [0.9]])
    picks = greedy_selection(true_probs, most=3)
    assert (picks.count(0), picks.count(1)) == (3, 1)


@given(arrays(float, (5, 8), elements=st.floats(0.01, 1)), st.integers(1, 4))
def test_selection_starts_with_the_best_model_and_only_improves(true_probs, most):
    picks = greedy_selection(true_probs, most)
    nll = [-np.log(true_probs[picks[:count]].mean(0)).mean() for count in range(1, len(picks) + 1)]
    assert np.isclose(nll[0], (-np.log(true_probs).mean(1)).min())
    assert (np.diff(nll) < 0).all() and len(set(picks)) <= most


def test_resnet20_has_the_six_published_penalties():
    parts = penalised_parts(prepared("method=single backbone=resnet20")[1].members[0])
    assert [(len(part), len(part[0])) for part in parts] == [(1, 16), (6, 16), (7, 32), (7, 64), (1, 10), (1, 10)]


def test_chosen_settings_are_retrained_and_the_result_beats_every_model_of_the_final_pool(train):
    job = train(TINY["table"], "method=hyper_deep K=2 method.trials=4 train.epochs=3")
    best = {}
    for row in map(json.loads, (job.folder.path / "history.jsonl").read_text().splitlines()):
        best[row["stage"]] = min(best.get(row["stage"], np.inf), row["valid"]["nll"])
    searched = [f"trial{trial}_member0" for trial in range(4)]
    assert list(best)[:4] == searched and len({best[name] for name in searched}) == 4
    assert min(searched, key=best.get).replace("member0", "member1") in best
    assert job.result()["metrics"]["valid"]["nll"] <= min(best.values()) + 1e-6


def test_a_diverging_trial_is_left_out(train, monkeypatch, capsys):
    monkeypatch.setattr(PenalisedLoss, "loss", lambda self, batch, step: self.member.loss(batch).mean() * np.nan)
    job = train(TINY["table"], "method=hyper_deep K=2 method.trials=2 train.epochs=1")
    assert [stage["name"] for stage in job.result()["cost"]["stages"]] == ["trial0_member0", "trial0_member1"]
    assert "Trial 1 diverged" in capsys.readouterr().err
