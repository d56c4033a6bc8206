"""A trained model, and loading it from a run's folder to predict."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ensembles.core.errors import Diverged, UserError, reading
from ensembles.core.examples import Raw, Shape, Split
from ensembles.core.seeding import private_randomness
from ensembles.core.targets import TargetScale
from ensembles.data.base import Preprocessor
from ensembles.data.readers.conventions import Conventions
from ensembles.methods.base import Setup
from ensembles.methods.ensemble import Ensemble, predict
from ensembles.run import RunConfig
from ensembles.store.atomic import read_json
from ensembles.store.extensions import check_targets
from ensembles.store.resources import Resources
from ensembles.store.runs import DESCRIPTION_FILE, RunFolder
from ensembles.tasks.base import Calibration, Predictions, Task
from ensembles.training.devices import resolve_device

NO_CONVENTIONS = Conventions()


@dataclass(frozen=True)
class Model:
    config: RunConfig
    shape: Shape
    preprocessor: Preprocessor
    ensemble: Ensemble
    resources: Resources
    checksums: dict[str, str]
    """The checksums of the pretrained weights that the run was trained with, by name."""
    about: dict[str, Any] = field(default_factory=dict)
    """The description of the run's data set, from the `data` entry of its record."""
    conventions: Conventions = NO_CONVENTIONS
    calibration: Calibration | None = None

    @property
    def task(self) -> Task:
        return self.config.task(self.shape).calibrated(self.calibration or {})

    def check_usable(self) -> None:
        method, backbone, resources = self.config.method, self.config.backbone, self.resources
        if self.ensemble.reads_labels:
            raise UserError(f"{method.name} is an oracle: it needs the true labels, so it cannot predict.")
        for weights in method.pretrained(resources) + (backbone.encoders(resources) if method.neural else []):
            if not {weights.checksum, weights.released_checksum} & set(self.checksums.values()):
                raise UserError(f"The {weights.name} weights found here are not those that trained this run.")

    @private_randomness()
    def predict(self, examples: Any) -> Predictions:
        """Predictions for examples in the form of `Raw.values`. `shape.classes` names the columns of `probs`."""
        self.check_usable()
        raw, device = Raw(examples), self.resources.device
        if not len(raw):
            raise UserError("There are no examples to predict.")
        method, backbone, resources = self.config.method, self.config.backbone, self.resources
        columns = [self.preprocessor.column(raw, device), *(backbone.columns(raw, resources) if method.neural else [])]
        columns += method.columns(raw, resources)
        split = Split(tuple(columns), np.arange(len(raw)), torch.zeros(len(raw), dtype=torch.long, device=device))
        try:
            return predict(self.ensemble, split, self.task, self.shape.kind)
        except Diverged as error:
            raise UserError("The predictions are not finite: some input is far beyond the training data.") from error


@private_randomness()
def load_model(run: str | Path, device: str = "cpu", data_dir: str | Path | None = None) -> Model:
    """Load a finished run's model. `data_dir`, by default the run's own, is where to look for a frozen encoder."""
    folder = Path(run)
    record = RunFolder(folder).finished()
    with reading(folder / "record.json"):
        check_targets(record["config"], folder)
        config = RunConfig.model_validate(record["config"])
    RunFolder(folder).check(record, [DESCRIPTION_FILE])
    with reading(folder / DESCRIPTION_FILE):
        description = read_json(folder / DESCRIPTION_FILE)
        check_targets(description, folder)
        preprocessor = Preprocessor.model_validate(description["preprocessor"])
        target = TargetScale.model_validate(description["target"]) if "target" in description else None
        shape = config.dataset.shape(preprocessor, tuple(description["classes"]), target)
        stored = description.get("conventions")
        conventions = Conventions.model_validate(stored) if stored else Conventions.of_settings(config.dataset)
    ensemble = config.method.build(Setup(config.backbone, shape, config.task(shape), config.seed, resources=None))
    ensemble.load(folder)
    config = config.replace(method=config.method.as_fitted(ensemble))
    where = Path(data_dir or config.data_dir).expanduser()
    resources = Resources(where, resolve_device(device), config.dataset.stand_in)
    checksums = {weights["name"]: weights["checksum"] for weights in record["pretrained"]}
    ensemble.to(resources.device)
    about, calibration = record["data"], description.get("calibration")
    return Model(config, shape, preprocessor, ensemble, resources, checksums, about, conventions, calibration)
