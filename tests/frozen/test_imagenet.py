from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
import torchvision
from torchvision.transforms import functional as transforms

from ensembles.core.errors import UserError
from ensembles.core.examples import Raw
from ensembles.frozen.imagenet import NETWORKS, load_imagenet
from ensembles.store.resources import Resources

FILE = "resnet18-f37072fd.pth"
IMAGES = np.random.default_rng(0).integers(256, size=(3, 16, 16, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def original():
    torch.manual_seed(0)
    return torchvision.models.resnet18().eval()


@pytest.fixture
def resources(tmp_path):
    (tmp_path / "pretrained").mkdir()
    return Resources(tmp_path, cache_dir=tmp_path / "cache")


def path(resources, name=FILE):
    return resources.data_dir / "pretrained" / name


@pytest.mark.parametrize(
    ("name", "weights"),
    [("resnet18", "ResNet18"), ("vgg19", "VGG19"), ("efficientnet_b0", "EfficientNet_B0")],
)
def test_the_weights_are_those_that_torchvision_names(name, weights):
    assert NETWORKS[name][1].origin == torchvision.models.get_weight(f"{weights}_Weights.IMAGENET1K_V1").url


def test_outputs_equal_torchvisions_on_resized_and_normalised_images(original, resources):
    # The published file is older than BatchNorm's step counter.
    old = {name: tensor for name, tensor in original.state_dict().items() if "num_batches" not in name}
    torch.save(old, path(resources))
    network = load_imagenet("resnet18", resources)
    preset = torchvision.models.ResNet18_Weights.IMAGENET1K_V1.transforms()
    resized = transforms.resize(torch.stack([transforms.to_tensor(image) for image in IMAGES]), [32, 32])
    with torch.no_grad():
        expected = original(transforms.normalize(resized, preset.mean, preset.std))
    torch.testing.assert_close(network.outputs(Raw(IMAGES), 32, resources), expected, atol=1e-4, rtol=1e-4)
    assert network.reference.parameters == 11_689_512
    assert not any(parameter.requires_grad for parameter in network.module.parameters())


def test_the_checksum_follows_the_values_and_not_the_format_or_place(original, resources, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    (tmp_path / "torch/hub/checkpoints").mkdir(parents=True)
    torch.save(original.state_dict(), tmp_path / "torch/hub/checkpoints" / FILE)
    checksum = load_imagenet("resnet18", resources).reference.checksum

    own = path(resources, "resnet18-f37072fd.safetensors")
    safetensors.torch.save_file(original.state_dict(), own)
    assert load_imagenet("resnet18", resources).reference.checksum == checksum
    own.unlink()
    safetensors.torch.save_file(original.state_dict() | {"fc.bias": torch.ones(1000)}, own)
    assert load_imagenet("resnet18", resources).reference.checksum != checksum


def test_vgg19_loads_from_a_file_in_torchvisions_older_format(resources):
    with torch.device("meta"):
        layout = torchvision.models.vgg19().state_dict()
    weights = {name: torch.tensor(0.5).expand(tensor.shape) for name, tensor in layout.items()}  # a small file
    torch.save(weights, path(resources, "vgg19-dcbb9e9d.pth"), _use_new_zipfile_serialization=False)
    network = load_imagenet("vgg19", resources)
    assert network.reference.parameters == 143_667_240
    assert network.module.classifier[-1].bias.tolist() == [0.5] * 1000


def test_outputs_are_computed_once_for_the_same_images_and_size(resources):
    network, seen = load_imagenet("vgg19", replace(resources, stand_in=True)), []
    network.module.register_forward_hook(lambda module, inputs, output: seen.append(len(output)))
    first = network.outputs(Raw(IMAGES), 32, resources)
    assert torch.equal(network.outputs(Raw(IMAGES.copy()), 32, resources), first)
    assert seen == [3]
    network.outputs(Raw(IMAGES), 40, resources)
    network.outputs(Raw(IMAGES[:2]), 32, resources)
    assert seen == [3, 3, 2]


def test_a_grey_image_is_encoded_as_its_rgb_copy(resources):
    network, grey = load_imagenet("vgg19", replace(resources, stand_in=True)), IMAGES[..., :1]
    outputs = [network.outputs(Raw(images), 32, resources) for images in (grey, grey.repeat(3, axis=3))]
    torch.testing.assert_close(*outputs)


@pytest.mark.parametrize("damage", ["truncated", "other network"])
def test_a_wrong_file_is_named(resources, damage):
    torch.save({"weight": torch.zeros(1000)}, path(resources))
    if damage == "truncated":
        path(resources).write_bytes(path(resources).read_bytes()[:500])
    with pytest.raises(UserError, match=f"Cannot read .*{FILE}"):
        load_imagenet("resnet18", resources)
