"""One run from top to bottom: its settings, then data, method.fit, predict, score and record."""

import math
import time
import traceback
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from ensembles.backbones.base import Backbone
from ensembles.core.choices import targets
from ensembles.core.component import Options, locate
from ensembles.core.console import say, warn
from ensembles.core.digest import digest
from ensembles.core.errors import UserError
from ensembles.core.examples import Shape, Split, TaskName
from ensembles.data.base import PARTS, Corpus, Data, Dataset, Preprocessor
from ensembles.frozen import Pretrained
from ensembles.methods.base import Method, Setup, Training
from ensembles.methods.ensemble import Ensemble
from ensembles.methods.sane import LossSettings
from ensembles.methods.shared.reuse import SharedMembers
from ensembles.store import environment
from ensembles.store.atomic import locked, write_json
from ensembles.store.resources import Resources
from ensembles.store.runs import DESCRIPTION_FILE, FORMAT, PREDICTIONS_FILE, RunFolder, RunRecord, folder_name
from ensembles.store.tracking import Tracker, WandbSettings, tracking
from ensembles.tasks import TASKS, task_for
from ensembles.tasks.base import Calibration, Task
from ensembles.training.acceleration import Acceleration, Precision, choose_precision
from ensembles.training.devices import activate, resolve_device
from ensembles.training.duration import warn_if_long
from ensembles.training.recipe import Recipe
from ensembles.training.trainer import Trainer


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

    def for_task(self, task: TaskName) -> "RunConfig":
        """These settings, once they are known to suit the task. A recipe made for classes chooses numbers by NLL."""
        method, dataset, select = self.method, self.dataset, self.train.select
        if task not in method.tasks:
            known = {name: locate(target, Method) for name, target in targets("method").items()}
            choices = [name for name, each in known.items() if task in each.tasks and dataset.kind in each.kinds]
            problem = f"method={method.name} does not work for {task} (dataset={dataset.name})"
            raise UserError(f"{problem}. Choose from: {', '.join(choices)}.")
        method.check_task(task)
        if task != "regression" and self.train.squared_error:
            raise UserError(f"train.squared_error=true is for regression, and dataset={dataset.name} is {task}.")
        if TASKS[task].criterion(select) == select:
            return self
        return self.replace(train=self.train.replace(select=TASKS[task].criterion(select)))

    def task(self, shape: Shape) -> Task:
        """The task with this run's loss. Outside learners predict a number without its variance."""
        return task_for(shape, self.train.label_smoothing, self.train.squared_error or not self.method.neural)


class Prepared(NamedTuple):
    data: Data
    ensemble: Ensemble
    training: Training
    test: Split


