"""From the command line to the methods and seeds to train. Every setting is checked before anything trains."""

import importlib.util
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ensembles.cli import as_one_value, as_typed, compose
from ensembles.compare.catalogue import shipped
from ensembles.config import RunConfig, parse_config
from ensembles.errors import UserError, missing_extra
from ensembles.examples import Kind
from ensembles.methods.layered import LayeredMethod

REFERENCES = ("single", "deep_ensemble")
DEFAULT_SEEDS: dict[Kind, int] = {"table": 5, "image": 3, "text": 3, "tags": 3}
SEQUENCE_K = 3
EXTRAS = {"xgboost": ("xgboost", "trees"), "lightgbm": ("lightgbm", "trees"), "tabnet": ("pytorch_tabnet", "tabnet")}
"""The module that a method needs, and the extra that brings it."""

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
class Plan:
    overrides: list[str]
    """What every job gets, beside its method and seed."""
    configs: dict[str, RunConfig]
    """Of each method's first seed."""
    seeds: list[int]
    left_out: dict[str, str]
    """Why, for each method that suits this kind of data and is not compared."""
    metric: str
    """What the data set's own recipe chooses checkpoints by."""

    @property
    def first(self) -> RunConfig:
        return next(iter(self.configs.values()))

    def arguments(self) -> list[str]:
        """The whole sweep."""
        return [*self.overrides, f"method={','.join(self.configs)}", f"seed={','.join(map(str, self.seeds))}"]


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def make_plan(given: Sequence[str]) -> Plan:
    """`method` and `seed` take lists, and `method=all` is every method that can run here, the oracle aside."""
    lists, overrides = _take_lists(as_typed(given))
    keys = set(map(key_of, overrides))
    overrides += [] if "budget" in keys else ["budget=cpu"]
    common = [override for override in overrides if not key_of(override).startswith("method.")]
    single = parse_config(compose([*common, "method=single"]))
    kind, asked = single.dataset.kind, lists.get("method", [])
    if kind in ("text", "tags") and "K" not in keys and not asked:
        overrides.append(f"K={SEQUENCE_K}")
    if not all(re.fullmatch(r"[0-9]+", seed) for seed in lists.get("seed", [])):
        raise UserError(f"seed={','.join(lists['seed'])} should be a list of seeds, such as seed=0,1,2.")
    seeds = list(dict.fromkeys(map(int, lists.get("seed", range(DEFAULT_SEEDS[kind])))))

    suitable = [name for name in dict.fromkeys([*REFERENCES, *shipped()]) if kind in shipped()[name].kinds]
    left_out = {name: why for name in suitable if (why := _obstacle(name, single))}
    if asked and asked != ["all"]:
        names = asked
        left_out = {name: left_out.get(name, "not asked for") for name in suitable if name not in asked}
    else:
        spared = {} if asked else _SLOW | _SECONDARY | ({} if _is_light(single) else _SLOW_AS_CNN)
        left_out |= {name: why for name, why in spared.items() if name in suitable and name not in left_out}
        names = [name for name in suitable if name not in left_out]
    configs = {name: _config(name, [*overrides, f"seed={seeds[0]}"]) for name in names}
    return Plan(overrides, configs, seeds, left_out, "nll" if single.train.select == "last" else single.train.select)


def _take_lists(given: Sequence[str]) -> tuple[dict[str, list[str]], list[str]]:
    lists, others = {}, []
    for override in given:
        key, value = key_of(override), override.partition("=")[2]
        if key in ("method", "seed"):
            lists[key] = list(dict.fromkeys(item.strip() for item in value.split(",")))
        elif "," in value and value[0] not in "[{'\"":
            raise UserError(
                f"{override}: only method and seed take lists here. Run one comparison for each value. "
                + as_one_value(override)
            )
        else:
            others.append(override)
    return lists, others


def _is_light(single: RunConfig) -> bool:
    return single.dataset.kind != "image" or single.backbone.name == "mlp"


def _missing_extra(name: str) -> str | None:
    module, extra = EXTRAS.get(name, (None, None))
    return extra if module and importlib.util.find_spec(module) is None else None


def _obstacle(name: str, single: RunConfig) -> str | None:
    method = shipped()[name]
    if "oracle" in method.marks:
        return "reads the test labels"
    if issubclass(method, LayeredMethod) and not isinstance(single.backbone, method.backbones):
        return f"not for backbone={single.backbone.name}"
    if name == "wide_single" and not single.backbone.scalable:
        return f"not for backbone={single.backbone.name}"
    if name == "one_kth_table6":
        return "sized for the paper's networks"
    return f"needs the {extra} extra" if (extra := _missing_extra(name)) else None


def _config(name: str, overrides: list[str]) -> RunConfig:
    if extra := _missing_extra(name):
        raise UserError(missing_extra(EXTRAS[name][0], extra))
    try:
        return parse_config(compose([*overrides, f"method={name}"]))
    except UserError as error:
        if f"method={name}" in str(error):
            raise
        raise UserError(f"With method={name}: {error}\nmethod=a,b,... chooses the methods to compare.") from error
