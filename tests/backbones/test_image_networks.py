import pytest
import torch
import torchvision
from torch import nn

from ensembles.backbones.base import PLAIN
from ensembles.backbones.mixed import Mixed
from ensembles.backbones.resnet import Block, ResNet
from ensembles.backbones.transformer import Transformer
from ensembles.core.errors import MissingData
from ensembles.core.examples import Shape
from ensembles.frozen import imagenet
from ensembles.methods.base import Setup
from ensembles.store.resources import Resources, Source
from ensembles.tasks import task_for
from tests.support import config


def shape(classes, size=(3, 32, 32)):
    return Shape(kind="image", classes=tuple(map(str, range(classes))), size=size)


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def cifar(backbone):
    return config(f"dataset=cifar100 backbone={backbone}")


def setup(backbone, resources=None):
    return Setup(backbone, shape(100), task_for(shape(100)), 0, resources)


@pytest.mark.parametrize(
    ("name", "changes", "counts"),
    [
        ("vgg19", {}, {10: 20_040_522, 100: 20_086_692}),
        ("resnet18", {}, {10: 11_173_962, 100: 11_220_132}),
        ("resnet20", {}, {10: 272_474, 100: 278_324}),
        ("resnet20", {"shortcut": "zeros"}, {10: 272_474 - 2_752}),
        ("resnet32", {}, {10: 466_906, 100: 472_756}),
        ("resnet110", {}, {10: 1_727_962, 100: 1_733_812, 200: 1_740_312}),
        ("densenet40", {}, {10: 1_059_298, 100: 1_100_428}),
        ("densenet40", {"stem_width": 16}, {10: 1_019_722}),
        ("efficientnet_b0", {}, {200: 4_263_748, 1000: 5_288_548}),
    ],
)
def test_parameter_counts_are_those_of_the_published_layouts(name, changes, counts):
    backbone = cifar(name).backbone.replace(**changes)
    with torch.device("meta"):
        assert {classes: count(backbone.build(shape(classes), classes)) for classes in counts} == counts


@pytest.mark.parametrize("name", ["vgg19", "resnet110", "densenet40", "efficientnet_b0"])
def test_grey_digits_of_8_pixels_pass_through_and_the_declared_widths_are_true(name):
    network = cifar(name).backbone.build(shape(10, (1, 8, 8)), 10)
    with torch.no_grad():
        embedded = network.embed({"x": torch.randn(2, 1, 8, 8)})
        hidden = network.encode(embedded)
        assert embedded.values.shape[1] == network.embedding_width
        assert hidden.values.shape == (2, network.hidden_width)
        assert network.head(hidden).shape == (2, 10)


@pytest.mark.parametrize(
    ("name", "encoder", "epochs", "drops", "factor"),
    [
        ("vgg19", "vgg19", 200, [60, 120, 160], 0.2),
        ("resnet18", "resnet18", 200, [60, 120, 160], 0.2),
        ("densenet40", "vgg19", 200, [60, 120, 160], 0.2),
        ("mixed", "vgg19", 200, [60, 120, 160], 0.2),
        ("resnet20", "vgg19", 300, [150, 225], 0.1),
        ("resnet32", "vgg19", 300, [150, 225], 0.1),
        ("resnet110", "vgg19", 150, [75, 112.5], 0.1),
        ("efficientnet_b0", "efficientnet_b0", 30, [10, 20], 0.1),
    ],
)
def test_each_backbone_brings_its_schedule_and_its_encoder(name, encoder, epochs, drops, factor):
    settings, steps = cifar(name), 1486
    assert (settings.method.encoder.name, settings.train.epochs) == (encoder, epochs)
    for number, epoch in enumerate(drops):
        rates = [settings.train.rate(int(epoch * steps) + offset, steps) for offset in (-1, 0)]
        assert rates == pytest.approx([settings.train.lr * factor**number, settings.train.lr * factor ** (number + 1)])


def test_the_zero_shortcut_subsamples_and_adds_empty_channels():
    x = torch.arange(16.0).view(1, 1, 4, 4)
    assert Block(1, 2, 2, "zeros", PLAIN).shortcut(x).tolist() == [[[[0, 2], [8, 10]], [[0, 0], [0, 0]]]]


