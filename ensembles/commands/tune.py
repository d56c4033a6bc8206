"""`ensembles tune`: one search for each test set among the seeds, and configs that train.py takes."""

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path

from ensembles.config.compose import as_yaml, combinations
from ensembles.config.overrides import as_typed, key_of, search_path
from ensembles.core.choices import CONFIG_DIR
from ensembles.core.console import say
from ensembles.core.errors import UserError, require
from ensembles.core.metric_table import RANKING, RECORDED, written
from ensembles.experiments.cells import Cell, Tuning, take_seeds
from ensembles.experiments.outcome import Tuned
from ensembles.experiments.plan import PlannedCell, launch, plan, require_data
from ensembles.experiments.tuning.study import describe
from ensembles.store import released
from ensembles.store.owned import OwnFolder

GROUP = "tuned"
METRICS = [name for name in RANKING if name in RECORDED]


def command(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    require("optuna", "tune")
    sweep, seeds = take_seeds([*as_typed(options.overrides), *search_path(options.config_dir)])
    tuning = Tuning(trials=options.trials, metric=options.metric, base_first=options.base_first, then_train=False)
    cells = plan([Cell(overrides, seeds or (0,), tuning) for overrides in combinations(sweep)])
    require_data(cells)
    for cell in cells:
        _configs(cell).check([_config_name(seed) for seed in cell.cell.seeds])
    for cell in cells:
        _announce(cell)
    errors = [outcome.error for outcome in launch(cells) if outcome.error]
    for cell in cells:
        if len(cell.finished) == len(cell.seeds):
            _conclude(cell)
    if errors:
        searches = "search" if len(errors) == 1 else "searches"
        raise UserError(f"{len(errors)} {searches} failed. {errors[0]}")
    return 0


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "ensembles tune",
        description="Search a method's settings on validation data. Run the same command again to go on.",
        epilog="example: ensembles tune method=sane dataset=blastchar seed=0,1,2 --trials 20",
    )
    parser.add_argument(
        "overrides", nargs="*", metavar="key=value", help="as for `ensembles train -m`; each setting gets its search"
    )
    parser.add_argument("--trials", type=int, default=100, metavar="N", help="per search (default: 100)")
    parser.add_argument(
        "--metric", choices=METRICS, help="what to choose by (default: train.select, or rmse for numbers)"
    )
    parser.add_argument(
        "--base-first",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="for a method with a gate: first tune the single model, and keep its settings (default: yes)",
    )
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder with configs of your own")
    options = parser.parse_intermixed_args(arguments)
    if options.trials < 1:
        raise UserError(f"--trials must be at least 1, not {options.trials}.")
    return options


def _configs(cell: PlannedCell) -> OwnFolder:
    assert cell.search_folder is not None
    return OwnFolder(cell.search_folder, GROUP, "runs_dir=", released.tuned_files)


def _config_name(seed: int) -> str:
    return f"{GROUP}/seed{seed}.yaml"


def _announce(cell: PlannedCell) -> None:
    config = cell.config
    search = cell.search
    assert search is not None
    trials = "trials" if search["trials"] > 1 else "trial"
    how = f"{search['trials']} {trials}, by validation {search['metric']}"
    say(f"Tuning {config.method.name} on {config.dataset.name}: {how}")
    space = ", ".join(search["space"])
    if "gate_trials" in search:
        space += ", the single model's keys first"
    say(f"  over {space}")
    if cell.redrawn:
        say("  Each seed has its own test set, and so its own search.")
    else:
        say("  One search serves all seeds.")


def _conclude(cell: PlannedCell) -> None:
    """Print what each split's search chose, write it as a config, and print the command that trains with those."""
    assert cell.search is not None
    overrides = [override for override in cell.cell.overrides if key_of(override) != "force"]
    metric = cell.search["metric"]
    seeds = cell.cell.seeds
    found: dict[int, Tuned] = {}
    for seed in cell.seeds:
        tuned = cell.finished[seed].tuned
        if tuned:
            found[seed] = tuned
    files = {}
    for seed, tuned in found.items():
        untuned = "diverged" if tuned.untuned_score is None else written(tuned.untuned_score, metric)
        trial = f"trial {tuned.trial + 1} of {cell.search['trials']}"
        print(f"seed {seed}: valid {metric} {written(tuned.score, metric)} in {trial} (untuned: {untuned})")
        print(f"  {describe(tuned.settings)}")
        heading = f"# @package _global_\n# The best by validation {metric} for: {shlex.join(overrides)}\n"
        settings = tuned.settings
        if cell.redrawn:
            # Another seed's test rows may have been this search's validation rows, so the config fixes its seed.
            settings = {"seed": seed, "tuned_seed": seed} | settings
        files[_config_name(seed)] = (heading + as_yaml(settings)).encode()
    _configs(cell).write(files, keep=lambda name: True)  # Other seeds' configs are the results of other commands.

    in_a_checkout = (CONFIG_DIR.parent / "train.py").exists()
    words = ["python", "train.py"] if in_a_checkout else ["ensembles", "train"]
    if len(seeds) > 1:
        words.append("-m")
    configs = ",".join(f"seed{seed}" for seed in found)
    words += ["--config-dir", found[seeds[0]].folder, *overrides, f"+{GROUP}={configs}"]
    if not cell.redrawn:
        words.append(f"seed={','.join(map(str, seeds))}")
    print("\nTrain and test with the best settings:")
    print(shlex.join(words))
