"""`ensembles.train`, `ensembles.load` and `ensembles.splits`: the command line's runs and data, from Python."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ensembles.config.check import configure
from ensembles.core.console import say
from ensembles.core.seeding import private_randomness
from ensembles.data.base import PARTS
from ensembles.experiments.leases import leased
from ensembles.run import Run
from ensembles.serving.model import Allowed
from ensembles.serving.trained import TrainedRun
from ensembles.store.resources import Resources
from ensembles.store.user_code import require_imported_as_saved

Choice = str | Mapping[str, Any]
"""A config's name, or its settings with the name under "name"."""


@private_randomness()
def train(
    *overrides: str,
    method: Choice | None = None,
    dataset: Choice | None = None,
    backbone: Choice | None = None,
    K: int | None = None,
    seed: int | None = None,
    budget: str | None = None,
    config_dir: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> TrainedRun:
    """Train one run, or resume it, or find it finished, exactly as `ensembles train` does.

    `overrides` are written as on the command line. A keyword sets the setting of its name, and a dictionary several
    below it, as in `train={"epochs": 5}`. `config_dir` holds further configs, like `--config-dir`.
    """
    named = {"method": method, "dataset": dataset, "backbone": backbone, "K": K, "seed": seed, "budget": budget}
    asked = configure(overrides, _given(named) | settings, config_dir)
    with leased(asked) as config:
        run = Run.of(config)
        require_imported_as_saved(run.code)
        run.result()
    # The user has just chosen this run's encoder and code.
    allowed = Allowed(download=True, changed_code=True)
    folder = run.folder.path.absolute()
    return TrainedRun.load(folder, str(run.resources.device), run.resources.data_dir, allowed)


def _given(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that the caller has set."""
    return {key: value for key, value in keywords.items() if value is not None}


def load(
    run: str | os.PathLike[str],
    device: str = "cpu",
    data_dir: str | Path | None = None,
    *,
    allow_download: bool = False,
    allow_changed_code: bool = False,
) -> TrainedRun:
    """The finished run in this folder.

    `data_dir` is where its frozen encoder is, if it has one: by default `$ENSEMBLES_DATA`, or else `./data`.
    `allow_download` fetches a missing encoder that the run names. `allow_changed_code` loads the run although your own
    code has changed since it was trained.
    """
    allowed = Allowed(download=allow_download, changed_code=allow_changed_code)
    return TrainedRun.load(Path(run), device, data_dir, allowed)


class Examples(NamedTuple):
    """One split, as it was read and before any preprocessing."""

    inputs: Any
    """A data frame or an array [N, F] for a table, an array [N, H, W, C] of images, or a list of texts or sentences."""
    labels: np.ndarray
    """Each example's position in `classes` [N], its number [N], or its tags' positions [N, T] padded with -1."""
    classes: tuple[str, ...]


class Splits(NamedTuple):
    train: Examples
    valid: Examples
    test: Examples


@private_randomness()
def splits(
    *overrides: str,
    dataset: Choice | None = None,
    seed: int | None = None,
    budget: str | None = None,
    config_dir: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Splits:
    """The examples that `train` with the same arguments gives a method, in the order of a run's stored predictions."""
    named = {"dataset": dataset, "seed": seed, "budget": budget}
    config = configure(overrides, _given(named) | settings, config_dir)
    device = torch.device("cpu")
    resources = Resources(Path(config.data_dir).expanduser(), device, config.dataset.stand_in)
    corpus = config.dataset.corpus(resources)
    data = config.dataset.prepare(corpus, config.seed, device)
    if config.dataset.stand_in and config.dataset.source:
        say(f"These examples are a generated stand-in for {config.dataset.name}.")
    for note in data.notes:
        say(note)
    examples = []
    for part in PARTS:
        split = data.splits[part]
        inputs = data.raw.take(split.rows).values
        examples.append(Examples(inputs, split.truth, corpus.classes))
    return Splits(*examples)
