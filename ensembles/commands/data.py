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
from ensembles.experiments.tables.spec import load_budget, load_table, table_names
from ensembles.experiments.tables.survey import fewest_bytes, is_too_small
from ensembles.frozen.glove import load_glove
from ensembles.report.grid import Grid
from ensembles.run import RunConfig
from ensembles.store.resources import Resources
from ensembles.training.devices import resolve_device

Finder = Callable[[Resources], bool]
"""It raises an error if something is not there, and otherwise says whether the local copy is a subset."""
GLOVE_WORDS = 400_000


def command(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "ensembles data", description="Show which data sets and pretrained weights are present, and download the rest."
    )
    parser.add_argument("datasets", nargs="*", metavar="DATASET", help="default: all of the papers'")
    parser.add_argument("--budget", choices=("paper", "cpu"), help="whose weights; default: paper with a GPU, else cpu")
    parser.add_argument("--data-dir", type=Path, metavar="DIR", help="default: $ENSEMBLES_DATA or ./data")
    parser.add_argument("--check", action="store_true", help="download nothing")
    options = parser.parse_args(arguments)
    budget = options.budget or ("paper" if resolve_device("auto").type == "cuda" else "cpu")
    folder = (options.data_dir or Path(compose([])["data_dir"])).expanduser()
    needs = dict(_needs(budget, options.datasets))

    problems = _survey(needs, Resources(folder, download=False), f"In {folder} and the cache, for budget={budget}")
    downloadable = any(isinstance(problem, MissingData) and problem.downloadable for problem in problems)
    if downloadable and not options.check:
        problems = _survey(needs, Resources(folder), "After downloading")
    for message in dict.fromkeys(map(str, problems)):
        print(f"\n{message}")
    return 1 if problems else 0


def _needs(budget: str, datasets: Sequence[str]) -> Iterator[tuple[str, Finder]]:
    experiments = (
        cell.settings
        for table in map(load_table, table_names())
        for cell in cells(table, load_budget(budget))
        if table.kind == "scores"
    )
    # Only the gate and Table 6's 1/K Ens bring weights of their own.
    deciding = ("dataset", "backbone", "backbone.model", "method")
    kinds = {
        " ".join(f"{key}={each[key]}" for key in deciding if key in each): each["dataset"]
        for each in experiments
        if each["method"] in ("sane", "single_ens", "one_kth_table6") and each["dataset"] != "checkerboard"
    }
    if unknown := [name for name in datasets if name not in kinds.values()]:
        raise UserError(f"The tables use no {unknown[0]}. Choose from: {', '.join(sorted(set(kinds.values())))}.")
    chosen = [words for words, name in kinds.items() if name in (datasets or [name])]
    configs = [parse_config(compose([*words.split(), f"budget={budget}"])) for words in chosen]
    for config in configs:
        yield config.dataset.name, partial(_find_dataset, config.dataset)
    for config in configs:
        yield from _weights(config)


def _weights(config: RunConfig) -> Iterator[tuple[str, Finder]]:
    gate, backbone = getattr(config.method, "encoder", None), config.backbone.dump()
    if gate and gate.frozen:
        yield f"ImageNet {gate.name}", partial(_find_gate, config)
    names = [backbone.get("encoder"), backbone.get("model"), backbone.get("glove") and f"GloVe {backbone['glove']}d"]
    if any(names):
        yield " and ".join(filter(None, names)), partial(_find_encoders, config)


def _find_dataset(dataset: Dataset, resources: Resources) -> bool:
    files = dataset.files(resources)
    if fewest_bytes(dataset.name):  # Reading a large set would take minutes.
        return is_too_small(dataset.name, files)
    return len(dataset.corpus(resources).raw) < (dataset.full_size or 0)


def _find_gate(config: RunConfig, resources: Resources) -> bool:
    config.method.pretrained(resources)
    return False


def _find_encoders(config: RunConfig, resources: Resources) -> bool:
    config.backbone.pretrained(resources)
    dimension = getattr(config.backbone, "glove", None)
    return dimension is not None and len(load_glove(dimension, resources).words) < GLOVE_WORDS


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
