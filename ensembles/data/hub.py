"""A data set on the Hugging Face hub, as Parquet files."""

import re
from pathlib import Path

from ensembles.store.downloads import from_hub_dataset
from ensembles.store.resources import Resources, Source

SPLITS = {"train": "train.parquet", "validation": "valid.parquet", "test": "test.parquet"}
FILE_SUFFIXES = {".csv", ".tsv", ".txt", ".gz", ".parquet", ".pq", ".xlsx", ".xls", ".conll", ".json", ".jsonl", ".zip"}


def is_hub_id(path: str) -> bool:
    """`owner/name`, unless it looks like a local path: a mistyped one should not be sent to the hub."""
    local = Path(path)
    shaped = re.fullmatch(r"[A-Za-z0-9][\w.-]*/[A-Za-z0-9][\w.-]*", path, re.ASCII)
    return bool(shaped) and not local.parent.exists() and local.suffix.lower() not in FILE_SUFFIXES


def hub_files(repository: str, resources: Resources) -> dict[str, Path]:
    train, valid, test = SPLITS.values()
    source = Source(
        f"hub--{repository.replace('/', '--')}",
        layouts=[[train]],
        origin=f"https://huggingface.co/datasets/{repository}; for a local path, check its spelling",
        download=from_hub_dataset(repository, SPLITS),
    )
    folder = resources.find(source)[0].parent
    return {path.stem: path for name in (train, valid, test) if (path := folder / name).exists()}
