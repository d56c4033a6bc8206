"""BatchEnsemble, TabM, MIMO, Packed-Ensembles and MC dropout: what defines each, and its published size."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from ensembles.backbones.base import Layers
from ensembles.core.errors import UserError
from ensembles.core.examples import Batch, Shape
from ensembles.methods.base import Setup
from ensembles.methods.batch_ensemble import RankOneLayers
from ensembles.methods.mc_dropout import MemberDropout
from ensembles.methods.mimo import MimoLoss, slots
from ensembles.methods.packed import PackedLayers
from ensembles.tasks.classification import Classification
from tests.support import TINY, config, interrupt, prepared, run

CIFAR = Shape(kind="image", classes=tuple("0123456789"), size=(3, 8, 8))
HIGGS = Shape(kind="table", classes=("0", "1"), size=(28,))
MLP = "dataset=digits backbone=mlp backbone.width=6"
RESNET = "dataset=digits backbone=resnet20 backbone.widths=[4,8] backbone.blocks=1"
BACKBONES = [MLP, RESNET, f"{RESNET} +backbone.shortcut=zeros"]


def built(*overrides, shape=CIFAR):
    """A method's settings, its untrained ensemble, and the setup that built it."""
    settings = config(*overrides)
    setup = Setup(settings.backbone, shape, Classification(), 0, None)
    return settings, settings.method.build(setup), setup


def batch_of(size, shape=CIFAR):
    random = torch.Generator().manual_seed(0)
    labels = torch.randint(len(shape.classes), (size,), generator=random)
    return Batch({"x": torch.randn(size, *shape.size, generator=random)}, labels, np.arange(size))


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("method=packed backbone=vgg19", "backbone=vgg19. Choose from: mlp, resnet110, resnet18, resnet20, resnet32."),
        ("method=tabm budget=cpu", "does not work with backbone=resnet18. Choose from: mlp.$"),
        ("method=tabm dataset=blastchar backbone.block=glu", "Choose backbone.block=relu"),
    ],
)
def test_an_unsupported_backbone_is_refused_with_the_valid_ones(overrides, message):
    with pytest.raises(UserError, match=message):
        config(overrides)


@pytest.mark.parametrize("method", ["batch_ensemble", "tabm", "mimo", "packed", "mc_dropout", "sane_single_ens"])
def test_a_step_in_bfloat16_has_nearly_the_float32_loss(method):
    method, ensemble, training = prepared(TINY["table" if method == "tabm" else "image"], f"method={method} K=2")
    stages, losses = [], []
    training.trainer.fit = stages.append
    method.fit(ensemble, training)
    for enabled in (False, True):
        torch.manual_seed(0)
        with torch.autocast("cpu", torch.bfloat16, enabled=enabled):
            losses.append(stages[0].objective.loss(stages[0].batches(0), 0))
    losses[1].backward()
    assert losses[1].dtype == torch.float32 and losses[1].item() == pytest.approx(losses[0].item(), rel=0.02)
    assert all(parameter.grad.isfinite().all() for parameter in ensemble.parameters())


@pytest.mark.parametrize("backbone", BACKBONES)
@torch.no_grad()
def test_a_batch_ensemble_member_is_the_plain_network_with_rank_one_scaled_weights(backbone):
    _, ensemble, setup = built(backbone, "method=batch_ensemble K=3")
    inputs, network, plain = batch_of(5).inputs, ensemble.eval().member.network, setup.member(0).network.eval()
    for k in range(3):
        for name, layer in plain.named_modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                ours = network.get_submodule(name)
                scales = torch.outer(ours.s[k], ours.r[k])
                layer.weight.copy_(ours.shared.weight * scales.view(*scales.shape, *[1] * (layer.weight.ndim - 2)))
                if layer.bias is not None:
                    layer.bias.copy_(ours.bias[k].normal_())
        torch.testing.assert_close(ensemble.logits(inputs)[:, k], plain(inputs))


def test_a_batch_ensemble_layer_has_mn_plus_k_times_m_plus_2n_parameters_spread_around_one():
    torch.manual_seed(0)
    layer = RankOneLayers(4, 0.5).linear(300, 200)
    assert size(layer) == 300 * 200 + 4 * (300 + 2 * 200)
    assert (layer.r.mean().item(), layer.s.std().item()) == pytest.approx((1, 0.5), abs=0.05)


