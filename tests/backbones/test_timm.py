"""backbone=timm. Most tests use timm's tiny test models, with weights that are made here."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch
from torch.nn import functional as F

from ensembles.backbones.timm_model import Timm
from ensembles.core.errors import MissingData, UserError
from ensembles.core.examples import Shape
from ensembles.methods.base import Setup
from ensembles.serving.trained import TrainedRun
from ensembles.store.resources import Resources
from ensembles.tasks.classification import Classification
from tests.support import run

timm = pytest.importorskip("timm")

SMALL = "test_resnet.r160_in1k"
GREY = Shape(kind="image", classes=("a", "b"), size=(1, 8, 8))
DIGITS = "dataset=digits dataset.limit=16 backbone=timm train.epochs=1"


def backbone(model=SMALL, pretrained=True, **more):
    return Timm(name="timm", model=model, pretrained=pretrained, **more)


def publish(folder, seed=0):
    """Put random weights where the pretrained ones are looked for, and return their model."""
    torch.manual_seed(seed)
    model = timm.create_model(SMALL)
    (folder / "pretrained").mkdir(exist_ok=True)
    safetensors.torch.save_file(model.state_dict(), folder / "pretrained" / f"{SMALL}.safetensors")
    return model.eval()


def members(settings, resources, count=1, shape=GREY):
    setup = Setup(settings, shape, Classification(), 0, resources)
    return [setup.member(k).network.eval() for k in range(count)]


@pytest.mark.parametrize("channels", [1, 3])
@torch.no_grad()
def test_the_pretrained_model_sees_its_own_size_and_normalisation(channels, tmp_path):
    theirs, given = publish(tmp_path), SimpleNamespace(mean=(0.2, 0.3, 0.4)[:channels], std=(0.1, 0.2, 0.3)[:channels])
    resources = Resources(tmp_path, download=False)
    first, second = members(backbone().after(given), resources, 2, GREY.replace(size=(channels, 8, 8)))
    own, pixels = timm.data.resolve_model_data_config(theirs), torch.rand(2, channels, 8, 8)

    def normalised(x, mean, std):
        return (x - torch.tensor(mean).view(-1, 1, 1)) / torch.tensor(std).view(-1, 1, 1)

    resized = F.interpolate(pixels.expand(-1, 3, -1, -1), own["input_size"][1:], mode=own["interpolation"])
    features = theirs.forward_head(theirs.forward_features(normalised(resized, own["mean"], own["std"])), True)
    for network in (first, second):
        found = network({"x": normalised(pixels, given.mean, given.std)})
        torch.testing.assert_close(found, network.module.fc(features), atol=1e-4, rtol=1e-4)
    assert not torch.equal(first.module.fc.weight, second.module.fc.weight)


@pytest.mark.parametrize(
    ("model", "more", "side"),
    [
        ("test_resnet", {}, 32),
        ("test_vit", {}, 160),
        ("test_vit", {"image_size": 48}, 48),
        pytest.param("inception_v3", {}, 299, marks=pytest.mark.slow),
    ],
)
def test_from_scratch_a_model_takes_the_datas_size_if_it_can(model, more, side):
    (network,) = members(backbone(model, pretrained=False, **more), None)
    assert network.front(torch.zeros(1, 1, 8, 8)).shape == (1, 3, side, side)


def test_weights_enter_the_identity_and_a_stored_run_does_without_them(train, tmp_path):
    overrides = (DIGITS, f"backbone.model={SMALL} backbone.image_size=32 method=single data_dir={tmp_path}")
    publish(tmp_path)
    job = train(*overrides)
    assert [weights["name"] for weights in job.folder.record()["pretrained"]] == [SMALL]
    assert job.folder.record()["config"]["backbone"]["pretrained"] is True
    publish(tmp_path, seed=1)
    assert run(*overrides).id != job.id

    (tmp_path / "pretrained" / f"{SMALL}.safetensors").unlink()
    data = job.config.dataset.prepare(job.corpus, 0, torch.device("cpu"))
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(Resources, "find")
        found = TrainedRun.load(job.folder.path).model.predict(data.raw.take(data.splits["test"].rows).values)
    np.testing.assert_allclose(found["probs"], job.folder.predictions()["probs"], atol=1e-5)


def test_absent_or_damaged_weights_are_explained(tmp_path):
    resources = Resources(tmp_path, cache_dir=tmp_path, download=False)
    with pytest.raises(MissingData, match=f"huggingface.co/timm/{SMALL}"):
        backbone().pretrained(resources)
    publish(tmp_path)
    (tmp_path / "pretrained" / f"{SMALL}.safetensors").write_bytes(b"cut")
    with pytest.raises(UserError, match="Cannot read"):
        backbone().pretrained(resources)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": None}, "needs a model"),
        ({"model": "resnet_18"}, "Did you mean resnet18"),
        ({"model": "resnet18.best"}, "no weights best for resnet18. Choose from: resnet18.a1_in1k"),
        ({"model": "local-dir:weights"}, "not one of timm's models"),
        ({"model": "hf-hub:someone/resnet18"}, "not one of timm's models"),
        ({"model": "resnet200"}, "no pretrained weights for resnet200. Choose backbone.pretrained=false"),
        ({"model": "test_convnext", "pretrained": False, "image_size": 4}, "at 4x4 pixels, fails .*\n.*image_size=160"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(UserError, match=message):
        backbone(**settings).build(GREY, 2)


def test_a_missing_extra_gives_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(UserError, match=r'pip install "\.\[timm\]" in a clone.*"ensembles\[timm\]"'):
        backbone()


@pytest.mark.slow
def test_a_run_is_exported_with_its_resizing(train, tmp_path):
    pytest.importorskip("onnxscript")
    job = train(DIGITS, f"backbone.model={SMALL} backbone.pretrained=false method=sane K=2")
    assert TrainedRun.load(job.folder.path).export(tmp_path / "m.onnx") < 1e-4


@pytest.mark.slow
def test_the_real_resnet18_is_torchvisions_network_under_a_new_classifier(tmp_path):
    import torchvision

    settings, resources = backbone("timm/resnet18.tv_in1k", image_size=64), Resources(tmp_path, cache_dir=tmp_path)
    try:
        (network,) = members(settings, resources, shape=GREY.replace(size=(3, 64, 64)))
    except MissingData:
        pytest.skip("needs timm/resnet18.tv_in1k from the Hugging Face hub")
    theirs, pixels = torchvision.models.resnet18().eval(), torch.rand(2, 3, 64, 64)
    theirs.load_state_dict(safetensors.torch.load_file(next(tmp_path.rglob("resnet18.tv_in1k.safetensors"))))
    theirs.fc, usual = network.module.fc, torchvision.models.ResNet18_Weights.IMAGENET1K_V1.transforms()
    expected = theirs(torchvision.transforms.functional.normalize(pixels, usual.mean, usual.std))
    torch.testing.assert_close(network({"x": pixels}), expected, atol=1e-4, rtol=1e-4)
