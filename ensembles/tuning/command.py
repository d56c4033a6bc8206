"""`ensembles tune`: one search for each test set among the seeds, and configs that train.py takes."""

import argparse
import json
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from omegaconf import OmegaConf

from ensembles.config import parse_config
from ensembles.console import say
from ensembles.errors import UserError, require
from ensembles.methods.search import SearchSpace
from ensembles.run import Run
from ensembles.store.atomic import locked, write_bytes
from ensembles.store.digest import digest
from ensembles.store.runs import folder_name
from ensembles.tuning.study import Compose, Study, as_overrides, describe
from ensembles.tuning.trials import Settings, best_trial

GROUP = "tuned"
METRICS = ("accuracy", "auc", "f1", "nll", "brier", "ece")


def command(arguments: Sequence[str], compose: Compose) -> int:
    options = _parse(arguments)
    require("optuna", "tune")
    overrides, seeds = _take_seeds(options.overrides)
    if options.config_dir:
        overrides.append(f"hydra.searchpath=[{json.dumps(f'file://{options.config_dir.resolve()}')}]")
    values = compose([*overrides, *(f"seed={seed}" for seed in seeds[:1])])
    run = Run.of(parse_config(values))
    config, seeds = run.config, seeds or [run.config.seed]
    overrides = [override for override in overrides if _key(override) != "force"]
    space = _free_space(run, overrides)
    select = values["train"]["select"]  # As the data set has it, so that all methods are chosen alike.
    metric = options.metric or ("nll" if select == "last" else select)
    name = folder_name(config.dataset.name, config.method.name, digest(run.group, repr(space), metric)[:12])
    folder = config.runs / "tuning" / name

    per_split = _redraws_test_set(run)
    say(f"Tuning {config.method.name} on {config.dataset.name}: {options.trials} trials, by validation {metric}")
    say(f"  over {', '.join(space)}")
    say("  Each seed has its own test set, and so its own search." if per_split else "  One search serves all seeds.")
    searched = seeds if per_split else seeds[:1]
    for seed in searched:
        study = Study(compose, overrides, seed, space, metric, run.source, folder / f"seed{seed}")
        _write_config(study, _best_settings(study, options.trials, config.force), folder / GROUP, per_split)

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
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder with configs of your own")
    options = parser.parse_intermixed_args(arguments)
    if options.trials < 1:
        raise UserError(f"--trials must be at least 1, not {options.trials}.")
    return options


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+")


def _take_seeds(overrides: Sequence[str]) -> tuple[list[str], list[int]]:
    """The other overrides, and the seeds if any are given."""
    others, seeds = [], []
    for override in overrides:
        value = override.partition("=")[2]
        if _key(override) == "seed":
            if not re.fullmatch(r"\d+(, ?\d+)*", value):
                raise UserError(f"{override} should be a seed or a list of seeds, such as seed=0,1,2.")
            seeds = list(dict.fromkeys(map(int, value.split(","))))
        elif "," in value and not value.startswith(("[", "{", "'", '"')):
            raise UserError(f"{override}: only seed takes a list here. Run one search for each value.")
        else:
            others.append(override)
    return others, seeds


def _free_space(run: Run, overrides: Sequence[str]) -> SearchSpace:
    """The method's search space, without the keys that the command line sets. A loss that is switched off stays off."""
    method = run.config.method
    fixed = {*map(_key, overrides), *(f"loss.{name}" for name, weight in run.config.loss if weight == 0)}
    if not method.search_space:
        raise UserError(f"method={method.name} declares no search_space, so there is nothing to tune.")
    if space := {key: values for key, values in method.search_space.items() if key not in fixed}:
        return space
    raise UserError(f"There is nothing to tune: the command line fixes {', '.join(method.search_space)}.")


def _redraws_test_set(run: Run) -> bool:
    """If so, one seed's validation rows are test rows of another, which must not use what was chosen on them."""
    first, *others = (run.config.dataset.split(run.corpus, seed)["test"] for seed in range(3))
    return not all(np.array_equal(first, other) for other in others)


def _best_settings(study: Study, count: int, restart: bool) -> Settings:
    trials = study.search(count, restart)
    number = best_trial(trials, study.metric)
    if number is None:
        raise UserError(f"All {count} trials diverged. Set train.clip, or fix a lower rate on the command line.")
    best, untuned = (f"{t.valid[study.metric]:.4f}" if t.valid else "diverged" for t in (trials[number], trials[0]))
    print(f"seed {study.seed}: valid {study.metric} {best} in trial {number + 1} of {count} (untuned: {untuned})")
    print(f"  {describe(trials[number].settings)}")
    return trials[number].settings


def _write_config(study: Study, settings: Settings, folder: Path, per_split: bool) -> None:
    lines = ["# @package _global_", f"# The best by validation {study.metric} for: {shlex.join(study.overrides)}"]
    if per_split:
        settings = {"seed": study.seed, "tuned_seed": study.seed} | settings
    text = "\n".join([*lines, OmegaConf.to_yaml(OmegaConf.from_dotlist(as_overrides(settings)))])
    with locked(study.folder):
        write_bytes(folder / f"seed{study.seed}.yaml", text.encode())
