"""What a run says of itself, before it trains and in its lines of progress."""

from collections.abc import Sequence

import torch

from ensembles.core.console import say, say_once
from ensembles.data.base import Corpus, Data, Dataset
from ensembles.frozen import Pretrained
from ensembles.settings import RunConfig


def title(config: RunConfig, swept: Sequence[str]) -> str:
    """What its lines of progress begin with. `swept` tells it from the other runs of its command."""
    return f"{config.method.name}{_with_swept(config, swept)} on {_data_name(config.dataset)}, seed {config.seed}"


def say_what_trains(
    config: RunConfig, swept: Sequence[str], data: Data, device: torch.device, pretrained: Sequence[Pretrained]
) -> None:
    method = config.method
    recipe = config.train.for_rows(len(data.splits["train"]))

    what = method.name
    for mark in method.marks:
        what += f" [{mark}]"
    if method.neural:
        what += f" ({config.backbone.name}, K={config.K})"
        what += _with_swept(config, swept, f"backbone={config.backbone.name}", f"K={config.K}")
    else:
        what += _with_swept(config, swept)
    sizes = " / ".join(f"{len(split):,}" for split in data.splits.values())
    where = f"seed {config.seed}, on {device}"
    say(f"Training {what} on {_data_name(config.dataset)} ({sizes} train / valid / test), {where}")

    details = [f"budget={config.budget}"]
    if method.neural:
        epochs = "1 epoch" if recipe.epochs == 1 else f"{recipe.epochs} epochs"
        if recipe.patience:
            epochs = f"up to {epochs}"
        details += [epochs, f"batch {recipe.batch_size}", f"lr {recipe.lr:g}"]
    for name in dict.fromkeys(weights.name for weights in pretrained):
        details.append(f"pretrained {name}")
    say("  " + ", ".join(details))


def say_notes_on_data(dataset: Dataset, corpus: Corpus, data: Data) -> None:
    """Each is said once for a data set, however many runs the command trains on it."""
    if dataset.is_subset(corpus):
        whole = f"the full set has {dataset.full_size:,} examples"
        say_once(corpus.fingerprint, f"Warning: This copy of {dataset.name} is a subset: {whole}.")
    for note in (*data.notes, dataset.hint):
        if note:
            say_once(corpus.fingerprint, f"  {note}")


def _data_name(dataset: Dataset) -> str:
    """The data set's name, or the user's file."""
    if dataset.stand_in and dataset.source:
        return f"a generated stand-in for {dataset.name}"
    return str(getattr(dataset, "path", None) or dataset.name)


def _with_swept(config: RunConfig, swept: Sequence[str], *also_named: str) -> str:
    """Such as " with loss=full_step", for the swept values that a line does not name anyway."""
    named = {f"method={config.method.name}", f"dataset={config.dataset.name}", *also_named}
    words = [word for word in swept if word not in named and not word.startswith(("seed=", "dataset.path="))]
    if not words:
        return ""
    return f" with {' '.join(words)}"
