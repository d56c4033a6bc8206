"""A folder of predictions: DIR/METHOD/SEED.csv, or DIR/DATA_SET/METHOD/SEED.csv for several data sets."""

import re
from pathlib import Path

from ensembles.core.console import warn
from ensembles.core.errors import UserError, reading
from ensembles.experiments.outside.sources import Methods, OurRun, Seeds, Source, source_at
from ensembles.store.owned import BOOKS
from ensembles.store.run_files import RECORD_FILE

ENDINGS = (".csv", ".npz", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx", ".jsonl")
SEED_NAME = re.compile(r"(?:seed[-_= ]?)?(?P<seed>\d+)", re.IGNORECASE)
"""A file's name without its ending, such as 3, seed3 or Seed_3."""
HIDDEN_PREFIXES = (".", "~$", "__")
"""As in .DS_Store, Excel's lock file ~$0.xlsx, and __MACOSX."""
LAYOUT = "Put each model's predictions in DIR/METHOD/SEED.csv or .npz, or in DIR/DATA_SET/METHOD/SEED.csv or .npz."


def in_folder(folder: Path) -> dict[str, Methods]:
    """Each data set's predictions, by the name of its folder."""
    if not folder.is_dir():
        raise UserError(f"{folder} is no folder. {LAYOUT}")
    if any(_is_run(entry) for entry in _entries(folder)):
        raise UserError(f"{folder} holds runs, which `ensembles report runs_dir={folder}` ranks. {LAYOUT}")
    holders = [inner for inner in _folders(folder) if _holds_predictions(inner)]
    datasets = [inner for inner in _folders(folder) if _holds_methods(inner)]
    methods = [inner for inner in holders if inner not in datasets]
    if methods and datasets:
        raise UserError(f"{methods[0]} holds one method's predictions, but {datasets[0]} a data set's. {LAYOUT}")
    if methods:
        return {folder.resolve().name: _methods(folder)}
    if not datasets:
        raise UserError(f"{folder} has no folders with predictions. {LAYOUT}")
    _warn_of_unused(folder, datasets)
    return {dataset.name: _methods(dataset) for dataset in datasets}


def _methods(dataset: Path) -> Methods:
    methods = [folder for folder in _folders(dataset) if _holds_predictions(folder)]
    _warn_of_unused(dataset, methods)
    return {folder.name: _seeds(folder) for folder in methods}


def _warn_of_unused(folder: Path, used: list[Path]) -> None:
    for entry in _entries(folder):
        if entry not in used and (entry.is_dir() or entry.is_symlink()):
            warn(f"Leaving out {entry}, which has no files such as 0.csv or 0.npz.")


def _seeds(method: Path) -> Seeds:
    seeds: Seeds = {}
    for path in _entries(method):
        if not _is_one_model(path):
            continue
        source = source_at(path)
        seed = _seed_of(path, source)
        if seed in seeds:
            raise UserError(f"{seeds[seed].place} and {source.place} are both seed {seed}. Keep one.")
        seeds[seed] = source
    return dict(sorted(seeds.items()))


def _seed_of(path: Path, source: Source) -> int:
    named = SEED_NAME.fullmatch(_stem(path))
    if named:
        return int(named["seed"])
    if isinstance(source, OurRun):
        return source.record["config"]["seed"]
    last_ending = path.suffixes[-1] if path.suffixes else ""
    raise UserError(f"{path} is not named for a seed. Call it 0{last_ending} or the like, or move it away.")


def _stem(path: Path) -> str:
    """The name without its ending, if that is one of `ENDINGS`."""
    for ending in ENDINGS:
        if path.name.lower().endswith(ending):
            return path.name[: -len(ending)]
    return path.name


def _entries(folder: Path) -> list[Path]:
    """What a folder holds, without what systems and programs hide there, and without our own reports."""
    with reading(folder, "Check that it may be read."):
        entries = sorted(folder.iterdir())
    visible = [entry for entry in entries if not entry.name.startswith(HIDDEN_PREFIXES)]
    return [entry for entry in visible if _is_run(entry) or not _is_report(entry)]


def _is_report(path: Path) -> bool:
    return (path / BOOKS).is_dir()


def _folders(folder: Path) -> list[Path]:
    return [entry for entry in _entries(folder) if entry.is_dir() and not _is_run(entry)]


def _holds_predictions(folder: Path) -> bool:
    return any(_is_one_model(entry) for entry in _entries(folder))


def _holds_methods(folder: Path) -> bool:
    return any(_holds_predictions(inner) for inner in _folders(folder))


def _is_one_model(path: Path) -> bool:
    """Whether it is a run's folder or a file of predictions. A broken link counts, so that it gets reported."""
    if path.is_dir():
        return _is_run(path)
    has_known_ending = _stem(path) != path.name
    return has_known_ending or not path.exists()


def _is_run(path: Path) -> bool:
    """Whether it is a run's folder, finished or not."""
    return (path / RECORD_FILE).is_file() or (path / "partial").is_dir()