@dataclass(frozen=True)
class Run:
    config: RunConfig
    resources: Resources
    corpus: Corpus
    pretrained: list[Pretrained]

    @classmethod
    def of(cls, config: RunConfig, download: bool = True) -> "Run":
        """Read what the run's identity depends on. Nothing is written under `runs_dir` yet."""
        resources = Resources(
            Path(config.data_dir).expanduser(),
            resolve_device(config.device),
            config.dataset.stand_in,
            download=download,
        )
        corpus = config.dataset.corpus(resources)
        config = config.for_task(config.dataset.task_of(corpus.classes))
        pretrained = config.method.pretrained(resources)
        if config.method.neural:
            pretrained += config.backbone.pretrained(resources)
        return cls(config, resources, corpus, pretrained)

    @cached_property
    def acceleration(self) -> Acceleration:
        config = self.config
        if config.plain or not config.method.neural:
            return Acceleration(plain=config.plain)
        precision = choose_precision(config.precision, self.resources.device, config.backbone.suits_bfloat16)
        return Acceleration(precision, config.compile)

    @cached_property
    def group(self) -> str:
        """Shared by the runs that differ in their seed alone."""
        checksums = [weights.checksum for weights in self.pretrained]
        return self._name(
            digest(self.config.setting(self.acceleration.precision), self.corpus.fingerprint, checksums)[:12]
        )

    @cached_property
    def id(self) -> str:
        return digest(self.group, self.config.seed)[:12]

    @cached_property
    def folder(self) -> RunFolder:
        return RunFolder(self.config.runs / self._name(f"seed{self.config.seed}", self.id))

    @cached_property
    def source(self) -> str:
        return environment.source_digest(self.config.method, self.config.backbone, self.config.dataset)

    @cached_property
    def redraws_test_set(self) -> bool:
        """Whether each seed has a test set of its own."""
        first, *others = (self.config.dataset.split(self.corpus, seed)["test"] for seed in range(3))
        return not all(np.array_equal(first, other) for other in others)

    def ranking(self, asked: str | None, select: str) -> str:
        """The metric to compare runs by: the one that was asked for, or the task's usual one under `train.select`."""
        dataset, classes = self.config.dataset, self.corpus.classes
        task = task_for(Shape(kind=dataset.kind, classes=classes, task=dataset.task_of(classes)))
        if asked and asked.removesuffix("_scaled") not in task.rankings:
            what = f"{len(classes)} classes" if classes else "a numeric target"
            problem = "needs two classes, and there are" if asked == "auc" and classes else "does not suit"
            raise UserError(f"--metric {asked} {problem} {what}. Choose from: {', '.join(task.rankings)}.")
        return asked or task.ranking(select)

    def result(self, launched: float = math.inf) -> RunRecord:
        """The stored record if the run is finished. Otherwise train, from the last checkpoint if there is one.

        `force` does not apply to a record written since the time `launched`, so that a sweep trains each run once.
        """
        if record := self._finished(launched):
            return record
        with locked(self.folder.path):
            self.folder.recover()
            if record := self._finished(launched):
                return record
            try:
                attempt = self.folder.begin(self.source, restart_if_changed=self.config.force)
                write_json(self.folder.settings_file, settings := self.config.dump())
                with tracking(settings, self.config.method.marks, self.folder, self.group, attempt.token) as tracker:
                    record = self._train(tracker, attempt.source)
                    self.folder.publish(record)
                    tracker.finish(record)
            except Exception:
                self.folder.save_error(traceback.format_exc())
                raise
        return record

    def _finished(self, launched: float) -> RunRecord | None:
        record = None if self.config.force and not self.folder.finished_since(launched) else self.folder.record()
        if record:
            self.folder.check(record, [DESCRIPTION_FILE, PREDICTIONS_FILE])
            say(f"{self.folder.path} is already finished; force=true trains it anew.")
            if record["environment"]["source"] != self.source:
                warn("The source code has changed since this run began.")
            if self.folder.has_checkpoints():
                warn("This is the old result: a forced training of this run is unfinished, and force=true resumes it.")
        return record

    def trainer(self, checkpoints: Path | None = None) -> Trainer:
        config, device = self.config, self.resources.device
        stages, seconds = config.method.stages(), config.checkpoint_seconds
        return Trainer(device, checkpoints, seconds, expected_stages=stages, acceleration=self.acceleration)

    def prepare(self, trainer: Trainer, quiet: bool = True) -> Prepared:
        """Split the data and build the untrained ensemble."""
        config, resources, method = self.config, self.resources, self.config.method
        activate(resources.device, config.plain)
        data = config.dataset.prepare(self.corpus, config.seed, resources.device)
        if not quiet:
            self._announce(data)
        setup = Setup(config.backbone, data.shape, config.task(data.shape), config.seed, resources)
        ensemble = method.build(setup).to(resources.device)
        columns = config.backbone.columns(data.raw, resources) if method.neural else []
        if not quiet and method.neural:
            examples, work = data.splits["train"].with_columns(columns), (config.train, method.networks())
            warn_if_long(lambda: setup.member(0).loss, examples, *work, config.budget, config.backbone.name)
        columns += method.columns(data.raw, resources)
        train, valid, test = (data.splits[part].with_columns(columns) for part in PARTS)
        training = Training(setup, train, valid, config.train, trainer)
        if not method.neural or config.train.select != "last":
            training = training.with_validation()
        if not quiet and len(training.valid) > len(valid):
            say(f"  {method.name} needs validation rows, and takes {len(training.valid):,} of the training rows")
        return Prepared(data, ensemble, training, test)

    def restored(self, folder: RunFolder) -> Prepared:
        """Split the data, and give the ensemble the weights that this run has left in a folder."""
        prepared = self.prepare(self.trainer())
        prepared.ensemble.load(folder.path)
        return prepared

    def _announce(self, data: Data) -> None:
        config = self.config
        method, dataset, recipe = config.method, config.dataset, config.train
        what, how = [method.name, *(f"[{mark}]" for mark in method.marks)], f"budget={config.budget}"
        if method.neural:
            what.append(f"({config.backbone.name}, K={config.K})")
            epochs = f"up to {recipe.epochs}" if recipe.patience else recipe.epochs
            how += f", {epochs} epochs, batch {recipe.batch_size}, lr {recipe.lr:g}"
        sizes = " / ".join(f"{len(split):,}" for split in data.splits.values())
        source = f"a generated stand-in for {dataset.name}" if dataset.stand_in and dataset.source else dataset.name
        where = f"seed {config.seed}, on {self.resources.device}"
        say(f"Training {' '.join(what)} on {source} ({sizes} train / valid / test), {where}")
        say(f"  {how}" + "".join(dict.fromkeys(f", pretrained {weights.name}" for weights in self.pretrained)))
        if self._is_subset():
            warn(f"This copy of {dataset.name} is a subset: the full set has {dataset.full_size:,} examples.")
        for note in filter(None, (*data.notes, dataset.hint)):
            say(f"  {note}")

    def _train(self, tracker: Tracker, source: str) -> RunRecord:
        config, method, device = self.config, self.config.method, self.resources.device
        trainer = replace(self.trainer(self.folder.checkpoints), on_validation=tracker.log)
        data, ensemble, training, test = self.prepare(trainer, quiet=False)
        training = replace(training, shared=(shared := self._shared_members(source)))

        started = time.monotonic()
        method.fit(ensemble, training)
        seconds = max(time.monotonic() - started, sum(tally.seconds for tally in trainer.tallies))

        calibration = training.calibration(ensemble)
        task, splits = training.setup.task.calibrated(calibration), {"valid": training.valid, "test": test}
        found = {part: training.predict(ensemble, split, task) for part, split in splits.items() if len(split)}
        on_valid = {f"valid_{name}": array for name, array in found.get("valid", {}).items()}
        self.folder.save_predictions(found["test"] | on_valid)
        save_model(self.folder.result, ensemble, data.preprocessor, data.shape, self.corpus.conventions, calibration)
        return {
            "format": FORMAT,
            "id": self.id,
            "group": self.group,
            "marks": list(method.marks),
            "config": config.dump(),
            "data": self._describe_data(data),
            "pretrained": [asdict(weights) for weights in self.pretrained],
            "params": self._count_parameters(ensemble),
            "metrics": {part: task.metrics(found[part]) if part in found else {} for part in splits},
            "cost": _cost(trainer, seconds),
            "checksums": self.folder.new_checksums(),
            "members": shared.offered if shared else {},
            "environment": environment.describe(device, source) | {"precision": self.acceleration.precision},
        }

    def _shared_members(self, source: str) -> SharedMembers | None:
        """Only runs of the same source code on the same kind of device share, and `force` takes from none."""
        config, resources = self.config, self.resources
        if not vars(type(config.method)).get("shares_members"):
            return None
        setting = config.setting(self.acceleration.precision) | {"method": None, "seed": config.seed}
        checksums = [weights.checksum for weights in config.backbone.pretrained(resources)]
        key = digest(setting, self.corpus.fingerprint, checksums, source, resources.device.type, config.plain)
        pattern = f"{folder_name(config.dataset.name)}-*-{folder_name(config.backbone.name)}-K*-seed{config.seed}-*"
        return SharedMembers([] if config.force else sorted(config.runs.glob(pattern)), key)

    def _name(self, *ending: str) -> str:
        config = self.config
        backbone = [config.backbone.name] if config.method.neural else []
        return folder_name(config.dataset.name, config.method.name, *backbone, f"K{config.K}", *ending)

    def _is_subset(self) -> bool:
        dataset = self.config.dataset
        return not dataset.stand_in and len(self.corpus.raw) < (dataset.full_size or 0)

    def _describe_data(self, data: Data) -> dict[str, Any]:
        return {
            "task": data.shape.task,
            "sizes": {part: len(split) for part, split in data.splits.items()},
            "fingerprint": self.corpus.fingerprint,
            "subset": self._is_subset() or len(data.raw) < len(self.corpus.raw),
            "redrawn": self.redraws_test_set,
            "notes": list(data.notes),
            **self.corpus.about,
        }

    def _count_parameters(self, ensemble: Ensemble) -> dict[str, int]:
        counts = ensemble.parameter_counts()
        return counts | {"frozen": counts["frozen"] + sum(weights.parameters for weights in self.pretrained)}


def save_model(
    folder: Path,
    ensemble: Ensemble,
    preprocessor: Preprocessor,
    shape: Shape,
    conventions: Options | None = None,
    calibration: Calibration | None = None,
) -> None:
    """Write the weights, and all else that predicting needs beside the run's record."""
    ensemble.save(folder)
    optional = {name: part.dump() for name, part in (("conventions", conventions), ("target", shape.target)) if part}
    description = {"classes": shape.classes, "preprocessor": preprocessor.dump(), "calibration": calibration or {}}
    write_json(folder / DESCRIPTION_FILE, description | optional)


def _cost(trainer: Trainer, seconds: float) -> dict[str, Any]:
    tallies = trainer.tallies
    stages = [{key: part[key] for key in ("name", "steps", "best_step")} for each in tallies for part in each.parts]
    return {
        "seconds": round(seconds, 3),
        "steps": sum(stage["steps"] for stage in stages),
        "flops": sum(tally.flops for tally in tallies) if tallies else None,
        "peak_memory": environment.peak_memory(trainer.device),
        "stages": stages,
    }
