"""The cells of `ensembles compare`: any sweep, with the methods and seeds that suit the data where it names none."""

import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ensembles.backbones.base import UnsuitableBackbone
from ensembles.config.check import changes, parse_config
from ensembles.config.compose import combinations, compose
from ensembles.config.overrides import SEARCH_PATH, as_typed, family_of, key_of, quoted, settings_of, values_of
from ensembles.core.choices import EXTRAS, installed, targets
from ensembles.core.component import locate
from ensembles.core.errors import UserError, missing_extra
from ensembles.core.examples import Kind
from ensembles.data.base import Dataset
from ensembles.data.own import OwnDataset
from ensembles.experiments.cells import Cell, take_seeds
from ensembles.experiments.cluster import jobs_device
from ensembles.experiments.leases import leased
from ensembles.experiments.plan import PlannedCell
from ensembles.methods.base import Method
from ensembles.methods.blend import Blend
from ensembles.methods.ensemble import PREDICTION_BATCH
from ensembles.run import Run, RunConfig
from ensembles.store.runs import RunFolder

BLEND, BLEND_KEYS = "blend", ("method.among", "method.picks")
FIRST = ("single", "deep_ensemble")
DEFAULT_SEEDS: dict[Kind, int] = {"table": 5, "image": 3, "text": 3, "tags": 3}
SEQUENCE_K = 3
TIMED_BATCHES, MOST_TIMINGS, ENOUGH_SECONDS = 2, 9, 1.0

_SLOW = dict.fromkeys(("hyper_deep", "meal", "dive2", "tabnet"), "slow to train")
_SLOW_AS_CNN = dict.fromkeys(
    ("moe", "batch_ensemble", "mimo", "sane_single_ens"), "as slow as a deep ensemble on this backbone"
)
_SECONDARY = {
    **dict.fromkeys(("diversified", "diversity_loss"), "rebuilt from an incomplete description"),
    "fge": "much like snapshot",
    "one_kth_ensemble": "a control for single_ens",
    **dict.fromkeys(("stacking", "wide_single"), "a control for sane"),
}


@dataclass(frozen=True)
class Comparison:
    cells: list[Cell]
    blend: list[str] | None
    """These are the own overrides of the blends that follow the cells and mix them. It is None if there are none."""
    sweep: list[str]
    """These overrides give the same cells again. They spell out each default that holds for the whole sweep."""
    left_out: dict[str, str]
    """Each method that suits the data and is not compared has its reason here."""


def shipped() -> dict[str, type[Method]]:
    """The class of each method that comes with the package."""
    return {name: locate(target, Method) for name, target in targets("method").items()}


def comparison(given: Sequence[str], references: Sequence[str] = ()) -> Comparison:
    """The cells of a sweep. `method=all` is every method that can run here, and `references` are methods to add."""
    sweep, seeds = take_seeds(as_typed(given))
    keys = set(map(key_of, sweep))
    named = [word for word in sweep if key_of(word) == "method"][-1:]
    asked = [str(values_of(word)[0]) for (word,) in combinations(named)] if named else []
    sweep = [word for word in sweep if key_of(word) != "method"]
    if "budget" not in keys and not all(_is_own(compose(each)) for each in combinations(_of_data(sweep))):
        sweep.append("budget=cpu")
    left_out: dict[str, str] = {}
    cells, defaults, blends = [], set(), False
    of_blend = [word for word in sweep if key_of(word) in BLEND_KEYS and asked != [BLEND]]
    for overrides in combinations([word for word in sweep if word not in of_blend]):
        common = tuple(word for word in overrides if family_of(word) != "method")
        single = parse_config(compose([*common, "method=single"]))
        kind, (names, reasons) = single.dataset.kind, _methods(single, common, asked)
        is_sequence = kind in ("text", "tags") and not isinstance(single.dataset, OwnDataset)
        size = [f"K={SEQUENCE_K}"] if is_sequence and "K" not in keys and not asked else []
        own_seeds = seeds or tuple(range(getattr(single.dataset, "folds", None) or DEFAULT_SEEDS[kind]))
        blends |= (of_the_rest := BLEND in names and len(names) > 1)
        cells += [
            Cell((*overrides, *size, f"method={name}"), own_seeds) for name in names if name != BLEND or not of_the_rest
        ]
        cells += [Cell((*common, *size, f"method={name}"), own_seeds) for name in references if name not in names]
        left_out |= {name: why for name, why in reasons.items() if name not in references}
        defaults.add((*size, f"method={','.join(names)}", f"seed={','.join(map(str, own_seeds))}"))
    for cell in cells:
        if not installed(name := settings_of(cell.overrides[-1])["method"]):
            raise UserError(missing_extra(*EXTRAS[name]))
    if of_blend and not blends:
        raise UserError(f"{of_blend[0]} is a setting of method=blend, which is not among the methods.")
    as_given = [*named, *[f"seed={','.join(map(str, seeds))}"] * bool(seeds)]
    repeat = [*sweep, *(defaults.pop() if len(defaults) == 1 else as_given)]
    return Comparison(list(dict.fromkeys(cells)), of_blend if blends else None, repeat, left_out)


