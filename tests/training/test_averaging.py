"""`train.averaging`: the running average of the weights."""

import numpy as np
import pytest
import torch

from ensembles.methods.swa import Swa
from ensembles.training.recipe import Recipe
from ensembles.training.state import State
from tests.support import TINY, interrupt, prepared, run

AVERAGED = f"{TINY['table']} backbone.block=glu ++train.averaging=0.5 train.epochs=3"


def test_the_kept_weights_are_a_polynomial_mean_of_an_unchanged_trajectory(monkeypatch):
    """At a share of 1/2, step t of n has the weight 2t / (n(n + 1))."""
    step, paths = State.step, []

    def watched(state):
        step(state)
        paths[-1].append({name: each.clone() for name, each in state.stage.objective.member.state_dict().items()})

    monkeypatch.setattr(State, "step", watched)
    method, ensemble, training = prepared(AVERAGED, "method=single train.select=last")
    plain = type(training)(**vars(training) | {"recipe": training.recipe.replace(averaging=0.0)})
    for each, trained in ((plain, method.build(training.setup)), (training, ensemble)):
        paths.append([])
        each.trainer.tallies.clear()
        method.fit(trained, each)
    torch.testing.assert_close(*paths, rtol=0, atol=0)
    for name, kept in ensemble.members[0].state_dict().items():
        if kept.is_floating_point():
            mean = sum(t * weights[name] for t, weights in enumerate(paths[0], 1)) * 2 / (12 * 13)
            torch.testing.assert_close(kept, mean)
    assert training.trainer.tallies[0].history[-1]["valid"] == pytest.approx(training.progress(ensemble, "last"))


def test_stacked_members_resume_bit_for_bit_with_their_averages(train, tmp_path, monkeypatch):
    overrides = (AVERAGED, "method=deep_ensemble K=2 backbone.embedding=2")
    cut = run(*overrides, f"runs_dir={tmp_path / 'cut'}")
    interrupt(cut, 6, monkeypatch)
    cut.result()
    np.testing.assert_equal(cut.folder.predictions(), train(*overrides).folder.predictions())


def test_a_trajectory_of_a_given_length_is_not_averaged():
    recipe = Recipe(epochs=3, batch_size=2, lr=0.1, optimizer="adam", select="nll", averaging=0.5)
    assert Swa(name="swa", start=0.5, final=0.1).recipe(recipe).averaging == 0
