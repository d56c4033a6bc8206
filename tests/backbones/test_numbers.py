"""Embeddings of a table's numbers, alone and under the methods that take the MLP."""

import copy

import numpy as np
import pytest
import torch
import yaml
from torch.nn import functional as F

from ensembles.backbones import numbers
from ensembles.backbones.mlp import Mlp, MlpNetwork
from ensembles.core.choices import CONFIG_DIR
from ensembles.core.examples import Batch, Shape
from ensembles.methods.base import Method, Setup
from ensembles.methods.shared.sizing import trainable_weights
from ensembles.methods.tabm import Tabm
from ensembles.serving.trained import TrainedRun
from ensembles.tasks.classification import Classification
from tests.own_support import customers, save
from tests.support import methods_for

BINS = ((-1.0, 0.0, 0.5, 2.0), (0.0,), (-1.0, 1.0), (-2.0, -1.0, 1.0))
"""Two numbers that can be embedded, with a constant and a binary one between them. A fifth input is a category."""
SHAPE = Shape(kind="table", classes=("a", "b"), size=(5,), bins=BINS)
MLP = Mlp(name="mlp", depth=2, width=6, block="glu", embedding=3)
X = 2 * torch.randn(9, 5, generator=torch.Generator().manual_seed(0))


def setup(backbone=MLP, shape=SHAPE):
    return Setup(backbone, shape, Classification(), 0, None)


def shaken(module):
    """The module with noise on all its weights, since the piecewise part of an embedding starts at zero."""
    torch.manual_seed(0)
    for parameter in module.parameters():
        parameter.data.add_(0.3 * torch.randn_like(parameter))
    return module


def built(method):
    options = yaml.safe_load((CONFIG_DIR / "method" / f"{method}.yaml").read_text())
    return Method.model_validate(options.get("method", options) | {"K": 3}).build(setup())


@torch.no_grad()
def test_an_embedding_interpolates_between_the_edges_and_other_inputs_pass():
    embeddings, inside = shaken(MLP.numbers(SHAPE)), X.clamp(-1, 2)
    linear, steps = embeddings.pieces.linear0, embeddings.pieces.linear.weight[0]
    corners = F.pad(steps.cumsum(0), (0, 0, 1, 0))
    curve = np.stack([np.interp(inside[:, 0], BINS[0], column) for column in corners.T], axis=1)
    expected = inside[:, :1] * linear.weight[0] + linear.bias[0] + torch.tensor(curve).float()
    found = embeddings(inside)
    torch.testing.assert_close(found[:, :3], expected)
    assert found.shape == (9, 9) and torch.equal(found[:, 6:], inside[:, [1, 2, 4]])


@torch.no_grad()
def test_embeddings_stop_at_a_narrow_outer_bin_and_half_the_range_beyond_a_wide_one():
    shape = Shape(kind="table", classes=("a", "b"), size=(1,), bins=((0.0, 5.0, 9.99, 10.0),))
    bounded, unbounded = (MLP.replace(bounded=flag).numbers(shape) for flag in (True, False))
    unbounded.load_state_dict(shaken(bounded).state_dict())
    given = torch.tensor([[-1e6], [-5.0], [-2.0], [7.0], [10.5], [1e6]])
    expected = torch.tensor([[-5.0], [-5.0], [-2.0], [7.0], [10.0], [10.0]])
    torch.testing.assert_close(bounded(given), unbounded(expected))
    stacked = numbers.StackedNumbers([bounded])
    torch.testing.assert_close(stacked(given)[0], unbounded(expected), atol=1e-3, rtol=1e-3)


def test_without_the_option_or_without_numbers_the_network_and_its_hash_are_the_plain_ones():
    plain = Mlp(name="mlp", depth=2, width=6, block="glu", bounded=True)
    assert plain.identity() == {"name": "mlp", "depth": 2, "width": 6, "block": "glu", "class": "Mlp", "revision": 1}
    ours, other = setup(plain).member(0), setup(shape=SHAPE.replace(bins=BINS[1:3])).member(0)
    assert type(ours.network) is type(other.network) is MlpNetwork
    torch.testing.assert_close(ours.state_dict(), other.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(("columns", "inputs"), [(10, 80), (30, 90), (50, 100), (51, 51), (5000, 5000)])
def test_embeddings_narrow_on_wide_tables_and_are_then_left_out(columns, inputs):
    shape = SHAPE.replace(size=(columns,), bins=(BINS[0],) * columns)
    network = MLP.replace(embedding=8, most_embedded=100).build(shape, 2)
    assert getattr(network, "inner", network).first[0].in_features == inputs


def test_edges_that_differ_by_rounding_alone_count_as_one():
    shape = SHAPE.replace(bins=((0.0, 1.0, 1.0000001, 2.0), (3.0, 3.0000002, 4.0)))
    assert numbers.embeddable(shape) == {0: [0.0, 1.0, 2.0]}


def test_weights_are_counted_on_the_meta_device():
    embeddings, first, rest = 2 * 3 * (2 + 3), 9 * 12 + 24, (6 * 12 + 24) + (6 * 2 + 2)
    assert trainable_weights(setup()) == embeddings + first + rest


@pytest.mark.parametrize("own_batches", [False, True])
def test_stacked_members_have_the_outputs_and_gradients_of_looped_ones(own_batches, monkeypatch):
    monkeypatch.setattr(numbers, "ENCODED_VALUES", 40)  # So that both work in pieces.
    ensemble = shaken(built("deep_ensemble"))
    looped, batches = copy.deepcopy(ensemble).members, [X + k * own_batches for k in range(3)]
    expected = torch.stack([member({"x": x}).T for member, x in zip(looped, batches, strict=True)])
    with ensemble.stacked():
        found = ensemble.stack(torch.stack(batches) if own_batches else X)
        torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)
        for scores, trained in ((found, ensemble.stack), (expected, looped)):
            scores.square().mean().backward()
            torch.optim.SGD(trained.parameters(), lr=0.1).step()
    torch.testing.assert_close(ensemble.members.state_dict(), looped.state_dict(), atol=1e-5, rtol=1e-4)