def _of_data(sweep: Sequence[str]) -> list[str]:
    return [word for word in sweep if key_of(word) in ("dataset", SEARCH_PATH)]


def _is_own(values: Mapping[str, Any]) -> bool:
    """Whether the data are the user's. Their recipes suit a laptop as they are, so that no budget reduces them."""
    return issubclass(locate(values["dataset"]["_target_"], Dataset), OwnDataset)


def blends_of(cells: Sequence[PlannedCell], overrides: Sequence[str] = ()) -> list[Cell]:
    """A blend for each set of cells that have the same data and backbone."""
    alike: dict[tuple[str, ...], list[Cell]] = {}
    for each in cells:
        if "oracle" not in each.config.method.marks and each.config.dataset.kind in Blend.kinds:
            common = tuple(
                word for word in each.cell.overrides if family_of(word) not in ("K", "method", "train", "loss")
            )
            alike.setdefault(common, []).append(each.cell)
    blends = []
    for some in (some for some in alike.values() if len(some) > 1):
        shared = [word for word in some[0].overrides if all(word in cell.overrides for cell in some)]
        shared = [word for word in shared if family_of(word) != "method"]
        own = ([word for word in cell.overrides[:-1] if word not in shared] for cell in some)
        entries = (
            " ".join((cell.overrides[-1].removeprefix("method="), *rest)) for cell, rest in zip(some, own, strict=True)
        )
        blends.append(
            Cell(
                (*shared, f"method.among=[{','.join(map(quoted, entries))}]", *overrides, f"method={BLEND}"),
                some[0].seeds,
            )
        )
    return blends


def _methods(single: RunConfig, common: Sequence[str], asked: list[str]) -> tuple[list[str], dict[str, str]]:
    """The methods to compare on the single model's data, and why each other one that suits the data is left out."""
    dataset, classes = single.dataset, shipped()
    task = dataset.task_name() or dataset.task_of(Run.of(single.replace(device="cpu")).corpus.classes)
    suitable = [
        name
        for name in dict.fromkeys([*FIRST, *classes])
        if dataset.kind in classes[name].kinds and task in classes[name].tasks
    ]
    left_out = {name: why for name in suitable if (why := _obstacle(name, classes[name], single))}
    if asked and asked != ["all"]:
        return asked, {name: left_out.get(name, "not asked for") for name in suitable if name not in asked}
    is_light = dataset.kind != "image" or single.backbone.name == "mlp"
    spared = {} if asked else _SLOW | _SECONDARY | ({} if is_light else _SLOW_AS_CNN)
    if not asked and isinstance(dataset, OwnDataset) and jobs_device("auto", common) == "cpu":
        spared |= {"tabm": "slow on a CPU"}
    left_out |= {name: why for name, why in spared.items() if name in suitable and name not in left_out}
    left_out |= {
        name: why for name in suitable if name not in left_out and (why := _misfit(name, classes[name], common))
    }
    return [name for name in suitable if name not in left_out], left_out


def _obstacle(name: str, method: type[Method], single: RunConfig) -> str | None:
    if "oracle" in method.marks:
        return "reads the test labels"
    if name == "one_kth_table6":
        return "sized for the paper's networks"
    if name == BLEND and not single.dataset.has_validation():
        return "needs validation rows"
    return None if installed(name) else f"needs the {EXTRAS[name][1]} extra"


def _misfit(name: str, method: type[Method], common: Sequence[str]) -> str | None:
    """Why a method refuses the backbone, if it does. Its other faults are reported when its cell is planned."""
    try:
        if method.backbone is not Method.backbone:
            parse_config(compose([*common, f"method={name}"]))
    except UserError as error:
        return error.reason if isinstance(error, UnsuitableBackbone) else None
    return None


def reductions(cell: PlannedCell) -> dict[str, tuple[object, object]]:
    """Each setting that the budget or the command line has moved from `budget=paper`: its value there, and here."""
    naming = [
        word
        for word in cell.cell.overrides
        if key_of(word) in ("backbone", "method", "method.among")
        or (family_of(word) in ("dataset", "hydra") and "limit" not in key_of(word))
    ]
    try:
        return dict(changes(cell.config, naming))
    except UserError:  # The method runs only with the other overrides, which the page's command shows.
        return {}


def seconds_per_example(config: RunConfig, folder: RunFolder) -> float:
    """Time a stored model on test examples that are ready. Reading, preprocessing and frozen encoders do not count."""
    with leased(config):
        _, ensemble, training, test = Run.of(config).restored(folder)
        count = TIMED_BATCHES * PREDICTION_BATCH[config.dataset.kind]
        sample = test.take(np.arange(min(count, len(test))))
        timings: list[float] = []
        training.predict(ensemble, sample)  # The first pass includes start-up costs.
        while len(timings) < MOST_TIMINGS and sum(timings) < ENOUGH_SECONDS:
            started = time.perf_counter()
            training.predict(ensemble, sample)
            timings.append(time.perf_counter() - started)
    return statistics.median(timings) / len(sample)
