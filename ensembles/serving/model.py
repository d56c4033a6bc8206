"""A trained model, and loading it from a run's folder to predict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ensembles.core.errors import Diverged, MissingData, UserError, reading
from ensembles.core.examples import Column, Raw, Shape, Split
from ensembles.core.seeding import private_randomness
from ensembles.core.targets import TargetScale
from ensembles.data.base import Preprocessor
from ensembles.data.own.base import NONE
from ensembles.data.readers.column_types import Number
from ensembles.data.readers.conventions import Conventions
from ensembles.data.readers.schema import Schema
from ensembles.data.tables import TableEncoder
from ensembles.frozen import Pretrained
from ensembles.methods.base import Setup
from ensembles.methods.ensemble import Ensemble, predict
from ensembles.run import RunConfig
from ensembles.serving.means import Together, mean_of, shared_reader, shared_scale
from ensembles.store.extensions import check_targets
from ensembles.store.resources import Resources, default_data_dir
from ensembles.store.runs import DESCRIPTION_FILE, RunFolder
from ensembles.store.user_code import changed
from ensembles.tasks.base import Calibration, Predictions, Task
from ensembles.training.devices import resolve_device

NO_CONVENTIONS = Conventions()


class Allowed(NamedTuple):
    """What loading a run does only if the user says so."""

    download: bool = False
    """Download what the run names, also where we ship no checksum for it."""
    changed_code: bool = False
    """Predict with the user's code as it is today, although other code trained the run."""


NOTHING_MORE = Allowed()


class InFloat64(Column):
    def __init__(self, column: Column) -> None:
        self.column = column

    def take(self, rows: np.ndarray, augment: bool) -> dict[str, torch.Tensor]:
        return {name: tensor.double() for name, tensor in self.column.take(rows, augment).items()}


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
    in_float64: bool = False
    """Whether the ensemble's weights have been widened to float64, which its inputs must then be too."""
    parts: tuple["Model", ...] = ()
    """The models whose mean this is, if it is one. Its own preprocessor then serves only to read examples."""

    @property
    def task(self) -> Task:
        return self.config.task(self.shape).calibrated(self.calibration or {})

    @cached_property
    def schema(self) -> Schema:
        """The columns of a model of tables. Those of one that was trained on an array are called 1, 2, 3 and so on."""
        if isinstance(self.preprocessor, TableEncoder):
            return self.preprocessor.schema_under(self.conventions)
        number = Number(missing=self.conventions.missing, mark=self.conventions.decimal)
        return Schema(columns={str(position + 1): number for position in range(self.shape.size[0])})

    @property
    def group_column(self) -> str | None:
        """The column whose groups its splits kept together."""
        return self._split_column("group")

    @property
    def time_column(self) -> str | None:
        return self._split_column("time")

    def _split_column(self, setting: str) -> str | None:
        name = self.about.get(setting) or getattr(self.config.dataset, setting, None)
        return None if name == NONE else name

    def check_usable(self) -> None:
        if self.parts:
            for part in self.parts:
                replace(part, resources=self.resources).check_usable()
            return
        if self.ensemble.reads_labels:
            raise UserError(f"{self.config.method.name} is an oracle: it needs the true labels, so it cannot predict.")
        trained_with = set(self.checksums.values())
        for weights in self._encoders():
            if weights.checksum not in trained_with and weights.released_checksum not in trained_with:
                raise UserError(f"The {weights.name} weights found here are not those that trained this run.")

    def _encoders(self) -> list[Pretrained]:
        method = self.config.method
        resources = self.resources
        try:
            encoders = list(method.pretrained(resources))
            if method.neural:
                encoders += self.config.backbone.encoders(resources)
            return encoders
        except MissingData as error:
            problem = str(error).partition("\n")[0]
            remedy = f"Name the data folder that holds it with --data-dir. This one was {resources.data_dir.absolute()}"
            if error.downloadable:
                remedy += ". If you trust the run, --allow-download fetches it"
            raise MissingData(f"{problem}\n{remedy}.", error.lacking, error.downloadable) from error

    @private_randomness()
    def predict(self, examples: Any) -> Predictions:
        """Predictions for examples in the form of `Raw.values`. `shape.classes` names the columns of `probs`."""
        if self.parts:
            found = [replace(part, resources=self.resources).predict(examples) for part in self.parts]
            return mean_of(found, self.task)
        self.check_usable()
        raw = Raw(examples)
        device = self.resources.device
        if not len(raw):
            raise UserError("There are no examples to predict.")
        method = self.config.method
        columns = [self.preprocessor.column(raw, device)]
        if method.neural:
            columns += self.config.backbone.columns(raw, self.resources)
        columns += method.columns(raw, self.resources)
        if self.in_float64:
            columns = [InFloat64(column) for column in columns]
        no_labels = torch.zeros(len(raw), dtype=torch.long, device=device)
        split = Split(tuple(columns), np.arange(len(raw)), no_labels)
        try:
            return predict(self.ensemble, split, self.task, self.shape.kind)
        except Diverged as error:
            raise UserError("The predictions are not finite: some input is far beyond the training data.") from error