def test_resnet110_halves_tiny_imagenet_in_its_stem():
    network = config("dataset=tiny_imagenet").backbone.replace(blocks=1).build(shape(200), 200)
    assert network.embed({"x": torch.randn(2, 3, 64, 64)}).values.shape == (2, 16, 32, 32)


def test_he_initialisation_has_the_spread_of_its_formula():
    torch.manual_seed(0)
    network = ResNet(name="wide", widths=(16, 64), blocks=1, init="he").build(shape(10), 10)
    widening = network.body[1].branch[0]
    assert widening.weight.std().item() == pytest.approx((2 / (9 * 64)) ** 0.5, rel=0.05)


@pytest.mark.parametrize("method", ["sane", "deep_ensemble"])
def test_mixed_members_are_vgg_resnet_and_densenet_in_turn(method):
    settings = config(f"dataset=cifar100 backbone=mixed method={method} K=4")
    with torch.device("meta"):
        ensemble = settings.method.build(setup(settings.backbone))
    assert list(map(count, ensemble.members)) == [20_086_692, 11_220_132, 1_100_428, 20_086_692]


def test_the_small_mixed_members_have_the_depths_of_their_names_and_the_tables_resnet():
    members = cifar("mixed_small").backbone.members
    networks = [member.build(shape(100), 100) for member in members]
    layers = [sum(weight.ndim > 1 for weight in network.parameters()) for network in networks]
    assert layers == [5, 6 + 2, 7]  # A ResNet's depth leaves out its two shortcuts.
    assert members[1] == cifar("resnet6").backbone
    assert networks[2].embed({"x": torch.randn(2, 3, 32, 32)}).values.shape == (2, 16, 16, 16)


def test_mixed_members_equal_the_backbones_of_their_names():
    members = cifar("mixed").backbone.members
    assert members == tuple(cifar(member.name).backbone for member in members)


def test_mixed_refuses_a_member_for_text():
    with pytest.raises(ValueError, match="tfm, which does not work on images"):
        Mixed(name="mixed", members=[Transformer.model_construct(name="tfm")])


def test_pretrained_efficientnet_computes_torchvisions_features_under_a_new_classifier(tmp_path):
    original = torchvision.models.efficientnet_b0()
    x = torch.randn(4, 3, 32, 32)
    for module in original.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        original(x)  # With their initial statistics, the features would vanish.
    (tmp_path / "pretrained").mkdir()
    torch.save(original.state_dict(), tmp_path / "pretrained" / "efficientnet_b0_rwightman-7f5810bc.pth")
    backbone, resources = cifar("efficientnet_b0").backbone, Resources(tmp_path)

    network = setup(backbone, resources).member(0).network.eval()
    with torch.no_grad():
        expected = original.eval().features(x).mean((2, 3))
        assert expected.std() > 0.01
        torch.testing.assert_close(network.encode(network.embed({"x": x})).values, expected)
    assert all(parameter.requires_grad for parameter in network.parameters())
    assert [(each.name, each.parameters) for each in backbone.pretrained(resources)] == [("efficientnet_b0", 0)]


def test_missing_efficientnet_weights_stop_the_run_unless_none_were_asked_for(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    offline = Source("pretrained", [["b0.pth"]], "torchvision")
    monkeypatch.setitem(imagenet.NETWORKS, "efficientnet_b0", ("efficientnet_b0", offline))
    backbone = cifar("efficientnet_b0").backbone
    with pytest.raises(MissingData, match=r"b0\.pth"):
        backbone.pretrained(Resources(tmp_path))
    assert backbone.replace(imagenet_weights=False).pretrained(Resources(tmp_path)) == []
    assert backbone.pretrained(Resources(tmp_path, stand_in=True)) == []


def test_efficientnet_resizes_when_asked():
    network = cifar("efficientnet_b0").backbone.replace(image_size=48).build(shape(10), 10)
    assert network.embed({"x": torch.randn(2, 3, 32, 32)}).values.shape == (2, 32, 24, 24)
