"""The cells of `ensembles compare`: any sweep, with the methods and seeds that suit the data where it names none."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ensembles.backbones.base import UnsuitableBackbone
from ensembles.config.check import changes, parse_config
from ensembles.config.compose import combinations, compose
from ensembles.config.overrides import SEARCH_PATH, as_typed, family_of, key_of, quoted, values_of
from ensembles.core.choices import EXTRAS, installed, targets
from ensembles.core.component import locate
from ensembles.core.errors import UserError, missing_extra
from ensembles.core.examples import Kind
from ensembles.data.base import Dataset
from ensembles.data.own.base import OwnDataset
from ensembles.experiments.cells import Cell, take_seeds
from ensembles.experiments.cluster import jobs_device
from ensembles.experiments.leases import leased
from ensembles.experiments.plan import PlannedCell
from ensembles.methods.base import Method
from ensembles.methods.blend import Blend
from ensembles.methods.ensemble import PREDICTION_BATCH
from ensembles.run import Run, RunConfig
from ensembles.store.runs import RunFolder

BLEND = "blend"
BLEND_KEYS = ("method.among", "method.picks")
FIRST = ("single", "deep_ensemble")
"""These baselines come before the other methods."""
DEFAULT_SEEDS: dict[Kind, int] = {"table": 5, "image": 3, "text": 3, "tags": 3}
SEQUENCE_K = 3
"""On the papers' text and tagging data, ensembles have this many members by default, as their networks are slow."""
TIMED_BATCHES = 2
MOST_TIMINGS = 9
ENOUGH_SECONDS = 1.0
"""A model's predictions are timed again and again, until there are `MOST_TIMINGS` or they have taken this long."""

NOT_BY_DEFAULT = {
    "hyper_deep": "slow to train",
    "meal": "slow to train",
    "dive2": "slow to train",
    "tabnet": "slow to train",
    "diversified": "rebuilt from an incomplete description",
    "diversity_loss": "rebuilt from an incomplete description",
    "fge": "much like snapshot",
    "one_kth_ensemble": "a control for single_ens",
    "stacking": "a control for sane",
    "wide_single": "a control for sane",
}
"""For these reasons, these methods are compared only if they are asked for."""
SLOW_ON_IMAGES = ("moe", "batch_ensemble", "mimo", "sane_single_ens")


@dataclass(frozen=True)
class Comparison:
    cells: list[Cell]
    blend: list[str] | None
    """The overrides for the blends, which mix the cells once those have finished. It is None if there is no blend."""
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
    given_keys = {key_of(word) for word in sweep}
    sweep, method_override = _take_method(sweep)
    asked = _methods_in(method_override)
    if "budget" not in given_keys and not _is_users_data(sweep):
        sweep.append("budget=cpu")

    # A blend of the other methods is planned once those have finished, so its overrides are set aside.
    blend_overrides = []
    if asked != [BLEND]:
        blend_overrides = [word for word in sweep if key_of(word) in BLEND_KEYS]

    cells = []
    left_out: dict[str, str] = {}
    spelled_out = set()  # Each combination's K, methods and seeds, as overrides.
    has_blend = False
    sweep_without_blend = [word for word in sweep if word not in blend_overrides]
    for overrides in combinations(sweep_without_blend):
        common = tuple(word for word in overrides if family_of(word) != "method")
        single = parse_config(compose([*common, "method=single"]))
        names, reasons = _methods(single, common, asked)
        own_seeds = seeds or _default_seeds(single.dataset)
        size = []
        if "K" not in given_keys and not asked:
            size = _default_size(single.dataset)

        for name in names:
            if name == BLEND and len(names) > 1:
                has_blend = True
            else:
                cells.append(Cell((*overrides, *size, f"method={name}"), own_seeds))
        for name in references:
            if name not in names:
                cells.append(Cell((*common, *size, f"method={name}"), own_seeds))
        left_out |= {name: why for name, why in reasons.items() if name not in references}
        spelled_out.add((*size, _listing("method", names), _listing("seed", own_seeds)))

    _check_installed(cells)
    if blend_overrides and not has_blend:
        raise UserError(f"{blend_overrides[0]} is a setting of method=blend, which is not among the methods.")

    if len(spelled_out) == 1:
        sweep += spelled_out.pop()
    else:  # The defaults differ within the sweep, so only what was given can be repeated.
        if method_override:
            sweep.append(method_override)
        if seeds:
            sweep.append(_listing("seed", seeds))
    return Comparison(
        cells=list(dict.fromkeys(cells)),
        blend=blend_overrides if has_blend else None,
        sweep=sweep,
        left_out=left_out,
    )


