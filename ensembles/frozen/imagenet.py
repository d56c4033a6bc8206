"""Pretrained ImageNet networks. Their 1,000 outputs for a data set are computed once and cached."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ensembles.core.console import progress
from ensembles.core.digest import digest, stamp
from ensembles.core.errors import reading
from ensembles.core.examples import Raw
from ensembles.core.numerics import full_float32
from ensembles.core.seeding import seeded
from ensembles.frozen import Pretrained
from ensembles.store.downloads import from_hub_model, from_url
from ensembles.store.resources import Resources, Source

OUTPUTS = 1000
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
PIXELS_PER_BATCH = 32 * 224 * 224


def _torchvision(file: str, hub_copy: str | None = None) -> Source:
    """`hub_copy` is a Hugging Face repository with the same weights under the same keys."""
    url = f"https://download.pytorch.org/models/{file}"
    stem = Path(file).stem
    checksum_start = stem.rpartition("-")[2]  # torchvision ends a file's name with the start of its SHA-256.
    download = from_url(url, file, f"sha256:{checksum_start}")
    if hub_copy:
        download = from_hub_model(hub_copy, "model.safetensors", f"{stem}.safetensors")
    layouts = [[file], [f"{stem}.safetensors"]]
    return Source("pretrained", layouts, origin=url, download=download, verified=not hub_copy)


NETWORKS = {
    "resnet18": ("resnet18", _torchvision("resnet18-f37072fd.pth", hub_copy="timm/resnet18.tv_in1k")),
    "vgg19": ("vgg19", _torchvision("vgg19-dcbb9e9d.pth")),
    "efficientnet_b0": ("efficientnet_b0", _torchvision("efficientnet_b0_rwightman-7f5810bc.pth")),
    "resnet18_a1": (
        "resnet18",
        Source(
            "pretrained",
            layouts=[["resnet18_a1.safetensors"]],
            origin="model.safetensors at https://huggingface.co/timm/resnet18.a1_in1k",
            download=from_hub_model("timm/resnet18.a1_in1k", "model.safetensors", "resnet18_a1.safetensors"),
        ),
    ),
}
"""Each encoder's architecture in torchvision, and its weights."""


@dataclass(frozen=True)
class ImageNetNetwork:
    module: nn.Module
    reference: Pretrained

    def outputs(self, raw: Raw, side: int, resources: Resources) -> Tensor:
        """[N, 1000] for the un-augmented images, resized to `side` pixels."""

        def compute() -> dict[str, np.ndarray]:
            return {"outputs": self._compute(raw.values, side, resources.device)}

        key = digest(self.reference.checksum, side, raw.fingerprint)
        arrays = resources.arrays("imagenet", key, compute)
        return torch.from_numpy(arrays["outputs"]).to(resources.device)

    @torch.no_grad()
    def _compute(self, images: np.ndarray, side: int, device: torch.device) -> np.ndarray:
        mean = torch.tensor(MEAN, device=device).view(3, 1, 1)
        std = torch.tensor(STD, device=device).view(3, 1, 1)
        batch_size = max(PIXELS_PER_BATCH // side**2, 1)
        outputs = []
        self.module.to(device)
        with full_float32(device), progress(f"Encoding images with {self.reference.name}, once", len(images)) as bar:
            for start in range(0, len(images), batch_size):
                pixels = torch.tensor(images[start : start + batch_size], device=device)  # [B, H, W, 3]
                batch = pixels.permute(0, 3, 1, 2) / 255  # [B, 3, H, W]
                batch = F.interpolate(batch, (side, side), mode="bilinear")
                logits = self.module((batch - mean) / std)
                outputs.append(logits.cpu().numpy())
                bar.advance(len(batch))
        self.module.cpu()
        return np.concatenate(outputs)


def load_imagenet(name: str, resources: Resources) -> ImageNetNetwork:
    if resources.stand_in:
        with seeded("imagenet"):
            pooled_values = 3 * 2 * 2  # Three channels of 2x2 pixels.
            module = nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(pooled_values, OUTPUTS))
            return _frozen_network("random", module)
    _, source = NETWORKS[name]
    # torchvision may have downloaded the file already. One under `data_dir` still comes first.
    torchvision_file = source.layouts[0][0]
    path = Path(torch.hub.get_dir()) / "checkpoints" / torchvision_file
    if source.match(resources.data_dir) or not path.exists():
        (path,) = resources.find(source)
    return _load(name, path, stamp(path))


@lru_cache(maxsize=2)
def _load(name: str, path: Path, version: str) -> ImageNetNetwork:
    """`version` is there for the cache alone, so that a file that has changed is read again."""
    import torchvision

    architecture, _ = NETWORKS[name]
    with torch.device("meta"):  # No random weights are drawn, since the file's take their place.
        module = torchvision.models.get_model(architecture)
    with reading(path):
        if path.suffix == ".safetensors":
            weights = safetensors.torch.load_file(path)
        else:
            weights = torch.load(path, map_location="cpu", weights_only=True)
        module.load_state_dict(weights, assign=True)
    return _frozen_network(name, module.float())


def _frozen_network(name: str, module: nn.Module) -> ImageNetNetwork:
    weights = [tensor.numpy() for tensor in module.state_dict().values() if tensor.is_floating_point()]
    parameters = sum(parameter.numel() for parameter in module.parameters())
    reference = Pretrained(name, digest(*weights), parameters)
    return ImageNetNetwork(module.eval().requires_grad_(False), reference)
