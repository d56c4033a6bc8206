"""The ways to name a run on the command line: its folder, a pattern of folders, or its id."""

import argparse
import glob
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ensembles.core.errors import UserError

RUN_HELP = "a run's folder, a pattern of folders, or an id under runs_dir=DIR"
MOST_LISTED = 5


def add_run(parser: argparse.ArgumentParser) -> None:
    """Add the argument for `one_run`. It takes several words, since the shell may have expanded a pattern."""
    parser.add_argument("run", nargs="+", metavar="RUN", help=f"{RUN_HELP}; it must name just one run")


def one_run(words: Sequence[str], otherwise: str = "") -> Path:
    """The folder of the run that these words name, for a command that takes just one. `otherwise` is further advice."""
    named = []
    for matches in folders_of(words).values():
        named += matches
    folders = list(dict.fromkeys(named))
    if not folders:
        raise UserError("Name a run by its folder or its id. `ensembles runs` lists the runs.")
    if len(folders) > 1:
        listed = ", ".join(str(folder) for folder in folders[:MOST_LISTED])
        if len(folders) > MOST_LISTED:
            listed += ", ..."
        raise UserError(
            f"This command takes one run, and got {len(folders)}: {listed}.\n"
            f"Name one by its folder or its id. `ensembles runs` shows how they differ. {otherwise}".rstrip()
        )
    return folders[0]


def folders_of(words: Sequence[str]) -> dict[str, list[Path]]:
    """The folders that each word names. A word `runs_dir=DIR` names none, and says where ids are looked for."""
    places = [word for word in words if word.startswith("runs_dir=")]
    folders = {}
    for word in words:
        if word in places:
            continue
        paths = paths_of(word)
        if not paths:
            paths = [_by_id(word, places)]
        folders[word] = paths
    return folders


def with_test_rows(folders: Sequence[Path]) -> list[Path]:
    """These runs, except that a mean of runs without test rows of its own is replaced by its parts that have some."""
    from ensembles.core.console import say
    from ensembles.store.runs import RunFolder

    def has_test_rows(run: RunFolder) -> bool:
        return bool(run.finished()["metrics"]["test"])

    found = []
    for path in folders:
        parts = []
        with suppress(UserError):  # Whoever reads the run next will name its damage.
            run = RunFolder(path)
            if not has_test_rows(run):
                parts = [part.path for part in run.parts() if has_test_rows(part)]
        if parts:
            say(f"{path} is a mean of runs without test rows of its own, so its parts stand in for it.")
            found += parts
        else:
            found.append(path)
    return found


def paths_of(word: str) -> list[Path]:
    """What a word names as a path, or as a pattern that the shell has not expanded."""
    path = Path(word).expanduser()
    if path.exists():
        return [path]
    return sorted(Path(match) for match in glob.glob(str(path)))  # noqa: PTH207


def _by_id(word: str, places: Sequence[str]) -> Path:
    from ensembles.commands.runs import take_runs_dir
    from ensembles.experiments.inventory import named_run, stored_runs

    could_be_an_id = word.replace("-", "").replace("_", "").isalnum()
    if not could_be_an_id:
        raise UserError(f"There is no run {word}. Name runs by their folders or ids, which `ensembles runs` lists.")
    runs_dir, _ = take_runs_dir(places)
    run = named_run(stored_runs(runs_dir), word)
    return run.folder.path
