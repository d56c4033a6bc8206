"""`ensembles data`: the files that the tables need."""

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from ensembles.config.check import parse_config
from ensembles.config.compose import compose
from ensembles.core.errors import MissingData, UserError
from ensembles.data.base import Dataset
from ensembles.experiments.tables.cells import cells
from ensembles.experiments.tables.loading import load_budget, load_table, table_names
from ensembles.experiments.tables.survey import fewest_bytes, is_too_small
from ensembles.frozen.glove import load_glove
from ensembles.report.grid import Grid
from ensembles.report.tables.lists import unique
from ensembles.run import RunConfig
from ensembles.store.resources import Resources
from ensembles.training.devices import resolve_device

Finder = Callable[[Resources], bool]
"""It raises an error if something is not there, and otherwise says whether the local copy is a subset."""
GLOVE_WORDS = 400_000
"""A copy of GloVe with fewer words is a subset."""


def command(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "ensembles data", description="Show which data sets and pretrained weights are present, and download the rest."
    )
    parser.add_argument("datasets", nargs="*", metavar="DATASET", help="default: all of the papers'")
    parser.add_argument("--budget", choices=("paper", "cpu"), help="whose weights; default: paper with a GPU, else cpu")
    parser.add_argument("--data-dir", type=Path, metavar="DIR", help="default: $ENSEMBLES_DATA or ./data")
    parser.add_argument("--check", action="store_true", help="download nothing")
    options = parser.parse_args(arguments)
    budget = options.budget
    if not budget:
        budget = "paper" if resolve_device("auto").type == "cuda" else "cpu"
    folder = options.data_dir
    if folder is None:
        defaults = compose([])
        folder = Path(defaults["data_dir"])
    folder = folder.expanduser()
    needs = dict(_needs(budget, options.datasets))

    title = f"In {folder} and the cache, for budget={budget}"
    problems = _survey(needs, Resources(folder, download=False), title)
    downloadable = any(isinstance(problem, MissingData) and problem.downloadable for problem in problems)
    if downloadable and not options.check:
        problems = _survey(needs, Resources(folder), "After downloading")
    for message in unique(str(problem) for problem in problems):
        print(f"\n{message}")
    return 1 if problems else 0


def _table_experiments(budget: str) -> dict[str, str]:
    """The overrides of one experiment for each set of files that the tables need, and the name of its data set."""
    experiments = {}
    for name in table_names():
        table = load_table(name)
        if table.kind != "scores":
            continue
        for cell in cells(table, load_budget(budget)):
            settings = cell.settings
            # Only the gate and Table 6's 1/K Ens bring weights of their own.
            if settings["method"] not in ("sane", "single_ens", "one_kth_table6"):
                continue
            if settings["dataset"] == "checkerboard":  # It is generated.
                continue
            keys = [key for key in ("dataset", "backbone", "backbone.model", "method") if key in settings]
            overrides = " ".join(f"{key}={settings[key]}" for key in keys)
            experiments[overrides] = settings["dataset"]
    return experiments


def _needs(budget: str, datasets: Sequence[str]) -> Iterator[tuple[str, Finder]]:
    """The name and the finder of each of these data sets, and then of the pretrained weights that go with them."""
    experiments = _table_experiments(budget)
    known = sorted(set(experiments.values()))
    for name in datasets:
        if name not in known:
            raise UserError(f"The tables use no {name}. Choose from: {', '.join(known)}.")
    wanted = datasets or known
    configs = []
    for overrides, name in experiments.items():
        if name in wanted:
            composed = compose([*overrides.split(), f"budget={budget}"])
            configs.append(parse_config(composed))
    for config in configs:
        yield config.dataset.name, partial(_find_dataset, config.dataset)
    for config in configs:
        yield from _weights(config)


def _weights(config: RunConfig) -> Iterator[tuple[str, Finder]]:
    gate = getattr(config.method, "encoder", None)
    if gate and gate.frozen:
        yield f"ImageNet {gate.name}", partial(_find_gate, config)
    backbone = config.backbone.dump()
    names = [backbone[key] for key in ("encoder", "model") if backbone.get(key)]
    if backbone.get("glove"):
        names.append(f"GloVe {backbone['glove']}d")
    if names:
        yield " and ".join(names), partial(_find_encoders, config)


def _find_dataset(dataset: Dataset, resources: Resources) -> bool:
    files = dataset.files(resources)
    if fewest_bytes(dataset.name):  # Reading a large set would take minutes.
        return is_too_small(dataset.name, files)
    return dataset.is_subset(dataset.corpus(resources))


def _find_gate(config: RunConfig, resources: Resources) -> bool:
    config.method.pretrained(resources)
    return False


def _find_encoders(config: RunConfig, resources: Resources) -> bool:
    config.backbone.pretrained(resources)
    dimension = getattr(config.backbone, "glove", None)
    if dimension is None:
        return False
    glove = load_glove(dimension, resources)
    return len(glove.words) < GLOVE_WORDS


def _survey(needs: Mapping[str, Finder], resources: Resources, title: str) -> list[UserError]:
    """Print the state of all that is needed, and return the problems."""
    rows = []
    problems: list[UserError] = []
    for name, find in needs.items():
        try:
            state = "subset" if find(resources) else "present"
        except MissingData as error:
            state = "missing, can be downloaded" if error.downloadable else "missing"
            problems.append(error)
        except UserError as error:
            state = "unreadable"
            problems.append(error)
        rows.append([name, state])
    Grid(["needed", "state"], rows).show(title)
    return problems