def test_batch_ensemble_members_learn_at_half_the_rate_and_do_not_decay():
    settings, ensemble, _ = built(MLP, "method=batch_ensemble K=3")
    shared, own = settings.method.objective(ensemble).groups(settings.train)
    assert [(group.recipe.lr, group.recipe.weight_decay) for group in (shared, own)] == [(0.05, 5e-4), (0.025, 0)]
    assert sum(p.numel() for p in own.parameters) == 3 * ((192 + 12) + (6 + 12) + (6 + 10 + 10))
    assert sorted(map(id, [*shared.parameters, *own.parameters])) == sorted(map(id, ensemble.parameters()))


def test_tabm_has_the_published_size_and_start():
    settings, ensemble, _ = built("dataset=higgs method=tabm", shape=HIGGS.replace(classes=("logit",)))
    assert size(ensemble) == 687_008
    first, *others = layers = ensemble.member.network.layers
    assert set(first.r.unique().tolist()) == {-1, 1} and len(first.r.unique(dim=0)) == 32
    assert all((layer.s == 1).all() and (layer.bias == layer.bias[0]).all() for layer in layers)
    assert all((layer.r == 1).all() for layer in others)
    weights, biases = settings.method.objective(ensemble).groups(settings.train)
    assert (weights.recipe.optimizer, weights.recipe.lr, weights.recipe.weight_decay) == ("adamw", 2e-3, 3e-4)
    assert biases.recipe.weight_decay == 0 and sum(p.numel() for p in biases.parameters) == 32 * (3 * 512 + 1)


def test_tabm_gives_the_outputs_and_gradients_of_its_authors_package():
    package = pytest.importorskip("tabm")
    settings, ensemble, _ = built("dataset=higgs method=tabm K=5 backbone.width=16 method.dropout=0", shape=HIGGS)
    theirs = package.TabM.make(n_num_features=28, d_out=2, k=5, d_block=16, dropout=0.0)
    network, batch = ensemble.member.network, batch_of(9, HIGGS)
    pairs = [(network.heads.weight, theirs.output.weight), (network.heads.bias, theirs.output.bias)]
    for layer, (linear, *_) in zip(network.layers, theirs.backbone.blocks, strict=True):
        pairs += [(layer.shared.weight, linear.weight), (layer.r, linear.r), (layer.s, linear.s)]
        pairs += [(layer.bias, linear.bias)]
    assert len(pairs) == len(list(theirs.parameters())) == len(list(network.parameters()))
    torch.manual_seed(0)
    for mine, other in pairs:
        other.data.copy_(mine.data.add_(0.2 * torch.randn_like(mine)).view_as(other))

    expected = theirs(batch.inputs["x"])
    torch.testing.assert_close(ensemble.logits(batch.inputs), expected)
    F.cross_entropy(expected.flatten(0, 1), batch.labels.repeat_interleave(5)).backward()
    settings.method.objective(ensemble).loss(batch, 0).backward()
    for mine, other in pairs:
        torch.testing.assert_close(mine.grad.view_as(other), other.grad)


def test_tabm_drops_units_at_its_rate_and_only_in_training():
    network = built("dataset=higgs method=tabm K=2 backbone.width=4 method.dropout=0.2", shape=HIGGS)[1].member.network
    torch.manual_seed(0)
    x = torch.tensor([4.0, -4.0]).repeat(5000, 1).requires_grad_()
    y = network.activate(x)
    y.sum().backward()
    assert set(y[:, 0].tolist()) == {0, 5} and not y[:, 1].any() and torch.equal(x.grad, y / 4)
    assert (y[:, 0] == 0).float().mean().item() == pytest.approx(0.2, abs=0.02)
    assert torch.equal(network.eval().activate(x), x.clamp(min=0))


def test_mimo_adds_13716_parameters_to_resnet18():
    with torch.device("meta"):
        _, ensemble, setup = built("method=mimo K=3")
        assert size(ensemble) - size(setup.member(0)) == 13_716


@pytest.mark.parametrize("shared", [0, 0.25, 1])
def test_mimo_shows_each_slot_every_example_and_shares_the_asked_rows(shared):
    torch.manual_seed(0)
    chosen = slots(500, 3, 4, shared, torch.device("cpu"))
    assert all((column.bincount() == 4).all() for column in chosen.T)
    assert (chosen == chosen[:, :1]).all(1).float().mean().item() == pytest.approx(shared, abs=0.002)


def test_mimo_sums_each_heads_loss_on_its_own_slots_label():
    ensemble, batch = built(RESNET, "method=mimo K=2")[1].eval(), batch_of(6)
    torch.manual_seed(0)
    first, second = slots(6, 2, 3, 0, torch.device("cpu")).T
    x, y = batch.inputs["x"], batch.labels
    out = ensemble.member({"x": torch.cat((x[first], x[second]), dim=1)})
    torch.manual_seed(0)
    expected = F.cross_entropy(out[:, :10], y[first]) + F.cross_entropy(out[:, 10:], y[second])
    torch.testing.assert_close(MimoLoss(ensemble, 3, 0).loss(batch, 0), expected)
    second_head = ensemble.member({"x": x.repeat(1, 2, 1, 1)})[:, 10:]
    torch.testing.assert_close(ensemble(batch.inputs).probs[:, 1], second_head.softmax(1))


