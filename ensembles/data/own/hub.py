"""A data set on the Hugging Face hub, as Parquet files."""

import re
from pathlib import Path
from urllib.parse import quote

from ensembles.store.downloads import from_hub_dataset
from ensembles.store.resources import Resources, Source

TRAIN = "train.parquet"
VALID = "valid.parquet"
TEST = "test.parquet"
FILES = (TRAIN, VALID, TEST)
SPLITS = {"train": TRAIN, "validation_matched": VALID, "validation": VALID, "test": TEST}
"""The file of each of the hub's splits. MNLI's usual validation split has a name of its own."""
FILE_SUFFIXES = {".csv", ".tsv", ".txt", ".gz", ".parquet", ".pq", ".xlsx", ".xls", ".conll", ".json", ".jsonl", ".zip"}


def is_hub_id(path: str) -> bool:
    """`owner/name`, unless it looks like a local path: a mistyped one should not be sent to the hub."""
    local = Path(path)
    shaped = re.fullmatch(r"[A-Za-z0-9][\w.-]*/[A-Za-z0-9][\w.-]*", path, re.ASCII)
    return bool(shaped) and not local.parent.exists() and local.suffix.lower() not in FILE_SUFFIXES


def hub_files(repository: str, config: str | None, resources: Resources) -> dict[str, Path]:
    """The files of one of a data set's configurations, or of its default one."""
    name = f"hub--{repository.replace('/', '--')}"
    if config is not None:
        name += f"--{quote(config, safe='')}"  # It may hold a slash, or a character that patterns use.
    source = Source(
        name,
        layouts=[[TRAIN]],
        origin=f"https://huggingface.co/datasets/{repository}; for a local path, check its spelling",
        download=from_hub_dataset(repository, SPLITS, config),
    )
    folder = resources.find(source)[0].parent
    paths = [folder / file for file in FILES]
    return {path.stem: path for path in paths if path.exists()}
