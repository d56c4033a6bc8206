import pytest

from ensembles.config.overrides import key_of, values_of, words
from ensembles.config.recipes import cases
from ensembles.core.choices import names, targets
from ensembles.core.component import Component, locate
from ensembles.core.digest import digest
from ensembles.core.errors import UserError
from tests.support import config, methods_for

HOME = {"table": "blastchar", "image": "cifar10", "text": "rotten", "tags": "conll2003"}


def kinds(group, name):
    found = locate(targets(group)[name], Component)
    return [found.kind] if group == "dataset" else [kind for kind in HOME if kind in found.kinds]


def commands():
    """One command for every file of the groups, and for every recipe."""
    for group in ("method", "backbone", "dataset", "loss", "budget"):
        for name in names(group):
            yield {group: name}
    for file, budget in (("published", "paper"), ("cpu", "cpu"), ("smoke", "smoke")):
        for case in cases(file):
            listed = {key_of(word): values_of(word) for word in words(case["where"])}
            assert all(set(values) <= set(names(group)) for group, values in listed.items())
            yield {group: values[-1] for group, values in listed.items()} | {"budget": budget}


@pytest.mark.parametrize("chosen", list(commands()), ids=lambda chosen: " ".join(chosen.values()))
def test_every_shipped_config_composes(chosen):
    fits = [kinds(group, name) for group, name in chosen.items() if group in ("method", "backbone", "dataset")]
    kind = next(kind for kind in HOME if all(kind in each for each in fits))
    method = "sane" if "sane" in methods_for(kind) else "single_ens"
    home = "concrete" if chosen.get("method") == "linear" else HOME[kind]
    settings = config(*(f"{key}={value}" for key, value in ({"dataset": home, "method": method} | chosen).items()))
    for group, name in chosen.items():
        if group == "budget":
            assert settings.budget == name
        elif group != "loss":
            assert getattr(settings, group).name == name
    assert type(settings).model_validate(settings.dump()) == settings


def test_a_case_wins_over_the_earlier_ones_and_the_command_line_over_all():
    small = "dataset=imdb backbone=tfm_glove budget=cpu"
    widths = [
        config(small, more).backbone.width for more in ("method=single", "method=one_kth_table6", "backbone.width=8")
    ]
    assert widths == [48, 50, 8]


def test_a_method_is_refused_a_task_that_it_does_not_declare(monkeypatch):
    monkeypatch.setattr("ensembles.methods.single.Single.tasks", frozenset({"classification"}))
    with pytest.raises(UserError, match="method=single does not work for tagging"):
        config("method=single dataset=toy_tags")


@pytest.mark.parametrize(
    ("overrides", "backbone", "members", "epochs", "batch_size", "lr"),
    [
        ("dataset=cifar100", "resnet18", 3, 200, 128, 0.1),
        ("dataset=cifar10 backbone=resnet32", "resnet32", 3, 300, 128, 0.1),
        ("dataset=blastchar method=single", "mlp", 1, 200, 128, 0.001),
        ("dataset=checkerboard", "mlp", 2, 30, 128, 0.01),
        ("dataset=rotten method=deep_ensemble backbone=tfm_glove", "tfm_glove", 9, 100, 64, 0.0001),
        ("dataset=cifar10 budget=cpu K=5 train.epochs=7 train.batch_size=9 train.lr=0.3", "resnet18", 5, 7, 9, 0.3),
    ],
)
def test_defaults_are_the_papers_and_the_command_line_wins(overrides, backbone, members, epochs, batch_size, lr):
    settings = config(overrides)
    assert (settings.backbone.name, settings.K) == (backbone, members)
    assert (settings.train.epochs, settings.train.batch_size, settings.train.lr) == (epochs, batch_size, lr)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("method=sain", r"no method=sain\. Did you mean sane\?\nChoose from: .*deep_ensemble, "),
        ("K=0", "^K=0 should be greater than 0.$"),
        ("K=two", "^K=two should be a valid integer"),
        ("K=true", "^K=True"),
        ("seed=-1", "^seed=-1"),
        ("loss.s_c=-1", "^loss.s_c=-1 should be greater than or equal to 0.$"),
        ("loss.s_b=0", "no loss reaches the members"),
        ("train.lr=nan", "^train.lr=nan should be a finite number"),
        ("train.epoch=3", "no setting train.epoch.\nChoose from: epochs, "),
        ("+train.epoch=3", "^train.epoch is not a known setting.$"),
        ("backbone=tfm", r"^backbone=tfm does not work on images \(dataset=digits\). Choose from: .*resnet18"),
        ("method=one_kth_ensemble dataset=blastchar", "does not work on tables"),
        ("dataset=blastchar gate_encoder.name=vgg19", "needs images"),
        ("method.anchor_width=33", "must divide"),
        ("wandb.mode=on", "'disabled', 'offline' or 'online'"),
        ("method._target_=os.system", "is not a Method"),
        ("tuned_seed=0 seed=1", "tuned on seed 0's validation rows"),
        ("seed=0,1", "add -m"),
        ("method=snapshot backbone=mixed", "cannot mix architectures"),
    ],
)
def test_refusals(overrides, message):
    with pytest.raises(UserError, match=message) as refusal:
        config(overrides)
    assert len(str(refusal.value).splitlines()) <= 2


def identity(overrides):
    return digest(config("dataset=blastchar", overrides).setting())


@pytest.mark.parametrize(
    ("base", "change"),
    [
        ("method=deep_ensemble", "loss.s_c=3"),
        ("method=single", "K=7"),
        ("method=logistic", "train.epochs=3 backbone.width=7"),
        ("method=sane", "gate_encoder.image_size=64"),
        ("method=sane", "loss.s_c=1 budget=cpu threads=3 force=true wandb.mode=offline runs_dir=a data_dir=b"),
    ],
)
def test_what_does_not_decide_a_result_is_no_part_of_its_identity(base, change):
    assert identity(base) == identity(f"{base} {change}")


def test_what_decides_a_result_is():
    changes = ["", "K=2", "loss.s_c=3", "train.lr=0.5", "train.clip=1", "backbone.width=7", "dataset.stand_in=true"]
    assert len({identity(change) for change in changes}) == len(changes)
