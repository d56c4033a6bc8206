"""`ensembles tune`: one search for each test set among the seeds, and configs that train.py takes."""

import argparse
import json
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from omegaconf import OmegaConf

from ensembles.cli import as_typed
from ensembles.console import say
from ensembles.errors import UserError, require
from ensembles.store.atomic import locked, write_bytes
from ensembles.tuning.search import Search, Tuned, key_of
from ensembles.tuning.study import Study, as_overrides, describe
from ensembles.tuning.trials import Settings

GROUP = "tuned"
METRICS = ("accuracy", "auc", "f1", "nll", "brier", "ece")


def command(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    require("optuna", "tune")
    overrides, seeds = _take_seeds(as_typed(options.overrides))
    if options.config_dir:
        overrides.append(f"hydra.searchpath=[{json.dumps(f'file://{options.config_dir.resolve()}')}]")
    search = Search.of(overrides, options.metric, options.base_first)
    config, space, metric, folder = search.run.config, search.space, search.metric, search.folder
    seeds, per_split = seeds or [config.seed], search.per_split
    overrides = [override for override in overrides if key_of(override) != "force"]

    say(f"Tuning {config.method.name} on {config.dataset.name}: {options.trials} trials, by validation {metric}")
    if search.base:
        say(f"  first for the single model, over {', '.join(search.base.space)}; then")
    say(f"  over {', '.join(space)}")
    say("  Each seed has its own test set, and so its own search." if per_split else "  One search serves all seeds.")
    searched = seeds if per_split else seeds[:1]
    for seed in searched:
        tuned = search.tuned(seed, options.trials, config.force)
        _report(tuned)
        _write_config(tuned.study, overrides, tuned.settings, folder / GROUP, per_split)

    words = [*overrides, f"+{GROUP}={','.join(f'seed{seed}' for seed in searched)}"]
    words += [] if per_split else [f"seed={','.join(map(str, seeds))}"]
    print("\nTrain and test with the best settings:")
    print(shlex.join(["python", "train.py", *(["-m"] if len(seeds) > 1 else []), "--config-dir", str(folder), *words]))
    return 0


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "ensembles tune",
        description="Search a method's settings on validation data. Run the same command again to go on.",
        epilog="example: ensembles tune method=sane dataset=blastchar seed=0,1,2 --trials 20",
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="as for train.py; only seed takes a list")
    parser.add_argument("--trials", type=int, default=100, metavar="N", help="per search (default: 100)")
    parser.add_argument("--metric", choices=METRICS, help="what to choose by (default: train.select)")
    parser.add_argument(
        "--base-first", action="store_true", help="for a gate: first tune the single model, and keep it"
    )
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder with configs of your own")
    options = parser.parse_intermixed_args(arguments)
    if options.trials < 1:
        raise UserError(f"--trials must be at least 1, not {options.trials}.")
    return options


def _take_seeds(overrides: Sequence[str]) -> tuple[list[str], list[int]]:
    """The other overrides, and the seeds if any are given."""
    others, seeds = [], []
    for override in overrides:
        value = override.partition("=")[2]
        if key_of(override) == "seed":
            if not re.fullmatch(r"\d+(, ?\d+)*", value):
                raise UserError(f"{override} should be a seed or a list of seeds, such as seed=0,1,2.")
            seeds = list(dict.fromkeys(map(int, value.split(","))))
        elif "," in value and not value.startswith(("[", "{", "'", '"')):
            raise UserError(f"{override}: only seed takes a list here. Run one search for each value.")
        else:
            others.append(override)
    return others, seeds


def _report(tuned: Tuned) -> None:
    study, trials, number, settings = tuned
    best, first = (f"{t.valid[study.metric]:.4f}" if t.valid else "diverged" for t in (trials[number], trials[0]))
    print(f"seed {study.seed}: valid {study.metric} {best} in trial {number + 1} of {len(trials)} (untuned: {first})")
    print(f"  {describe(settings)}")


def _write_config(study: Study, overrides: Sequence[str], settings: Settings, folder: Path, per_split: bool) -> None:
    lines = ["# @package _global_", f"# The best by validation {study.metric} for: {shlex.join(overrides)}"]
    if per_split:
        settings = {"seed": study.seed, "tuned_seed": study.seed} | settings
    text = "\n".join([*lines, OmegaConf.to_yaml(OmegaConf.from_dotlist(as_overrides(settings)))])
    with locked(study.folder):
        write_bytes(folder / f"seed{study.seed}.yaml", text.encode())
