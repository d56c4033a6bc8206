import json
import math
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from statistics import median

import pytest
from omegaconf import OmegaConf

from ensembles.commands.tune import command
from ensembles.config.check import parse_config
from ensembles.config.compose import compose
from ensembles.core.errors import Diverged, UserError
from ensembles.core.examples import Split
from ensembles.experiments.tuning.trials import Trial, best_trial, propose
from ensembles.methods.logistic import Logistic
from ensembles.methods.sane import Sane
from ensembles.methods.search import LogUniform
from tests.support import ROOT, TINY, methods_for, run

optuna = pytest.importorskip("optuna")

LOGISTIC = "method=logistic dataset=blastchar dataset.stand_in=true"
SANE = f"method=sane {TINY['table']} train.epochs=3"


@pytest.fixture
def tune(tmp_path, monkeypatch, capsys):
    """Tunes in an empty folder, and returns the printed train.py command's arguments."""
    monkeypatch.chdir(tmp_path)

    def tune(*arguments):
        words = " ".join((*arguments, "device=cpu")).split()
        assert command(words) == 0
        return shlex.split(capsys.readouterr().out.splitlines()[-1])[2:]

    return tune


def stored(folder, seed=0):
    (path,) = folder.glob(f"runs/tuning/*/seed{seed}/trials.json")
    return json.loads(path.read_text())["trials"]


def test_proposals_close_in_on_the_optimum_like_those_of_one_long_optuna_study():
    def distance(rate):
        return abs(math.log10(rate) + 3)

    space, trials = {"rate": LogUniform(1e-6, 1e2)}, []
    for _ in range(60):
        rate = propose(space, trials, "accuracy", seed=0)["rate"]
        trials.append(Trial({"rate": rate}, None if rate > 1 else {"accuracy": -distance(rate)}))
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(lambda trial: distance(trial.suggest_float("rate", 1e-6, 1e2, log=True)), 60)
    ours = median(distance(trial.settings["rate"]) for trial in trials[20:])
    assert ours < 1.5 * median(trial.value for trial in study.trials[20:]) < 2  # Random draws would give 2.


def test_the_best_trial_follows_the_metrics_direction_and_skips_the_diverged():
    scores = [None, {"accuracy": 0.9, "nll": 0.5}, {"accuracy": 0.8, "nll": 0.3}, {"accuracy": 0.9, "nll": 0.4}]
    trials = [Trial({}, valid) for valid in scores]
    assert (best_trial(trials, "accuracy"), best_trial(trials, "nll"), best_trial(trials[:1], "nll")) == (3, 2, None)


@pytest.mark.parametrize("name", methods_for("table"))
def test_every_search_space_names_settings_that_its_method_takes(name):
    base = [f"method={name}", "dataset=blastchar"]
    space = parse_config(compose(base)).method.search_space
    ends = {key: values.high if isinstance(values, LogUniform) else values[-1] for key, values in space.items()}
    assert (
        parse_config(compose(base + [f"{key}={value}" for key, value in ends.items()])).setting()
        != parse_config(compose(base)).setting()
    )


def test_trials_start_from_the_defaults_and_never_touch_a_test_row(tune, tmp_path, monkeypatch):
    seen, batch = set(), Split.batch

    def watched(split, index, augment=False):
        seen.update(split.rows[index].tolist())
        return batch(split, index, augment)

    monkeypatch.setattr(Split, "batch", watched)
    tune(LOGISTIC, "--trials 3")
    job = run(LOGISTIC)
    rows = job.config.dataset.split(job.corpus, 0)
    assert seen == {*rows["train"], *rows["valid"]}
    assert [trial["settings"]["method.C"] == 1 for trial in stored(tmp_path)] == [True, False, False]
    files = {path.name for path in tmp_path.rglob("*.*") if path.is_file() and ".sweeps" not in path.parts}
    assert files == {"trials.json", "seed0.yaml", "tuned.sha256"}


@pytest.mark.slow
def test_each_redrawn_split_gets_its_own_search_and_the_printed_command_trains_the_winners(tune, tmp_path):
    arguments = tune(LOGISTIC, "seed=0,1 --trials 3")
    subprocess.run([sys.executable, ROOT / "train.py", *arguments], check=True, capture_output=True)
    records = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("runs/*/record.json"))]
    assert [record["config"]["seed"] for record in records] == [0, 1]
    for seed, record in enumerate(records):
        best = min(stored(tmp_path, seed), key=lambda trial: trial["valid"]["nll"])
        assert record["config"]["method"]["C"] == best["settings"]["method.C"]
        assert record["metrics"]["valid"] == best["valid"]