def _take_method(sweep: Sequence[str]) -> tuple[list[str], str | None]:
    """Split a sweep into its other overrides and the last one of `method`, if there is any."""
    others = [word for word in sweep if key_of(word) != "method"]
    method_overrides = [word for word in sweep if key_of(word) == "method"]
    if not method_overrides:
        return others, None
    return others, method_overrides[-1]


def _methods_in(method_override: str | None) -> list[str]:
    """The methods that an override lists. Hydra's sweeper expands it, since it may be a glob."""
    if method_override is None:
        return []
    names = []
    for (one_method,) in combinations([method_override]):
        name = values_of(one_method)[0]
        names.append(str(name))
    return names


def _listing(key: str, values: Sequence[object]) -> str:
    """The override that sweeps over these values."""
    return f"{key}=" + ",".join(str(value) for value in values)


def _default_seeds(dataset: Dataset) -> tuple[int, ...]:
    folds = getattr(dataset, "folds", None)
    if folds:  # Each seed tests on one fold.
        return tuple(range(folds))
    return tuple(range(DEFAULT_SEEDS[dataset.kind]))


def _default_size(dataset: Dataset) -> list[str]:
    """The override of K, where this data set gets another than the usual one."""
    if dataset.kind in ("text", "tags") and not isinstance(dataset, OwnDataset):
        return [f"K={SEQUENCE_K}"]
    return []


def _method_of(cell: Cell) -> str:
    """A comparison's cell ends with the override of its method."""
    return cell.overrides[-1].removeprefix("method=")


def _check_installed(cells: Sequence[Cell]) -> None:
    for cell in cells:
        name = _method_of(cell)
        if not installed(name):
            module, extra = EXTRAS[name]
            raise UserError(missing_extra(module, extra))


def _is_users_data(sweep: Sequence[str]) -> bool:
    """Whether all the data are the user's. Their recipes suit a laptop as they are, so that no budget reduces them."""
    of_data = [word for word in sweep if key_of(word) in ("dataset", SEARCH_PATH)]
    for overrides in combinations(of_data):
        settings = compose(overrides)
        dataset_class = locate(settings["dataset"]["_target_"], Dataset)
        if not issubclass(dataset_class, OwnDataset):
            return False
    return True


def blends_of(cells: Sequence[PlannedCell], overrides: Sequence[str] = ()) -> list[Cell]:
    """A blend for each set of cells that have the same data and backbone."""
    alike: dict[tuple[str, ...], list[Cell]] = {}
    for planned in cells:
        if "oracle" in planned.config.method.marks or planned.config.dataset.kind not in Blend.kinds:
            continue
        cell = planned.cell
        common = tuple(word for word in cell.overrides if family_of(word) not in ("K", "method", "train", "loss"))
        alike.setdefault(common, []).append(cell)
    return [_blend_of(candidates, overrides) for candidates in alike.values() if len(candidates) > 1]


def _blend_of(candidates: Sequence[Cell], overrides: Sequence[str]) -> Cell:
    """The blend has the overrides that all its candidates share, and each entry of `method.among` has the rest."""
    shared = []
    for word in candidates[0].overrides:
        if family_of(word) != "method" and all(word in cell.overrides for cell in candidates):
            shared.append(word)
    entries = []
    for cell in candidates:
        without_method = cell.overrides[:-1]
        own = [word for word in without_method if word not in shared]
        entry = " ".join([_method_of(cell), *own])
        entries.append(quoted(entry))
    among = f"method.among=[{','.join(entries)}]"
    return Cell((*shared, among, *overrides, f"method={BLEND}"), candidates[0].seeds)


