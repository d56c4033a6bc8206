"""Ways to fill a folder from the network. Each gives up within seconds when there is none."""

import shutil
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any

from ensembles.core.console import Progress, progress, say
from ensembles.core.digest import digest
from ensembles.core.errors import UserError

CONNECT_SECONDS = 5
READ_SECONDS = 60
CHUNK_BYTES = 2**20
IMAGES_PER_BATCH = 100
PAUSES = (1, 2, 5, 15, 30)
"""The seconds before each new try of a broken download. A try that gets further starts the list again."""
TRANSIENT_STATUSES = (
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.INTERNAL_SERVER_ERROR,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)


def from_url(url: str, name: str, checksum: str) -> Callable[[Path], None]:
    """Download `url` as `name`. `checksum` is "sha256:..." or "md5:...", whole or its first digits.

    What has arrived is kept beside the folder, so that a later command goes on from there.
    """

    def fill(folder: Path) -> None:
        import pooch

        algorithm, _, expected = checksum.partition(":")
        part = folder.parent / f".{digest(url, checksum)[:16]}.part"
        say(f"Downloading {url}")
        # Without a checksum it starts anew, since nothing would show that the file has changed in the meantime.
        mode = "ab" if expected else "wb"
        with part.open(mode) as file, progress(name, total=0, done=file.tell()) as bar:
            _Transfer(url, file, bar).complete()
        if not pooch.file_hash(str(part), algorithm).startswith(expected):
            part.unlink()
            raise UserError("the download's checksum is wrong")
        part.replace(folder / name)

    return fill


def from_hub_dataset(repository: str, files: Mapping[str, str], config: str | None = None) -> Callable[[Path], None]:
    """Save a Hugging Face data set's splits as Parquet files. `files` maps a split to its file name."""

    def fill(folder: Path) -> None:
        import huggingface_hub

        say(f"Downloading {repository} from the Hugging Face hub")
        # `datasets` retries for minutes when the hub cannot be reached, so ask once before starting it.
        huggingface_hub.dataset_info(repository, timeout=CONNECT_SECONDS)
        import datasets

        loaded = datasets.load_dataset(repository, name=config, cache_dir=str(folder.parent / "hub"))
        for split, name in files.items():
            if split in loaded:
                _with_files_inside(loaded[split]).to_parquet(folder / name)

    return fill


def _with_files_inside(split: Any) -> Any:
    """Where the hub keeps images as loose files, a split holds only their paths in a cache. This gives it the bytes."""
    from datasets import Image
    from datasets.table import embed_table_storage

    if not any(isinstance(feature, Image) for feature in split.features.values()):
        return split
    return split.with_format("arrow").map(embed_table_storage, batched=True, batch_size=IMAGES_PER_BATCH)


def from_hub_model(repository: str, file: str, name: str) -> Callable[[Path], None]:
    """Save one file of a Hugging Face model as `name`."""

    def fill(folder: Path) -> None:
        import huggingface_hub

        path = huggingface_hub.try_to_load_from_cache(repository, file)
        if not isinstance(path, str):
            say(f"Downloading {repository} from the Hugging Face hub")
            url = huggingface_hub.hf_hub_url(repository, file)
            huggingface_hub.get_hf_file_metadata(url, timeout=CONNECT_SECONDS)  # Without a network, this fails soon.
            path = huggingface_hub.hf_hub_download(repository, file)
        shutil.copyfile(path, folder / name)

    return fill


class _Transfer:
    """Appends the rest of a URL's content to a file. pooch's own retries would start from the first byte each time."""

    def __init__(self, url: str, file: IO[bytes], bar: Progress) -> None:
        self.url = url
        self.file = file
        self.bar = bar
        self.status: int | None = None
        """The server's last answer. Until there is one, there may be no network, and nothing is tried again."""

    def complete(self) -> None:
        failures = 0
        furthest = self.file.tell()
        while True:
            try:
                self._request()
                return
            except OSError as error:
                if self.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # The file is whole already.
                    return
                if self.file.tell() > furthest:  # Only failures without progress count.
                    furthest = self.file.tell()
                    failures = 0
                if not self._is_transient(error) or failures == len(PAUSES):
                    raise
            pause = PAUSES[failures]
            say(f"The download broke off at {self.file.tell() / 1e6:,.0f} MB; trying again in {pause} s.")
            time.sleep(pause)
            failures += 1

    def _is_transient(self, error: OSError) -> bool:
        """Whether this error may be over by the next try."""
        import requests

        if isinstance(error, requests.HTTPError):
            return self.status in TRANSIENT_STATUSES
        return isinstance(error, requests.RequestException) and self.status is not None

    def _request(self) -> None:
        import pooch

        headers = {"Accept-Encoding": "identity"}  # A range would count the compressed bytes.
        if self.file.tell() > 0:
            headers["Range"] = f"bytes={self.file.tell()}-"
        download = pooch.HTTPDownloader(
            progressbar=self,
            chunk_size=CHUNK_BYTES,
            timeout=(CONNECT_SECONDS, READ_SECONDS),
            headers=headers,
            hooks={"response": self._answered},
        )
        download(self.url, self.file, pooch=None)

    def _answered(self, response: Any, **_: Any) -> None:
        self.status = response.status_code
        if self.status == HTTPStatus.OK:  # The server sends the whole file, whatever was asked for.
            self.file.seek(0)
            self.file.truncate()
        length = response.headers.get("Content-Length")
        if length:
            self.bar.total = self.file.tell() + int(length)
        else:
            self.bar.total = 0

    def update(self, *_: Any) -> None:
        """This, `reset` and `close` are the part of tqdm's interface that pooch calls."""
        self.bar.advance(self.file.tell() - self.bar.done)

    reset = update
    close = update