@pytest.mark.parametrize("backbone", BACKBONES)
def test_packed_members_train_as_separate_narrow_networks_would(backbone):
    settings, ensemble, setup = built(backbone, "method=packed K=3 method.alpha=1.5")
    batch, packed = batch_of(6), dict(ensemble.member.named_parameters())
    logits = ensemble.logits(batch.inputs)
    settings.method.objective(ensemble).loss(batch, 0).backward()
    half = {"width": 3} if backbone == MLP else {"widths": (2, 4)}

    def part(tensor, k):
        return tensor[k].T.squeeze(1) if tensor.ndim == 3 else tensor.chunk(3)[k]

    for k in range(3):
        alone = replace(setup, backbone=setup.backbone.replace(**half)).member(0)
        for name, parameter in alone.named_parameters():
            parameter.data.copy_(part(packed[name].data, k))
        torch.testing.assert_close(logits[:, k], alone(batch.inputs))
        alone.loss(batch).mean().backward()
        for name, parameter in alone.named_parameters():
            torch.testing.assert_close(part(packed[name].grad, k), parameter.grad, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("width", "gamma"), [(256, 2), (128, 1)])
def test_a_packed_convolution_has_alpha_squared_over_k_gamma_of_the_weights(width, gamma):
    """With alpha = 2 and K = 4. Gamma falls from 2 to 1 where a group would have under 64 channels."""
    packed = PackedLayers(4, 2).conv(width // 2, width // 2, 3)
    assert size(packed) == size(Layers().conv(width, width, 3)) * 2**2 / (4 * gamma)


def test_packed_members_cost_the_flops_of_separate_ones(train):
    packed, single = (
        train(TINY["image"], "train.epochs=1", method).result()["cost"]["flops"]
        for method in ("method=packed K=3 method.alpha=3", "method=single")
    )
    assert packed == 3 * single


def test_a_packed_member_starts_with_the_spread_of_he_for_its_own_width():
    network = built("backbone=resnet20 method=packed")[1].member.network
    assert network.body[-1].branch[0].weight.std().item() == pytest.approx((2 / (32 * 9)) ** 0.5, rel=0.03)


@pytest.mark.parametrize("backbone", [MLP, RESNET])
def test_mc_dropout_at_rate_zero_is_the_single_model(backbone):
    _, ensemble, setup = built(backbone, "method=mc_dropout K=3 method.rate=0")
    inputs = batch_of(4).inputs
    expected = setup.member(0).eval()(inputs)[:, None].expand(-1, 3, -1)
    torch.testing.assert_close(ensemble.eval().logits(inputs), expected)


def test_mc_dropout_predicts_with_masks_that_leave_batch_norm_and_other_examples_alone():
    ensemble = built(RESNET, "method=mc_dropout K=3 method.rate=0.25")[1].eval()
    dropouts = {name: module for name, module in ensemble.named_modules() if isinstance(module, MemberDropout)}
    assert len(dropouts) == 4 and all(".branch." in name for name in dropouts)
    x, before = batch_of(4).inputs["x"], {name: value.clone() for name, value in ensemble.state_dict().items()}
    logits = ensemble.logits({"x": x})
    assert torch.pdist(logits[0]).min() > 1e-3
    torch.testing.assert_close(ensemble.logits({"x": x[2:3]}), logits[2:3])
    torch.testing.assert_close(ensemble.state_dict(), before, atol=0, rtol=0)

    torch.manual_seed(0)
    for training in (False, True):
        out = next(iter(dropouts.values())).train(training)(torch.full((6, 4, 8, 8), 3.0))
        assert out.unique().tolist() == [0, 4] and out.mean().item() == pytest.approx(3, abs=0.2)
        assert torch.equal(out[0], out[1]) != training


def test_tabm_resumes_bit_for_bit(train, tmp_path, monkeypatch):
    """The shared test of resuming runs on a ResNet, which TabM does not take."""
    overrides = (TINY["table"], "method=tabm K=2 backbone.width=8 train.epochs=3")
    cut = run(*overrides, f"runs_dir={tmp_path / 'cut'}")
    interrupt(cut, 6, monkeypatch)
    cut.result()
    np.testing.assert_equal(cut.folder.predictions(), train(*overrides).folder.predictions())
