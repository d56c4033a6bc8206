"""All the settings of one run."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from ensembles.core.choices import targets
from ensembles.core.component import Component, locate
from ensembles.core.errors import UserError
from ensembles.core.examples import TaskName
from ensembles.data.base import Dataset
from ensembles.methods.base import Candidate, Method
from ensembles.methods.sane import LossSettings
from ensembles.store.tracking import WandbSettings
from ensembles.store.user_code import Code, user_code
from ensembles.training.acceleration import Precision


class RunConfig(Candidate):
    """configs/train.yaml describes each field."""

    seed: NonNegativeInt
    tuned_seed: int | None = None
    loss: LossSettings
    gate_encoder: dict[str, Any]
    dataset: Dataset
    budget: str
    data_dir: str
    runs_dir: str
    refit: bool = False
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
        setting = self.training() | {"dataset": self.dataset.identity()}
        if self.method.neural:
            setting |= {"precision": precision}
        if self.refit:
            setting |= {"refit": True}
        return setting

    def code(self) -> Code:
        """The user's own code that decides the result. An outside learner does not use the backbone."""
        parts: list[Component] = [self.method, self.dataset]
        if self.method.neural:
            parts.append(self.backbone)
        return user_code([part.dump() for part in parts])

    def for_task(self, task: TaskName) -> Self:
        if task not in self.method.tasks:
            choices = []
            for name, target in targets("method").items():
                method = locate(target, Method)
                if task in method.tasks and self.dataset.kind in method.kinds:
                    choices.append(name)
            problem = f"method={self.method.name} does not work for {task} (dataset={self.dataset.name})"
            raise UserError(f"{problem}. Choose from: {', '.join(choices)}.")
        return super().for_task(task)
