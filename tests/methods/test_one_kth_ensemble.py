import pytest

from ensembles.backbones.transformer import Layer
from tests.support import config


@pytest.mark.parametrize(
    ("cell", "sizes"),
    [
        ("dataset=imdb backbone=tfm_glove", {"glove": 50, "width": 50, "depth": 3, "heads": 10}),
        ("dataset=imdb backbone=tfm_bert", {"encoder": "google-bert/bert-base-uncased", "width": 64, "depth": 3}),
        ("dataset=conll2000", {"encoder": "elmo_256", "width": 128, "depth": 4, "heads": 8}),
    ],
)
def test_it_is_the_deep_ensemble_with_table_6s_sizes(cell, sizes):
    small, full = (config(f"method={method}", cell) for method in ("one_kth_ensemble", "deep_ensemble"))
    assert {name: getattr(small.backbone, name) for name in sizes} == sizes
    assert small.backbone.feed_forward == 128
    assert (small.K, small.train, small.backbone.residual_dropout) == (9, full.train, full.backbone.residual_dropout)


@pytest.mark.parametrize(
    "dataset", ["imdb budget=cpu", "rotten budget=cpu", "conll2003 budget=cpu", "toy_text", "toy_tags"]
)
def test_reduced_members_have_about_a_ninth_of_the_single_models_layers(dataset):
    def weights(method):
        backbone = config(f"method={method} dataset={dataset}").backbone
        return backbone.depth * sum(parameter.numel() for parameter in Layer(backbone).parameters())

    assert 9 * weights("one_kth_ensemble") == pytest.approx(weights("single"), rel=0.3)


def test_the_command_line_wins_over_table_6():
    assert config("method=one_kth_ensemble dataset=rotten backbone.width=32").backbone.width == 32
