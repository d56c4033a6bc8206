"""`ensembles data`: the files that the tables need."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from ensembles.config.check import parse_config
from ensembles.config.compose import compose
from ensembles.core.errors import MissingData, UserError
from ensembles.experiments.tables.cells import cells
from ensembles.experiments.tables.spec import load_budget, load_table, table_names
from ensembles.report.grid import Grid
from ensembles.run import RunConfig
from ensembles.store.resources import Resources
from ensembles.training.devices import resolve_device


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

    def survey(download: bool) -> dict[str, UserError | None]:
        return {name: _problem(partial(find, Resources(folder, download=download))) for name, find in needs.items()}

    problems = survey(download=False)
    _show(problems, f"In {folder} and the cache, for budget={budget}")
    if not options.check and any(isinstance(each, MissingData) and each.downloadable for each in problems.values()):
        problems = survey(download=True)
        _show(problems, "After downloading")
    for message in dict.fromkeys(str(problem) for problem in problems.values() if problem):
        print(f"\n{message}")
    return int(any(problems.values()))


def _needs(budget: str, datasets: Sequence[str]) -> Iterator[tuple[str, Callable[[Resources], object]]]:
    experiments = (
        cell.settings
        for table in map(load_table, table_names())
        for cell in cells(table, load_budget(budget))
        if table.kind == "scores"
    )
    # Only the gate and Table 6's 1/K Ens bring weights of their own.
    kinds = {
        " ".join(f"{key}={each[key]}" for key in ("dataset", "backbone", "method") if key in each): each["dataset"]
        for each in experiments
        if each["method"] in ("sane", "single_ens", "one_kth_table6") and each["dataset"] != "checkerboard"
    }
    if unknown := [name for name in datasets if name not in kinds.values()]:
        raise UserError(f"The tables use no {unknown[0]}. Choose from: {', '.join(sorted(set(kinds.values())))}.")
    chosen = [words for words, name in kinds.items() if name in (datasets or [name])]
    configs = [parse_config(compose([*words.split(), f"budget={budget}"])) for words in chosen]
    yield from ((config.dataset.name, config.dataset.files) for config in configs)
    for config in configs:
        yield from _weights(config)


def _weights(config: RunConfig) -> Iterator[tuple[str, Callable[[Resources], object]]]:
    gate, backbone = getattr(config.method, "encoder", None), config.backbone.dump()
    if gate and gate.frozen:
        yield f"ImageNet {gate.name}", config.method.pretrained
    names = [backbone.get("encoder"), backbone.get("glove") and f"GloVe {backbone['glove']}d"]
    if any(names):
        yield " and ".join(filter(None, names)), config.backbone.pretrained


def _problem(find: Callable[[], object]) -> UserError | None:
    try:
        find()
    except UserError as error:
        return error
    return None


def _show(problems: dict[str, UserError | None], title: str) -> None:
    def state(problem: UserError | None) -> str:
        if isinstance(problem, MissingData):
            return "missing, can be downloaded" if problem.downloadable else "missing"
        return "unreadable" if problem else "present"

    Grid(["needed", "state"], [[name, state(each)] for name, each in problems.items()]).show(title)
