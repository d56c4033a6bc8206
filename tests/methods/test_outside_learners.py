import copy
import json
import sys
from dataclasses import replace

import numpy as np
import pytest
import threadpoolctl
import torch
from torch.nn import functional as F

from ensembles.core.errors import UserError
from ensembles.core.examples import Shape
from ensembles.methods.base import Setup
from ensembles.methods.shared.outside import as_arrays
from ensembles.methods.tabnet import GhostNorm, TabnetLoss
from ensembles.serving.model import load_model
from ensembles.tasks import task_for
from tests.support import config, prepared, real_data

CHURN = "dataset=blastchar dataset.stand_in=true"
PACKAGES = {"xgboost": "xgboost", "lightgbm": "lightgbm", "tabnet": "pytorch_tabnet", "logistic": "sklearn"}
TREES = ["xgboost", "lightgbm"]


def method(name):
    pytest.importorskip(PACKAGES[name])
    return f"method={name} " + ("method.train.epochs=2 method.train.batch_size=64" if name == "tabnet" else "")


def history(run):
    return [json.loads(line) for line in (run.folder.path / "history.jsonl").read_text().splitlines()]


def fitted(learner, training):
    ensemble = learner.build(training.setup)
    learner.fit(ensemble, training)
    return ensemble


@pytest.mark.parametrize("name", PACKAGES)
def test_the_kept_model_is_the_best_pass_in_the_history_and_comes_back_from_its_folder(train, name):
    run = train(CHURN, method(name))
    rows, record = history(run), run.folder.record()
    assert all(row.keys() == {"stage", "epoch", "step", "lr", "train_loss", "valid"} for row in rows)
    best = min((row["valid"] for row in rows), key=lambda valid: valid["nll"])
    for metric in ("nll", "accuracy"):
        assert record["metrics"]["valid"][metric] == pytest.approx(best[metric], abs=1e-5)
    examples = run.corpus.raw.take(run.config.dataset.split(run.corpus, 0)["test"]).values
    assert np.array_equal(load_model(run.folder.path).predict(examples)["probs"], run.folder.predictions()["probs"])


@pytest.mark.parametrize("name", [*TREES, "tabnet"])
def test_the_seed_alone_decides_the_result_on_a_given_split(name):
    learner, _, training = prepared(CHURN, method(name))

    def probs(seed):
        again = replace(
            training, setup=replace(training.setup, seed=seed), trainer=replace(training.trainer, tallies=[])
        )
        return again.predict(fitted(learner, again), again.valid)["probs"]

    assert np.array_equal(probs(0), probs(0))
    assert not np.array_equal(probs(0), probs(1))


@pytest.mark.parametrize("name", [*TREES, "logistic"])
@pytest.mark.parametrize("present", [(0, 2, 3), (1, 3)])
def test_several_classes_keep_their_columns_when_training_lacks_some(name, present):
    learner, _, training = prepared(CHURN, method(name))

    def relabelled(split):
        ranks = as_arrays(split)[0][:, 0]
        return replace(split, labels=torch.tensor(present)[np.digitize(ranks, [-0.5, 0.5][: len(present) - 1])])

    setup = replace(training.setup, shape=training.setup.shape.replace(classes=tuple("abcd")))
    training = replace(training, setup=setup, train=relabelled(training.train), valid=relabelled(training.valid))
    learner = learner.replace(rounds=30, lr=0.3) if name in TREES else learner
    predictions = training.predict(fitted(learner, training), training.valid)
    assert predictions["probs"].shape == (40, 4)
    assert (predictions["probs"].argmax(1) == predictions["labels"]).mean() >= 0.85


@pytest.mark.parametrize("name", TREES)
def test_boosting_stops_when_patience_runs_out_and_keeps_the_trees_up_to_the_best_round(train, name):
    stumps = "method.depth=1" if name == "xgboost" else "method.leaves=2"
    run = train(CHURN, method(name), stumps, "method.patience=4 method.lr=0.5")
    losses = [row["valid"]["nll"] for row in history(run)]
    best = int(np.argmin(losses)) + 1
    assert len(losses) == best + 4
    assert run.folder.record()["params"]["trainable"] == 2 * best


def test_trees_equal_those_of_the_libraries_own_interfaces():
    xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
    options = {"n_estimators": 5, "learning_rate": 0.05, "n_jobs": 1}
    references = {
        "xgboost": xgboost.XGBClassifier(max_depth=3, **options),
        "lightgbm": lightgbm.LGBMClassifier(num_leaves=8, verbosity=-1, **options),
    }
    for name, reference in references.items():
        learner, _, training = prepared(CHURN, method(name))
        ensemble = fitted(learner.replace(rounds=5, row_share=1, column_share=1), training)
        expected = reference.fit(*as_arrays(training.train)).predict_proba(as_arrays(training.valid)[0])
        np.testing.assert_allclose(training.predict(ensemble, training.valid)["probs"], expected, atol=1e-6)


@pytest.mark.parametrize("name", TREES)
def test_trees_see_both_columns_of_the_checkerboard(train, name):
    run = train("dataset=checkerboard", method(name), "method.rounds=200 method.lr=0.5")
    assert run.folder.record()["metrics"]["test"]["accuracy"] > 0.9


def test_the_libraries_get_torchs_threads_and_a_hessian_that_shrinks_with_the_rows():
    learner, _, training = prepared("dataset=higgs dataset.stand_in=true", method("lightgbm"))
    stored = fitted(learner.replace(rounds=1), training).booster.params
    assert stored["num_threads"] == torch.get_num_threads()
    assert stored["min_sum_hessian_in_leaf"] == pytest.approx(100 * 350 / (10_500_000 * 0.875), rel=1e-4)


