"""The default recipes on a user's own data: sizes and lengths that follow the data, and what budget=cpu changes."""

import math

import pytest

from ensembles.config.check import parse_config
from ensembles.config.compose import compose, composer
from ensembles.core.nested import dotted
from ensembles.training.recipe import Recipe
from tests.own_support import customers, save
from tests.support import TINY, prepared

AUTO = Recipe(epochs="auto", batch_size="auto", most_epochs=30, lr=0.1, optimizer="adam", select="nll")
MAY_SHRINK = {"K", "method.K", "method.student_length", "backbone.width", "backbone.glove"}


@pytest.mark.parametrize(
    ("rows", "size"), [(10, 32), (2_799, 32), (2_800, 64), (4_500, 128), (6_400, 256), (31_999, 256), (10**7, 512)]
)
def test_the_batch_grows_with_the_rows_as_tabms_authors_have_it(rows, size):
    assert AUTO.for_rows(rows).batch_size == size and AUTO.for_rows(rows).auto == ("epochs",)
    assert AUTO.replace(batch_size=7).for_rows(rows).batch_size == 7


def test_auto_is_stored_as_written_and_has_a_hash_of_its_own():
    assert AUTO.dump()["epochs"] == AUTO.dump()["batch_size"] == "auto" and AUTO.epochs == 30
    assert Recipe.model_validate(AUTO.dump()) == AUTO == AUTO.replace(lr=0.1)
    assert AUTO.identity() != AUTO.replace(epochs=30, batch_size=512).identity()


def test_tabm_on_a_users_table_is_as_its_authors_recommend(tmp_path):
    data = f"dataset=csv dataset.path={save(tmp_path / 't.csv', customers())} dataset.target=Churn"
    method, _, training = prepared(data, "method=tabm")
    mlp, recipe = training.setup.backbone, training.recipe
    assert (method.variant, method.K, method.dropout) == ("mini", 32, 0.1)
    assert (mlp.depth, mlp.width, mlp.embedding) == (2, 512, 16)
    assert (recipe.optimizer, recipe.lr, recipe.weight_decay, recipe.clip) == ("adamw", 2e-3, 3e-4, 1.0)
    assert (recipe.patience, recipe.batch_size, recipe.averaging) == (16, 32, 0)


@pytest.mark.parametrize(
    ("name", "stretch"),
    [
        ("snapshot", 1.5),
        *(pytest.param(*each, marks=pytest.mark.slow) for each in (("fge", 1.5), ("swa", 1.5), ("dive2", 2))),
    ],
)
def test_an_automatic_length_follows_the_single_models_best_epoch(name, stretch):
    data = f"{TINY['table']} train.select=nll train.patience=2 train.lr=0.1 K=2"
    single, ensemble, alone = prepared(data, "method=single")
    single.fit(ensemble, alone)
    losses = [row["valid"]["nll"] for row in alone.trainer.tallies[0].history]
    method, ensemble, training = prepared(data, f"method={name} train.epochs=auto")
    method.fit(ensemble, training)
    probe, own = training.trainer.tallies
    assert [row["valid"]["nll"] for row in probe.history] == losses
    assert len(own.history) == math.ceil(stretch * (losses.index(min(losses)) + 1))


@pytest.mark.slow
def test_an_automatic_length_leaves_room_for_every_cycle():
    method, ensemble, training = prepared(TINY["table"], "method=fge K=9 train.epochs=auto ++train.most_epochs=1")
    method.fit(ensemble, training)
    assert training.trainer.tallies[-1].steps == 20


def test_a_length_that_is_given_is_kept():
    data = "dataset=csv dataset.path=t.csv dataset.target=y method=snapshot"
    resolve = composer(data.split())
    assert "epochs" in parse_config(resolve({})).train.auto
    given = parse_config(resolve({"train.epochs": 7})).train
    assert (given.epochs, given.select, given.auto) == (7, "last", ("batch_size",))


def changed_by_cpu(overrides):
    usual, reduced = (dotted(compose([*overrides.split(), *more])) for more in ([], ["budget=cpu"]))
    return {key: (usual.get(key), value) for key, value in reduced.items() if value != usual.get(key)}


def test_budget_cpu_keeps_the_recipe_for_a_users_tags():
    assert changed_by_cpu("dataset=conll method=snapshot") == {"budget": ("paper", "cpu")}


@pytest.mark.slow
@pytest.mark.parametrize(
    "data",
    [
        "dataset=csv",
        "dataset=image_folder",
        *(f"dataset=text backbone={name}" for name in ("tfm", "tfm_glove", "tfm_bert")),
        *(f"dataset=conll backbone={name}" for name in ("tfm", "tfm_elmo")),
    ],
)
def test_budget_cpu_enlarges_nothing_on_a_users_data(data):
    more = ["tabm", "hyper_deep", "meal", "mc_dropout"] if "backbone" not in data else ["one_kth_table6"]
    for method in ("sane", "swa", *more):
        for key, (usual, reduced) in changed_by_cpu(f"{data} method={method}").items():
            stands_in = key == "backbone.encoder" and "tfm_elmo" in data
            assert key == "budget" or stands_in or (key in MAY_SHRINK and reduced < usual), (method, key)
