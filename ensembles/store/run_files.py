"""Which of the files in a run's folder are the run's. Users put their own there too, such as predictions."""

import re
from contextlib import suppress
from pathlib import Path

from ensembles.core.errors import UserError
from ensembles.store.runs import DESCRIPTION_FILE, PREDICTIONS_FILE, RunFolder

RECORD_FILE = "record.json"
USUAL_FILES = (DESCRIPTION_FILE, PREDICTIONS_FILE, "history.jsonl", RECORD_FILE)
_BLEND_PREFIX = r"(part\d+\.)*"  # "part0." for one of a blend's parts, and nothing otherwise.
_WEIGHTS = re.compile(rf"{_BLEND_PREFIX}(model\.safetensors|lightgbm\.txt|xgboost\.json|blend\.json)")
"""The names of our methods' weights. They serve where the record, which lists them, is old, damaged or missing."""


def run_files(folder: Path) -> list[str]:
    """The names of the run's own files in this folder. The record comes last, since it must be written last."""
    if not folder.is_dir():
        return []
    present = sorted(path.name for path in folder.iterdir() if path.is_file())
    listed: set[str] = set()
    with suppress(UserError, TypeError):  # The record may be missing or damaged.
        record = RunFolder(folder).finished()
        listed = set(record.get("checksums", ()))
    unusual = [name for name in present if name not in USUAL_FILES]
    weights = [name for name in unusual if name in listed or _WEIGHTS.fullmatch(name)]
    usual = [name for name in USUAL_FILES if name in present]
    return _files_of_parts(folder) + weights + usual


def _files_of_parts(folder: Path) -> list[str]:
    """A mean of runs holds each of them in a subfolder."""
    try:
        parts = RunFolder(folder).parts()
    except UserError:
        return []
    names = []
    for part in parts:
        names += [f"{part.path.name}/{name}" for name in run_files(part.path)]
    return names
