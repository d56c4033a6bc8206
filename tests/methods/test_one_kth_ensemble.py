import pytest
import torch

from ensembles.core.examples import Shape
from ensembles.core.spans import bioes_tags
from ensembles.methods.base import Setup
from ensembles.tasks import task_for
from tests.support import config, prepared


@pytest.mark.parametrize(
    ("cell", "sizes"),
    [
        ("dataset=imdb backbone=tfm_glove", {"glove": 50, "width": 50, "depth": 3, "heads": 10}),
        ("dataset=imdb backbone=tfm_glove budget=cpu", {"glove": 50, "width": 50, "depth": 3, "heads": 10}),
        ("dataset=imdb backbone=tfm_bert", {"encoder": "google-bert/bert-base-uncased", "width": 64, "depth": 3}),
        ("dataset=conll2000", {"encoder": "elmo_256", "width": 128, "depth": 4, "heads": 8}),
    ],
)
def test_table_6s_version_is_the_deep_ensemble_with_table_6s_sizes(cell, sizes):
    small, full = (config(f"method={method}", cell) for method in ("one_kth_table6", "deep_ensemble"))
    assert {name: getattr(small.backbone, name) for name in sizes} == sizes
    assert small.backbone.feed_forward == 128
    assert (small.K, small.train, small.backbone.residual_dropout) == (9, full.train, full.backbone.residual_dropout)


def trainable(overrides):
    """With a vocabulary of the real data's size."""
    settings = config(overrides)
    kind = settings.dataset.kind
    classes = bioes_tags(["LOC", "MISC", "ORG", "PER"]) if kind == "tags" else ("no", "yes")
    shape = Shape(kind=kind, classes=classes, vocabulary=tuple(map(str, range(20_000))))
    with torch.device("meta"):
        model = settings.method.build(Setup(settings.backbone, shape, task_for(shape), 0, None))
    return sum(each.numel() for each in model.parameters() if each.requires_grad)


@pytest.mark.parametrize(
    "cell",
    [
        *(f"dataset={name} budget={budget}" for name in ("imdb", "rotten", "conll2003") for budget in ("paper", "cpu")),
        "dataset=rotten budget=smoke",
        "dataset=conll2003 budget=cpu backbone=tfm_glove",
        "dataset=rotten budget=cpu backbone=tfm backbone.width=48 backbone.depth=1",
        "dataset=toy_text K=3",
        "dataset=toy_tags",
    ],
)
def test_all_members_together_have_the_single_models_trainable_weights(cell):
    assert trainable(f"method=one_kth_ensemble {cell}") == pytest.approx(trainable(f"method=single {cell}"), rel=0.15)


def test_a_given_size_is_each_members_own():
    ensemble = prepared("method=one_kth_ensemble dataset=toy_text method.size=given backbone.width=12")[1]
    assert [member.network.hidden_width for member in ensemble.members] == [12] * 9


def test_a_backbone_of_fixed_width_gives_full_members_and_a_warning(monkeypatch, capsys):
    monkeypatch.delattr("ensembles.backbones.transformer.Transformer.scaled")
    ensemble = prepared("method=one_kth_ensemble dataset=toy_text K=2 backbone.width=12")[1]
    assert [member.network.hidden_width for member in ensemble.members] == [12, 12]
    assert "has a fixed width" in capsys.readouterr().err
