"""One run from top to bottom: its settings, then data, method.fit, predict, score and record."""

import math
import time
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ensembles import announcing
from ensembles.core.component import Options
from ensembles.core.console import progress, say, warn, working_on
from ensembles.core.digest import digest
from ensembles.core.errors import Diverged, OutOfTime, UserError
from ensembles.core.examples import Shape, Split
from ensembles.core.predictions import PART, Predictions
from ensembles.data.base import PARTS, Corpus, Data, Preprocessor
from ensembles.data.pieces import in_pieces
from ensembles.frozen import Pretrained
from ensembles.methods.base import Setup, Training
from ensembles.methods.ensemble import Ensemble
from ensembles.methods.shared.reuse import SharedMembers
from ensembles.settings import RunConfig
from ensembles.store import environment
from ensembles.store.atomic import locked, write_json
from ensembles.store.migrate import FORMAT
from ensembles.store.resources import Resources
from ensembles.store.runs import DESCRIPTION_FILE, PREDICTIONS_FILE, RunFolder, RunRecord, folder_name
from ensembles.store.tracking import Tracker, tracking
from ensembles.store.user_code import Code
from ensembles.tasks import task_for
from ensembles.tasks.base import Calibration
from ensembles.training.acceleration import Acceleration, choose_precision
from ensembles.training.devices import activate, resolve_device
from ensembles.training.duration import warn_if_long
from ensembles.training.trainer import Trainer


