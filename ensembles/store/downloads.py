"""Ways to fill a folder from the network. Each gives up within seconds when there is none."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ensembles.core.console import Progress, progress, say
from ensembles.core.errors import UserError

CONNECT_SECONDS = 5
READ_SECONDS = 60


def from_url(url: str, name: str, checksum: str) -> Callable[[Path], None]:
    """Download `url` as `name`. `checksum` is "sha256:..." or "md5:...", whole or its first digits."""

    def fill(folder: Path) -> None:
        import pooch

        say(f"Downloading {url}")
        with progress(name, 0) as bar:
            downloader = pooch.HTTPDownloader(
                progressbar=_PoochBar(bar), chunk_size=1 << 20, timeout=(CONNECT_SECONDS, READ_SECONDS)
            )
            downloader(url, str(folder / name), None)
        algorithm, _, expected = checksum.partition(":")
        if not pooch.file_hash(str(folder / name), algorithm).startswith(expected):
            raise UserError("the download's checksum is wrong")

    return fill


def from_hub_dataset(repository: str, files: Mapping[str, str]) -> Callable[[Path], None]:
    """Save a Hugging Face data set's splits as Parquet files. `files` maps a split to its file name."""

    def fill(folder: Path) -> None:
        import huggingface_hub

        say(f"Downloading {repository} from the Hugging Face hub")
        # `datasets` retries for minutes when the hub cannot be reached, so ask once before starting it.
        huggingface_hub.dataset_info(repository, timeout=CONNECT_SECONDS)
        import datasets

        loaded = datasets.load_dataset(repository, cache_dir=str(folder.parent / "hub"))
        for split, name in files.items():
            if split in loaded:
                loaded[split].to_parquet(folder / name)

    return fill


def from_hub_model(repository: str, file: str, name: str) -> Callable[[Path], None]:
    """Save one file of a Hugging Face model as `name`."""

    def fill(folder: Path) -> None:
        import huggingface_hub

        path = huggingface_hub.try_to_load_from_cache(repository, file)
        if not isinstance(path, str):
            say(f"Downloading {repository} from the Hugging Face hub")
            url = huggingface_hub.hf_hub_url(repository, file)
            huggingface_hub.get_hf_file_metadata(url, timeout=CONNECT_SECONDS)
            path = huggingface_hub.hf_hub_download(repository, file)
        shutil.copyfile(path, folder / name)

    return fill


class _PoochBar:
    """The part of tqdm's interface that pooch calls."""

    def __init__(self, bar: Progress) -> None:
        self.bar, self.total = bar, 0

    def update(self, amount: int) -> None:
        self.bar.total = self.total
        self.bar.advance(amount)

    def reset(self, *_: Any) -> None: ...

    close = reset
