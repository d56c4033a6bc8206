import pytest
import torch

from ensembles.core.examples import Shape
from tests.support import config


def build(dataset, features):
    return config(f"dataset={dataset}").backbone.build(Shape(kind="table", classes=("a", "b"), size=(features,)), 2)


@pytest.mark.parametrize(
    ("dataset", "features", "expected"),
    [
        ("checkerboard", 2, (2 * 20 + 20) + (20 * 2 + 2)),
        ("blastchar", 60, 60 * 64 + 32 * 64 + 2 * (2 * 64) + (32 * 2 + 2)),
        ("higgs", 28, 28 * 600 + 4 * 300 * 600 + 5 * (2 * 600) + (300 * 2 + 2)),
    ],
)
def test_parameter_counts(dataset, features, expected):
    assert sum(parameter.numel() for parameter in build(dataset, features).parameters()) == expected


def test_a_layer_is_linear_then_batch_norm_then_glu_with_a_residual_connection():
    torch.manual_seed(0)
    network, x = build("blastchar", 5), torch.randn(16, 5)

    def layer(x, weight):
        z = x @ weight.T
        z = (z - z.mean(0)) / (z.var(0, correction=0) + 1e-5).sqrt()
        return z[:, :32] * z[:, 32:].sigmoid()

    hidden = layer(x, network.first[0].weight)
    hidden = hidden + layer(hidden, network.blocks[0][0].weight)
    torch.testing.assert_close(network({"x": x}), hidden @ network.output.weight.T + network.output.bias)