@pytest.mark.parametrize(("name", "file"), [("xgboost", "xgboost.json"), ("lightgbm", "lightgbm.txt")])
def test_a_truncated_model_file_is_named(train, name, file):
    path = train(CHURN, method(name)).folder.path / file
    content = path.read_bytes()
    for size in (len(content) // 2, 0):
        path.write_bytes(content[:size])
        with pytest.raises(UserError, match=f"Cannot read .*{file}"):
            load_model(path.parent)


@pytest.mark.parametrize(("name", "extra"), [("xgboost", "trees"), ("lightgbm", "trees"), ("tabnet", "tabnet")])
def test_a_missing_package_gives_its_install_command(monkeypatch, name, extra):
    monkeypatch.setitem(sys.modules, PACKAGES[name], None)
    with pytest.raises(UserError, match=rf"pip install .*\[{extra}\]"):
        prepared(CHURN, f"method={name}")


def test_logistic_regression_ends_where_its_penalised_loss_is_flat():
    learner, _, training = prepared(CHURN, method("logistic"))
    model = fitted(learner.replace(C=0.1), training)
    features, labels = map(torch.from_numpy, as_arrays(training.train))
    loss = F.cross_entropy(features @ model.weight.T + model.bias, labels, reduction="sum")
    (gradient,) = torch.autograd.grad(loss + model.weight.square().sum() / (2 * 0.1), model.weight)
    assert model.weight.abs().max() > 0.5
    assert gradient[1].abs().max() / len(labels) < 1e-3  # The first class's scores are fixed at 0.


def test_tabnet_for_higgs_is_the_published_one():
    settings = config("dataset=higgs", method("tabnet").split()[0])
    shape = Shape(kind="table", classes=("a", "b"), size=(28,))
    ensemble = settings.method.build(Setup(settings.backbone, shape, task_for(shape), 0, None))
    assert ensemble.parameter_counts()["trainable"] == 656_056
    recipe = settings.method.train
    assert recipe.epochs * recipe.steps_per_epoch(9_187_500) == pytest.approx(370_000, rel=0.001)
    assert recipe.rate(20_000, 1122) == pytest.approx(0.025 * 0.9**2)
    assert ensemble.to("meta").network.encoder.group_attention_matrix.is_meta


@pytest.mark.parametrize(("budget", "epochs"), [("paper", 330), ("cpu", 30), ("smoke", 2)])
def test_each_budget_reaches_tabnets_own_recipe(budget, epochs):
    assert config(f"dataset=higgs method=tabnet budget={budget}").method.train.epochs == epochs


def test_tabnets_loss_adds_the_entropy_of_its_masks():
    _, ensemble, training = prepared(CHURN, method("tabnet"))
    batch, network = training.train.batch(np.arange(32)), ensemble.network
    masks = torch.stack(list(network.forward_masks(batch.inputs["x"])[1].values()))
    torch.testing.assert_close(masks.sum(2), torch.ones(3, 32))
    expected = (
        F.cross_entropy(network(batch.inputs["x"])[0], batch.labels) + 0.5 * torch.special.entr(masks).sum(2).mean()
    )
    torch.testing.assert_close(TabnetLoss(network, 0.5, 0).loss(batch, 0), expected)


def test_tabnet_refuses_a_ghost_batch_of_one_row():
    learner, _, training = prepared(CHURN, method("tabnet"))
    with pytest.raises(UserError, match="ghost_batch_size=2 leaves one row"):
        fitted(learner.replace(ghost_batch_size=2, train=learner.train.replace(batch_size=5)), training)


@pytest.mark.parametrize("name", [*TREES, "logistic", pytest.param("tabnet", marks=pytest.mark.slow)])
def test_blastchar_reaches_an_auc_of_081(train, name):
    run = train(f"dataset=blastchar data_dir={real_data('blastchar')}", method(name).split()[0])
    assert run.folder.record()["metrics"]["test"]["auc"] >= 0.81


@pytest.mark.parametrize("rows", [12, 10])
def test_ghost_norm_equals_the_packages(rows):
    theirs = pytest.importorskip("pytorch_tabnet.tab_network").GBN(3, virtual_batch_size=4, momentum=0.3)
    torch.nn.init.normal_(theirs.bn.weight)
    ours, x, direction = GhostNorm(copy.deepcopy(theirs)), torch.randn(rows, 3).requires_grad_(), torch.randn(rows, 3)
    found, expected = (
        (y := norm(x), torch.autograd.grad(y, (x, norm.bn.weight), direction)) for norm in (ours, theirs)
    )
    torch.testing.assert_close((found, ours.state_dict()), (expected, theirs.state_dict()), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(ours.eval()(x), theirs.eval()(x))


@pytest.mark.parametrize("name", TREES)
def test_on_macos_the_trees_get_one_thread_and_torch_keeps_its_own(name, monkeypatch):
    learner, _, training = prepared(CHURN, method(name), "method.rounds=2")
    asked, boost = [], type(learner).boost
    monkeypatch.setattr(
        type(learner), "boost", lambda self, given, *rest: asked.append(given) or boost(self, given, *rest)
    )
    monkeypatch.setattr("ensembles.methods.shared.boosting.SECOND_OPENMP", True)
    with threadpoolctl.threadpool_limits(2, "openmp"):
        torch.set_num_threads(2)
        fitted(learner, training)
        pools = threadpoolctl.ThreadpoolController().select(user_api="openmp").info()
        threads = torch.get_num_threads()
    torch.set_num_threads(1)
    assert (asked[0]["nthread"], threads) == (1, 2)
    assert sum(pool["num_threads"] > 1 for pool in pools) == 1  # The one that torch uses.
