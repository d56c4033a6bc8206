"""A run's settings, typed and checked once."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, ValidationError

from ensembles.backbones.base import Backbone
from ensembles.choices import targets
from ensembles.component import Component, Options, locate
from ensembles.data.base import Dataset
from ensembles.errors import UserError
from ensembles.methods.base import Method
from ensembles.methods.sane import LossSettings
from ensembles.training.acceleration import Precision
from ensembles.training.recipe import Recipe

KIND_NAMES = {"table": "tables", "image": "images", "text": "texts", "tags": "tag sequences"}
SHARED = {"method.K": "K", "method.loss": "loss", "method.encoder": "gate_encoder"}
"""Settings that methods take from the top level, under the names that users know."""


class WandbSettings(Options):
    mode: Literal["disabled", "offline", "online"]
    project: str
    entity: str | None


class RunConfig(Options):
    """configs/train.yaml describes each field."""

    K: PositiveInt
    seed: NonNegativeInt
    tuned_seed: int | None = None
    loss: LossSettings
    gate_encoder: dict[str, Any]
    method: Method
    backbone: Backbone
    dataset: Dataset
    train: Recipe
    budget: str
    data_dir: str
    runs_dir: str
    force: bool
    device: str
    precision: Precision | Literal["auto"] = "auto"
    compile: bool | Literal["auto"] = "auto"
    plain: bool = False
    threads: PositiveInt | None
    jobs_per_gpu: PositiveInt
    checkpoint_seconds: NonNegativeFloat
    wandb: WandbSettings

    @property
    def runs(self) -> Path:
        return Path(self.runs_dir).expanduser()

    def setting(self, precision: Precision = "float32") -> dict[str, Any]:
        """What decides the result, apart from the seed and the content of the data and of pretrained weights."""
        setting: dict[str, Any] = {"method": self.method.identity(), "dataset": self.dataset.identity()}
        if self.method.neural:
            setting |= {"backbone": self.backbone.identity(), "train": self.train.identity(), "precision": precision}
        return setting


def parse_config(values: Mapping[str, Any]) -> RunConfig:
    """Check resolved settings, and put the backbone and the recipe as the method will use them."""
    _check_kinds(values)
    try:
        config = RunConfig.model_validate(values)
        if config.tuned_seed not in (None, config.seed):
            raise UserError(
                f"These settings were tuned on seed {config.tuned_seed}'s validation rows, some of which are test rows "
                f"of seed {config.seed}. Tune each seed: ensembles tune ... seed=0,1,2."
            )
        if config.plain and (config.precision == "bfloat16" or config.compile is True):
            raise UserError("plain=true means float32 and no compiling. Drop precision=bfloat16 and compile=true.")
        method = config.method
        method.check(config.dataset.kind)
        return config.replace(
            K=getattr(method, "K", 1), backbone=method.backbone(config.backbone), train=method.recipe(config.train)
        )
    except ValidationError as error:
        raise UserError(_explain(error)) from error


def _class_of(group: str, base: type[Component], values: Mapping[str, Any]) -> Any:
    try:
        return locate(values[group]["_target_"], base)
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{group} needs a `_target_` that names its class: {error}.") from error


def _check_kinds(values: Mapping[str, Any]) -> None:
    """Comes before the values are checked, because a data set's recipe need not fit an unsuitable backbone."""
    kind = _class_of("dataset", Dataset, values).kind
    for group, base in (("method", Method), ("backbone", Backbone)):
        if kind not in _class_of(group, base, values).kinds:
            choices = [name for name, target in targets(group).items() if kind in locate(target, base).kinds]
            raise UserError(
                f"{group}={values[group].get('name')} does not work on {KIND_NAMES[kind]} "
                f"(dataset={values['dataset'].get('name')}). Choose from: {', '.join(choices)}."
            )


def _explain(error: ValidationError) -> str:
    lines: dict[str, None] = {}
    for problem in error.errors():
        key = ".".join(map(str, problem["loc"]))
        for inner, outer in SHARED.items():
            if key == inner or key.startswith(f"{inner}."):
                key = outer + key.removeprefix(inner)
        message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if problem["type"] == "extra_forbidden":
            lines[f"{key} is not a known setting."] = None
        elif isinstance(problem["input"], Mapping):
            lines[f"{key}: {message}."] = None
        else:
            lines[f"{key}={problem['input']} {message}."] = None
    return "\n".join(lines)