def load_model(
    run: str | Path, device: str = "cpu", data_dir: str | Path | None = None, allowed: Allowed = NOTHING_MORE
) -> Model:
    """Load a finished run's model. `data_dir` is where to look for a frozen encoder.

    The run may be untrusted, so it decides neither which code is imported, nor where to read, nor what to download.
    """
    folder = RunFolder(Path(run))
    record = folder.finished()
    parts = [load_model(part.path, device, data_dir, allowed) for part in folder.parts()]
    if parts:
        return _mean_model(parts, folder)
    with reading(folder.path / "record.json"):
        check_targets(record["config"], folder.path)
        # This comes before the settings are checked, since an edited class may no longer take them.
        edited = [] if allowed.changed_code else changed(record["code"], record["config"])
        if edited:
            raise UserError(
                f"{', '.join(edited)} has changed since {folder.path} was trained, so it may predict something else.\n"
                "Restore the code, or train anew with the run's command. If the edit leaves the model as it was, add "
                "--allow-changed-code."
            )
        config = RunConfig.model_validate(record["config"])
    folder.check(record, [DESCRIPTION_FILE])
    description = folder.description()
    with reading(folder.path / DESCRIPTION_FILE):
        check_targets(description, folder.path)
    resources = Resources(
        Path(data_dir).expanduser() if data_dir else default_data_dir(),
        resolve_device(device),
        config.dataset.stand_in,
        download=allowed.download or "verified",
    )
    checksums = {weights["name"]: weights["checksum"] for weights in record["pretrained"]}
    model = rebuilt(config, description, folder.path, resources)
    fitted = config.replace(method=config.method.as_fitted(model.ensemble))
    return replace(model, config=fitted, checksums=checksums, about=record["data"])


def _mean_model(parts: Sequence[Model], folder: RunFolder) -> Model:
    scales = [part.shape.target for part in parts if part.shape.target]
    return replace(
        parts[0],
        shape=parts[0].shape.replace(target=shared_scale(scales)),
        preprocessor=shared_reader([part.preprocessor for part in parts]),
        ensemble=Together([part.ensemble for part in parts]),
        about=folder.finished()["data"],
        calibration=folder.description().get("calibration"),
        parts=tuple(parts),
    )


@private_randomness()
def rebuilt(config: RunConfig, description: Mapping[str, Any], folder: Path, resources: Resources) -> Model:
    """The model whose weights and description `save_model` has written to a folder."""
    with reading(folder / DESCRIPTION_FILE):
        preprocessor = Preprocessor.model_validate(description["preprocessor"])
        target = TargetScale.model_validate(description["target"]) if "target" in description else None
        shape = config.dataset.shape(preprocessor, tuple(description["classes"]), target)
        stored = description.get("conventions")
        conventions = Conventions.model_validate(stored) if stored else Conventions.of_settings(config.dataset)
    setup = Setup(config.backbone, shape, config.task(shape), config.seed, resources=None)
    ensemble = config.method.build(setup)
    ensemble.load(folder)
    ensemble.to(resources.device)
    calibration = description.get("calibration")
    return Model(
        config, shape, preprocessor, ensemble, resources, checksums={}, conventions=conventions, calibration=calibration
    )
