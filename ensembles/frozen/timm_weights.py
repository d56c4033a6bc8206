"""The pretrained weights of timm's models: where their file is, and its checksum."""

from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlparse

from ensembles.core.digest import digest, stamp
from ensembles.core.errors import reading, require
from ensembles.frozen import Pretrained
from ensembles.store.downloads import from_hub_model, from_url
from ensembles.store.resources import Resources, Source

HUB_FILE = "model.safetensors"


def weights_name(published: Any) -> str:
    """A model's name with the tag of its weights, from the `PretrainedCfg` that timm has for it."""
    if published.tag:
        return f"{published.architecture}.{published.tag}"
    return published.architecture


def weights_file(published: Any, resources: Resources) -> Path:
    """The file `pretrained/NAME.TAG.safetensors` under `data_dir`, or else a download of it."""
    if published.hf_hub_id:
        remote = published.hf_hub_filename or HUB_FILE
        file = weights_name(published) + PurePosixPath(remote).suffix
        origin = f"{remote} at https://huggingface.co/{published.hf_hub_id}"
        download = from_hub_model(published.hf_hub_id, remote, file)
    else:
        remote = urlparse(published.url).path
        file = weights_name(published) + PurePosixPath(remote).suffix
        origin = published.url
        download = from_url(published.url, file, checksum="sha256:")  # timm gives no checksum.
    source = Source("pretrained", layouts=[[file]], origin=origin, download=download)
    (path,) = resources.find(source)
    return path


def reference(published: Any, resources: Resources) -> Pretrained:
    """How a run refers to these weights. All of them are trained further, so none counts as frozen."""
    path = weights_file(published, resources)
    return Pretrained(weights_name(published), _checksum(path, stamp(path)), parameters=0)


@lru_cache(maxsize=8)
def _checksum(path: Path, version: str) -> str:
    """`version` is there for the cache alone, so that a file that has changed is read again."""
    with reading(path):
        timm = require("timm", extra="timm")
        weights = timm.models.load_state_dict(str(path))
        arrays = [weights[name].float().numpy() for name in sorted(weights)]
        return digest(*arrays)