def test_packed_members_have_embeddings_of_their_own():
    ensemble = built("packed")
    ensemble.logits({"x": X})[:, 1].square().sum().backward()
    weights = [each.pieces.linear0.weight for each in ensemble.member.network.numbers]
    assert [bool(weight.grad.any()) for weight in weights] == [False, True, False]
    assert not torch.equal(weights[0], weights[1])


def test_mimo_embeds_the_numbers_of_every_slot():
    assert built("mimo").member.network.numbers.embedded.tolist() == [0, 3, 5, 8, 10, 13]


@pytest.mark.parametrize("method", ["batch_ensemble", "mc_dropout"])
@torch.no_grad()
def test_shared_embeddings_are_computed_once_and_give_what_copies_would(method):
    ensemble = shaken(built(method)).eval()
    expected = ensemble.member({"x": X.repeat(3, 1)}).view(3, 9, 2).transpose(0, 1)
    torch.testing.assert_close(ensemble.logits({"x": X}), expected)


@pytest.mark.parametrize("variant", ["mini", "full"])
def test_tabm_with_embeddings_gives_the_outputs_and_gradients_of_its_authors_package(variant):
    package, library = pytest.importorskip("tabm"), pytest.importorskip("rtdl_num_embeddings")
    method = Tabm(name="tabm", K=3, variant=variant, dropout=0.0)
    shape, x = SHAPE.replace(size=(2,), bins=(BINS[0], BINS[3])), X[:, :2]
    ensemble = method.build(setup(MLP.replace(block="relu"), shape))
    embeddings = library.PiecewiseLinearEmbeddings([*map(torch.tensor, shape.bins)], 3, activation=False, version="B")
    kind = "tabm-mini" if variant == "mini" else "tabm"
    theirs = package.TabM.make(
        n_num_features=2, num_embeddings=embeddings, d_out=2, k=3, d_block=6, dropout=0.0, arch_type=kind
    )
    network, blocks = ensemble.member.network.inner, [block[0] for block in theirs.backbone.blocks]
    scales = theirs.backbone.affine.weight if variant == "mini" else blocks[0].r
    for start in (network.layers[0].r, scales):  # One normal draw for each member and number.
        assert torch.equal(start, start[:, ::3].repeat_interleave(3, dim=1)) and len(start.unique()) == 6

    pairs = [(network.heads.weight, theirs.output.weight), (network.heads.bias, theirs.output.bias)]
    pairs += zip(ensemble.member.network.numbers.parameters(), embeddings.parameters(), strict=True)
    pairs += [(network.layers[0].r, scales)] * (variant == "mini")
    for layer, other in zip(network.layers, blocks, strict=True):
        mine = {name.removeprefix("shared."): each for name, each in layer.named_parameters()}
        pairs += [(mine[name], each) for name, each in other.named_parameters()]
    assert len(pairs) == len(list(theirs.parameters())) == len(list(shaken(ensemble).parameters()))
    for mine, other in pairs:
        other.data.copy_(mine.data.view_as(other))

    labels, expected = torch.arange(9) % 2, theirs(x)
    torch.testing.assert_close(ensemble.logits({"x": x}), expected)
    F.cross_entropy(expected.flatten(0, 1), labels.repeat_interleave(3)).backward()
    method.objective(ensemble).loss(Batch({"x": x}, labels, np.arange(9)), 0).backward()
    for mine, other in pairs:
        torch.testing.assert_close(mine.grad.view_as(other), other.grad)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["Churn", "total"])
def test_every_method_trains_its_embeddings_and_predicts_from_its_folder(target, train, tmp_path):
    data = f"dataset=csv dataset.path={save(tmp_path / 't.csv', customers())} dataset.target={target}"
    task = "classification" if target == "Churn" else "regression"
    for method in sorted(set(methods_for("table", neural=True, task=task)) - {"blend", "oracle_specialists"}):
        job = train(data, f"dataset.task={task} method={method} K=2 budget=smoke backbone.width=8")
        model = TrainedRun.load(job.folder.path).model
        learned = [each for name, each in model.ensemble.named_parameters() if name.endswith("pieces.linear.weight")]
        assert learned and all(each.any() for each in learned), method
        rows, name = job.config.dataset.split(job.corpus, 0)["test"], model.task.arrays[0]
        found = model.predict(job.corpus.raw.take(rows).values)[name]
        np.testing.assert_allclose(found, job.folder.predictions()[name], rtol=1e-4, atol=1e-5, err_msg=method)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["tabm", "mimo"])
def test_embeddings_are_exported(method, train, tmp_path):
    pytest.importorskip("onnxscript")
    data = f"dataset=csv dataset.path={save(tmp_path / 't.csv', customers())} dataset.target=Churn"
    job = train(data, f"method={method} K=2 train.epochs=3 backbone.width=8")
    assert TrainedRun.load(job.folder.path).export(tmp_path / "m.onnx") < 1e-5