def _methods(single: RunConfig, common: Sequence[str], asked: list[str]) -> tuple[list[str], dict[str, str]]:
    """The methods to compare on the single model's data, and why each other one that suits the data is left out."""
    suitable = _suitable_methods(single)
    left_out = {}
    for name, method in suitable.items():
        obstacle = _obstacle(name, method, single)
        if obstacle:
            left_out[name] = obstacle

    if asked and asked != ["all"]:
        not_asked = [name for name in suitable if name not in asked]
        reasons = {name: left_out.get(name, "not asked for") for name in not_asked}
        return asked, reasons

    if not asked:
        for name, why in _not_by_default(single, common).items():
            if name in suitable and name not in left_out:
                left_out[name] = why
    for name, method in suitable.items():
        if name not in left_out:
            misfit = _misfit(name, method, common)
            if misfit:
                left_out[name] = misfit
    compared = [name for name in suitable if name not in left_out]
    return compared, left_out


def _suitable_methods(single: RunConfig) -> dict[str, type[Method]]:
    """The methods that work on this kind of data and on its task."""
    dataset = single.dataset
    task = dataset.task_name()
    if not task:  # The user's file decides, so it must be read.
        run = Run.of(single.replace(device="cpu"))
        task = dataset.task_of(run.corpus.classes)
    methods = shipped()
    suitable = {}
    for name in [*FIRST, *methods]:
        if dataset.kind in methods[name].kinds and task in methods[name].tasks:
            suitable[name] = methods[name]
    return suitable


def _not_by_default(single: RunConfig, common: Sequence[str]) -> dict[str, str]:
    """The methods that are left out on this data unless they are asked for, with the reasons."""
    reasons = dict(NOT_BY_DEFAULT)
    if single.dataset.kind == "image" and single.backbone.name != "mlp":
        for name in SLOW_ON_IMAGES:
            reasons[name] = "as slow as a deep ensemble on this backbone"
    if isinstance(single.dataset, OwnDataset) and jobs_device("auto", common) == "cpu":
        reasons["tabm"] = "slow on a CPU"
    return reasons


def _obstacle(name: str, method: type[Method], single: RunConfig) -> str | None:
    """Why even `method=all` leaves a method out, if it does."""
    if "oracle" in method.marks:
        return "reads the test labels"
    if name == "one_kth_table6":
        return "sized for the paper's networks"
    if name == BLEND and not single.dataset.has_validation():
        return "needs validation rows"
    if not installed(name):
        _module, extra = EXTRAS[name]
        return f"needs the {extra} extra"
    return None


def _misfit(name: str, method: type[Method], common: Sequence[str]) -> str | None:
    """Why a method refuses the backbone, if it does. Its other faults are reported when its cell is planned."""
    takes_any_backbone = method.backbone is Method.backbone  # It has not overridden that function.
    if takes_any_backbone:  # This spares composing its settings.
        return None
    try:
        parse_config(compose([*common, f"method={name}"]))
    except UnsuitableBackbone as error:
        return error.reason
    except UserError:
        return None
    return None


def reductions(cell: PlannedCell) -> dict[str, tuple[object, object]]:
    """Each setting that the budget or the command line has moved from `budget=paper`: its value there, and here."""
    reference = [word for word in cell.cell.overrides if _says_what_is_run(word)]
    try:
        return dict(changes(cell.config, reference))
    except UserError:  # The method runs only with the other overrides, which the page's command shows.
        return {}


def _says_what_is_run(override: str) -> bool:
    """Whether an override picks the data, the network or the method, as opposed to their sizes and their recipe."""
    key = key_of(override)
    if key in ("backbone", "method", "method.among"):
        return True
    return family_of(override) in ("dataset", "hydra") and "limit" not in key


def seconds_per_example(config: RunConfig, folder: RunFolder) -> float:
    """Time a stored model on test examples that are ready. Reading, preprocessing and frozen encoders do not count."""
    with leased(config):
        _data, ensemble, training, test = Run.of(config).restored(folder)
        most_examples = TIMED_BATCHES * PREDICTION_BATCH[config.dataset.kind]
        count = min(most_examples, len(test))
        sample = test.take(np.arange(count))
        timings: list[float] = []
        training.predict(ensemble, sample)  # The first pass includes start-up costs.
        while len(timings) < MOST_TIMINGS and sum(timings) < ENOUGH_SECONDS:
            started = time.perf_counter()
            training.predict(ensemble, sample)
            timings.append(time.perf_counter() - started)
    return statistics.median(timings) / len(sample)
