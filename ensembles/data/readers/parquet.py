"""Parquet files. Those from the Hugging Face hub store labels as numbers, and their names in the metadata."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet

from ensembles.core.errors import reading


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def parquet_columns(path: Path) -> list[str]:
    with reading(path):
        names = pyarrow.parquet.read_schema(path).names
    return [name for name in names if not name.startswith("__index_level_")]  # pandas stores its index so.


def parquet_frames(path: Path, columns: Sequence[str], rows: int) -> Iterator[pd.DataFrame]:
    """Read the file in blocks of rows, indexed from 1, with label numbers replaced by their names."""
    with reading(path), pyarrow.parquet.ParquetFile(path) as file:
        metadata = file.schema_arrow.metadata or {}
        about = json.loads(metadata.get(b"huggingface", "{}"))
        features = about.get("info", {}).get("features", {})
        start = 1
        for batch in file.iter_batches(rows, columns=list(columns)):
            frame = batch.to_pandas(ignore_metadata=True)
            frame.index = pd.RangeIndex(start, start + len(frame), name="row")
            start += len(frame)
            for column in columns:
                names = _label_names(features.get(column))
                if names:
                    frame[column] = [_named(value, names) for value in batch[column].to_pylist()]
            yield frame


def _label_names(feature: Any) -> list[str] | None:
    """The names in the hub's description of a column. That of a list of labels holds that of one label."""
    if isinstance(feature, list):
        return _label_names(feature[0])
    if isinstance(feature, dict):
        return feature.get("names") or _label_names(feature.get("feature"))
    return None


def _named(value: Any, names: list[str]) -> Any:
    """The name of a label number, or the names of a list of them. The hub's -1 for a hidden label gives ""."""
    if isinstance(value, list):
        return [_named(label, names) for label in value]
    if value is None or value < 0:
        return ""
    return names[value]