class Prepared(NamedTuple):
    """A run's split data and its untrained ensemble, with all that fitting needs."""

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
    deadline: float = math.inf
    """At this time of the clock, training saves a checkpoint and gives up."""
    sweep_runs: int = 1
    """The number of seeds that its sweep trains with these settings. Their runs can share compiled code."""
    swept: tuple[str, ...] = ()
    """The overrides in which it differs from the other runs of its command."""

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
        task = config.dataset.task_of(corpus.classes)
        config = config.for_task(task)
        if config.train.select == "auc" and len(corpus.classes) != 2:
            raise UserError(f"train.select=auc needs two classes, and there are {len(corpus.classes)}. Choose pr_auc.")
        if config.method.others() and not config.dataset.has_validation():
            name = config.method.name
            raise UserError(f"method={name} needs validation rows. Hold some out with dataset.valid_share=0.1.")
        return cls(config, resources, corpus, _pretrained(config, resources))

    @cached_property
    def others(self) -> list["Run"]:
        """The runs that this one builds on. They are ordinary runs, and share its `force` and `refit`."""
        runs = []
        # A candidate has its own method and K, so this run's values for those would mislabel it.
        swept = tuple(word for word in self.swept if not word.startswith(("method=", "method.", "K=")))
        for candidate in self.config.method.others():
            config = self.config.replace(**dict(candidate))
            pretrained = _pretrained(config, self.resources)
            runs.append(replace(self, config=config, pretrained=pretrained, swept=swept))
        return runs

    @cached_property
    def acceleration(self) -> Acceleration:
        config = self.config
        if config.plain or not config.method.neural:
            return Acceleration(plain=config.plain)
        precision = choose_precision(config.precision, self.resources.device, config.backbone.suits_bfloat16)
        return Acceleration(precision, config.compile, sweep_runs=self.sweep_runs)

    @cached_property
    def code(self) -> Code:
        return self.config.code()

    @cached_property
    def group(self) -> str:
        """A name that ends in a hash of all that decides the result but the seed. So all seeds' runs share it."""
        checksums = [weights.checksum for weights in self.pretrained]
        checksums += [other.group for other in self.others]
        setting = self.config.setting(self.acceleration.precision)
        deciding = [setting, self.corpus.fingerprint, checksums]
        if self.code:  # Our own code stays out, and has its classes' revisions in the settings.
            deciding.append(self.code)
        return self._name(digest(*deciding)[:12])

    @cached_property
    def id(self) -> str:
        return self._id(self.config.seed)

    @cached_property
    def folder(self) -> RunFolder:
        return self.folder_of(self.config.seed)

    def folder_of(self, seed: int) -> RunFolder:
        """The folder of the run that differs from this one in having this seed."""
        home = self.config.runs
        if self.config.refit:
            home = home / "refit"
        name = self._name(f"seed{seed}", self._id(seed))
        return RunFolder(home / name)

    @cached_property
    def source(self) -> str:
        """A hash of the source code, ours and the user's."""
        return environment.source_digest(self.code)

    @cached_property
    def redraws_test_set(self) -> bool:
        """Whether each seed has a test set of its own."""
        return self.config.dataset.redraws_test_set(self.corpus)

    @property
    def title(self) -> str:
        return announcing.title(self.config, self.swept)

    def ranking(self, asked: str | None, select: str) -> str:
        """The metric to compare runs by: the one that was asked for, or the task's usual one under `train.select`."""
        dataset = self.config.dataset
        classes = self.corpus.classes
        shape = Shape(kind=dataset.kind, classes=classes, task=dataset.task_of(classes))
        task = task_for(shape)
        if not asked:
            return task.ranking(select)
        if asked.removesuffix("_scaled") in task.rankings:
            return asked
        if not classes:
            problem = "does not suit a numeric target"
        elif asked == "auc":
            problem = f"needs two classes, and there are {len(classes)}"
        else:
            problem = f"does not suit {len(classes)} classes"
        raise UserError(f"--metric {asked} {problem}. Choose from: {', '.join(task.rankings)}.")

    def result(self, launched: float = math.inf) -> RunRecord:
        """The stored record if the run is finished. Otherwise train, from the last checkpoint if there is one.

        `force` does not apply to a record written since the time `launched`, so that a sweep trains each run once.
        """
        record = self._finished(launched)
        if record:
            return record
        others = [other.unless_diverged(launched) for other in self.others]
        with locked(self.folder.path):
            self.folder.recover()
            record = self._finished(launched)  # Another process may have finished it while we waited for the lock.
            if record:
                return record
            try:
                attempt = self.folder.begin(self.source, restart_if_changed=self.config.force)
                settings = self.config.dump()
                write_json(self.folder.settings_file, settings)
                with tracking(settings, self.config.method.marks, self.folder, self.group, attempt.token) as tracker:
                    with working_on(self.title):
                        record = self._train(tracker, attempt.source, others)
                    self.folder.publish(record)
                    tracker.finish(record)
            except OutOfTime:
                raise  # The run has not failed, and leaves no error in its folder.
            except Exception:
                self.folder.save_error(traceback.format_exc())
                raise
        return record

    def unless_diverged(self, launched: float = math.inf) -> Path | None:
        """Finish this run and return its folder, for another run to build on. It is None if training diverges."""
        try:
            if not self._stored(launched):
                self.result(launched)
        except Diverged as error:
            warn(f"Going on without {self.config.method.name}. {error}")
            return None
        return self.folder.path

    def _stored(self, launched: float) -> RunRecord | None:
        """The record of the finished and whole run, unless `force` asks for a new one."""
        if self.config.force and not self.folder.finished_since(launched):
            return None
        record = self.folder.record()
        if record is None or self.is_behind_its_parts(record):
            return None
        self.folder.check(record, [DESCRIPTION_FILE, PREDICTIONS_FILE])
        return record

    def is_behind_its_parts(self, record: RunRecord) -> bool:
        """Whether a run that this one builds on has other weights by now, as it may after `force`."""
        hashes_today = self._built_on()
        for run_id, hash_then in record.get("built_on", {}).items():
            if run_id in hashes_today and hashes_today[run_id] != hash_then:
                return True
        return False

    def _built_on(self) -> dict[str, str]:
        """A hash of the model of each of the `others` that is finished, by its id."""
        found = {}
        for other in self.others:
            with suppress(UserError):  # A blend has its own copy of a part that was deleted or damaged.
                checksums = other.folder.finished().get("checksums")
                found[other.id] = digest(checksums)[:16]
        return found

    def _finished(self, launched: float) -> RunRecord | None:
        """The stored record, if there is one. The user is then told that the run needs no training."""
        record = self._stored(launched)
        if record:
            self.folder.announce_finished(record, self.source)
        return record

    def trainer(self, checkpoints: Path | None = None) -> Trainer:
        return Trainer(
            self.resources.device,
            checkpoints,
            self.config.checkpoint_seconds,
            expected_stages=self.config.method.stages(),
            acceleration=self.acceleration,
            deadline=self.deadline,
        )

    def prepare(self, trainer: Trainer, quiet: bool = True) -> Prepared:
        """Split the data and build the untrained ensemble."""
        config = self.config
        resources = self.resources
        method = config.method
        activate(resources.device)
        if config.refit:
            data = config.dataset.prepare(self.corpus, config.seed, resources.device, refit=True)
        else:  # An extension's own `prepare` may lack that parameter.
            data = config.dataset.prepare(self.corpus, config.seed, resources.device)
        reader = method.reading_backbone(config.backbone)
        blueprint = reader.blueprint(resources) if reader else None
        if blueprint:
            data = in_pieces(data, blueprint, resources.device)
        if not quiet:
            announcing.say_what_trains(config, self.swept, data, resources.device, self.pretrained)
            announcing.say_notes_on_data(config.dataset, self.corpus, data)

        backbone = config.backbone.after(data.preprocessor)
        task = config.task(data.shape, data.shares)
        setup = Setup(backbone, data.shape, task, config.seed, resources)
        ensemble = method.build(setup).to(resources.device)
        columns = config.backbone.columns(data.raw, resources) if method.neural else []
        if not quiet and method.neural:
            warn_if_long(
                spare_loss=lambda: setup.member(0).loss,
                train=data.splits["train"].with_columns(columns),
                recipe=config.train,
                networks=method.networks(),
                budget=config.budget,
                backbone=config.backbone.name,
            )
        columns += method.columns(data.raw, resources)

        train, valid, test = (data.splits[part].with_columns(columns) for part in PARTS)
        recipe = config.train.for_rows(len(train))
        training = Training(setup, train, valid, recipe, trainer)
        if not method.neural or config.train.select != "last":
            training = training.with_validation()
        if not quiet and len(training.valid) > len(valid):
            say(f"  {method.name} needs validation rows, and takes {len(training.valid):,} of the training rows")
        return Prepared(data, ensemble, training, test)

    def restored(self, folder: RunFolder) -> Prepared:
        """Split the data, and give the ensemble the weights that this run has left in a folder."""
        prepared = self.prepare(self.trainer())
        prepared.ensemble.load(folder.path)
        prepared.ensemble.to(self.resources.device)  # Loading may build modules, such as a blend's parts.
        return prepared

    def _train(self, tracker: Tracker, source: str, others: Sequence[Path | None]) -> RunRecord:
        config = self.config
        method = config.method
        trainer = self.trainer(self.folder.checkpoints)
        trainer = replace(trainer, on_validation=tracker.log)
        data, ensemble, training, test = self.prepare(trainer, quiet=False)
        shared = self._shared_members(source)
        training = replace(training, shared=shared, finished=others)

        started = time.monotonic()
        method.fit(ensemble, training)
        # The clock misses the time before a resumed run was stopped, and the tallies miss outside learners.
        seconds_by_clock = time.monotonic() - started
        seconds_by_tallies = sum(tally.seconds for tally in trainer.tallies)
        seconds = max(seconds_by_clock, seconds_by_tallies)

        calibration = training.calibration(ensemble)
        factors = calibration.get("factors", ())
        if len(factors) == 2:  # With two classes, the first one's factor is the second one's threshold.
            positive_class = data.shape.classes[1]
            threshold = factors[0]
            rule = f"{positive_class} if its probability is above {threshold:.3f}"
            say(f"  By validation {config.train.threshold}, the answer is {rule}.")
        task = training.setup.task.calibrated(calibration)

        predictions: dict[str, Predictions] = {"valid": {}, "test": {}}
        metrics: dict[str, dict[str, float]] = {"valid": {}, "test": {}}
        for part, split in (("valid", training.valid), ("test", test)):
            if len(split):
                with progress(f"predicting the {part} split", len(split)) as shown:
                    predictions[part] = training.predict(ensemble, split, task, shown)
                metrics[part] = task.metrics(predictions[part])
        self._save_predictions(predictions["test"], predictions["valid"], data)
        save_model(self.folder.result, ensemble, data.preprocessor, data.shape, self.corpus.conventions, calibration)

        costs_of_others = [RunFolder(other).finished()["cost"] for other in others if other]
        machine = environment.describe(self.resources.device, source)
        return {
            "format": FORMAT,
            "id": self.id,
            "group": self.group,
            "marks": list(method.marks),
            "config": config.dump(),
            "code": self.code,
            "data": self._describe_data(data),
            "pretrained": [weights.recorded() for weights in self.pretrained],
            "params": self._count_parameters(ensemble),
            "metrics": metrics,
            "cost": _cost(trainer, seconds, costs_of_others),
            "checksums": self.folder.new_checksums(),
            "built_on": self._built_on(),
            "members": shared.offered if shared else {},
            "environment": machine | {"precision": self.acceleration.precision},
        }

    def _save_predictions(self, test: Predictions, valid: Predictions, data: Data) -> None:
        """Write both splits' predictions to one file. `parts_of` separates them again."""
        arrays = dict(test)
        if data.test_parts is not None:
            arrays[PART] = data.test_parts
        for name, array in valid.items():
            arrays[f"valid_{name}"] = array
        self.folder.save_predictions(arrays)

    def _shared_members(self, source: str) -> SharedMembers | None:
        """The other runs from which this one may take trained members, if its method shares any.

        Only runs of the same source code on the same kind of device share, and `force` takes from none.
        """
        config = self.config
        resources = self.resources
        # A subclass may train its members in another way, so the flag counts only on the method's own class.
        own_attributes = vars(type(config.method))
        if not own_attributes.get("shares_members"):
            return None
        setting = config.setting(self.acceleration.precision) | {"method": None, "seed": config.seed}
        checksums = [weights.checksum for weights in config.backbone.pretrained(resources)]
        key = digest(setting, self.corpus.fingerprint, checksums, source, resources.device.type, config.plain)
        if config.force:
            return SharedMembers([], key)
        # The runs of any method and any K, with this data set, backbone and seed.
        dataset = folder_name(config.dataset.name)
        backbone = folder_name(config.backbone.name)
        folders = config.runs.glob(f"{dataset}-*-{backbone}-K*-seed{config.seed}-*")
        return SharedMembers(sorted(folders), key)

    def _id(self, seed: int) -> str:
        return digest(self.group, seed)[:12]

    def _name(self, *ending: str) -> str:
        config = self.config
        names = [config.dataset.name, config.method.name]
        if config.method.neural:
            names.append(config.backbone.name)
        return folder_name(*names, f"K{config.K}", *ending)

    def _describe_data(self, data: Data) -> dict[str, Any]:
        return {
            "task": data.shape.task,
            "sizes": {part: len(split) for part, split in data.splits.items()},
            "fingerprint": self.corpus.fingerprint,
            "subset": self.config.dataset.is_subset(self.corpus) or len(data.raw) < len(self.corpus.raw),
            "redrawn": self.redraws_test_set,
            "notes": list(data.notes),
            **self.corpus.about,
        }

    def _count_parameters(self, ensemble: Ensemble) -> dict[str, int]:
        counts = ensemble.parameter_counts()
        outside_the_model = sum(weights.parameters for weights in self.pretrained)
        return counts | {"frozen": counts["frozen"] + outside_the_model}