def test_one_search_serves_all_seeds_of_a_fixed_test_set_and_leaves_fixed_settings_alone(tune, tmp_path):
    arguments = tune(SANE, "seed=0,1 loss=no_confidence method.anchor_width=25 --no-base-first --trials 2")
    assert arguments[-2:] == ["+tuned=seed0", "seed=0,1"]
    assert not list(tmp_path.glob("runs/tuning/*/seed1"))
    assert [list(trial["settings"]) for trial in stored(tmp_path)] == [["method.gate_lr", "loss.s_e"]] * 2


def test_by_default_the_single_model_is_tuned_first_and_then_the_gate_on_its_winner(tune, tmp_path, monkeypatch):
    rates, fit = [], Sane.fit
    monkeypatch.setattr(
        Sane, "fit", lambda self, model, training: (rates.append(training.recipe.lr), fit(self, model, training))
    )
    monkeypatch.setattr("ensembles.experiments.tuning.study.best_trial", lambda trials, _: len(trials) - 1)
    arguments = tune(SANE, "train.epochs=1 method.heads=1 --trials 2")
    best = stored(tmp_path)[-1]["settings"]
    assert list(best) == ["train.lr", "train.weight_decay"] and rates == [best["train.lr"]] * 2 != [0.01] * 2
    written = OmegaConf.load(Path(arguments[1]) / "tuned/seed0.yaml")
    assert written.train.lr == best["train.lr"] and set(written.loss) == {"s_c", "s_e"}


def test_more_trials_continue_a_search_and_force_starts_it_anew(tune, monkeypatch):
    fits, fit = [], Logistic.fit
    monkeypatch.setattr(Logistic, "fit", lambda self, *arguments: (fits.append(self.C), fit(self, *arguments)))
    tune(LOGISTIC, "--trials 2")
    tune(LOGISTIC, "--trials 3")
    assert len(set(fits)) == len(fits) == 3
    assert "force=true" not in tune(LOGISTIC, "--trials 3 force=true")
    assert fits[3:] == fits[:3]


def test_a_diverged_trial_counts_and_the_search_goes_on(tune, tmp_path, monkeypatch):
    fit = Logistic.fit

    def fragile(self, *arguments):
        if self.C == 1:
            raise Diverged("not finite")
        fit(self, *arguments)

    monkeypatch.setattr(Logistic, "fit", fragile)
    with pytest.raises(UserError, match="All 1 trials diverged"):
        tune(LOGISTIC, "--trials 1")
    tune(LOGISTIC, "--trials 2")
    assert [trial["valid"] is None for trial in stored(tmp_path)] == [True, False]


KILLED_IN_SECOND_TRIAL = """
import os, signal, sys
from ensembles.methods.sane import SaneLoss
from ensembles.commands.tune import command

steps = []
def after_step(self, steps_done):
    steps.append(steps_done)
    if len(steps) == 12 + 6:
        os.kill(os.getpid(), signal.SIGKILL)

SaneLoss.after_step = after_step
command(sys.argv[1:])
"""


@pytest.mark.slow
def test_a_search_killed_in_mid_trial_resumes_there_and_ends_as_an_unbroken_one(tune, tmp_path, capsys):
    arguments = f"{SANE} checkpoint_seconds=0 --no-base-first --trials 3 device=cpu".split()
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_SECOND_TRIAL, *arguments], capture_output=True)
    assert (killed.returncode, len(stored(tmp_path))) == (-signal.SIGKILL, 1)
    command(arguments)
    assert "Resuming joint at step 5 of 12" in capsys.readouterr().err
    resumed = stored(tmp_path)
    tune(SANE, "--no-base-first --trials 3 force=true")
    assert stored(tmp_path) == resumed


def test_a_method_from_another_folder_is_tuned_too(tune, tmp_path):
    (tmp_path / "mine/method").mkdir(parents=True)
    (tmp_path / "mine/method/ridge.yaml").write_text("defaults: [logistic, _self_]\nname: ridge\nC: 1e-9\n")
    arguments = tune("method=ridge dataset=checkerboard --config-dir mine --trials 2")
    assert stored(tmp_path)[0]["settings"] == {"method.C": 1e-9}
    assert any(word.startswith("hydra.searchpath=") for word in arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"{LOGISTIC} --trials 0", "at least 1"),
        (f"{LOGISTIC} seed=-1", "list of seeds"),
        (f"{LOGISTIC} method.C=2", "fixes method.C"),
        ("method=single backbone=mlp train.epochs=1 --metric auc", "auc needs two classes"),
    ],
)
def test_impossible_requests_are_refused(tune, arguments, message):
    with pytest.raises(UserError, match=message):
        tune(arguments)


def test_each_setting_of_a_sweep_gets_its_own_search(tune, tmp_path):
    assert "dataset.limit=40" in tune(LOGISTIC, "dataset.limit=30,40 --trials 1")
    assert len(list(tmp_path.glob("runs/tuning/*/tuned/seed0.yaml"))) == 2