def _pretrained(config: RunConfig, resources: Resources) -> list[Pretrained]:
    references = config.method.pretrained(resources)
    if config.method.neural:
        return references + config.backbone.pretrained(resources)
    return references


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
    description = {"classes": shape.classes, "preprocessor": preprocessor.dump(), "calibration": calibration or {}}
    if conventions:
        description["conventions"] = conventions.dump()
    if shape.target:
        description["target"] = shape.target.dump()
    write_json(folder / DESCRIPTION_FILE, description)


def _cost(trainer: Trainer, seconds: float, others: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """What training has cost, together with the costs of the `others` runs that this one builds on."""
    stages = []
    flops = []
    for tally in trainer.tallies:
        flops.append(tally.flops)
        for part in tally.parts:
            stages.append({"name": part["name"], "steps": part["steps"], "best_step": part["best_step"]})
    flops += [other["flops"] for other in others if other.get("flops")]  # Trees have none.
    others_seconds = sum(other["seconds"] for other in others)
    own_steps = sum(stage["steps"] for stage in stages)
    others_steps = sum(other["steps"] for other in others)
    return {
        "seconds": round(seconds + others_seconds, 3),
        "steps": own_steps + others_steps,
        "flops": sum(flops) if flops else None,
        "peak_memory": environment.peak_memory(trainer.device),
        "stages": stages,
    }
