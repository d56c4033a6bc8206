"""Measuring finished runs on their test rows, on new data, on strangers and under shift. No run is changed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from ensembles.core.console import say, warn
from ensembles.core.digest import digest
from ensembles.core.errors import MissingData, UserError, reading
from ensembles.core.examples import Raw
from ensembles.core.parts import cut
from ensembles.core.predictions import parts_of
from ensembles.core.scoring import scoring_behind
from ensembles.data.tables import TableEncoder
from ensembles.experiments.evaluation import known_data, uncertainty
from ensembles.experiments.evaluation.known_data import HeldOut
from ensembles.experiments.evaluation.labelled import Labelled, Labelling, read_labelled, read_unlabelled
from ensembles.experiments.evaluation.passing import Predictor, passing_predictor
from ensembles.experiments.evaluation.shifts import SEVERITIES, chosen_shifts, shifted
from ensembles.experiments.evaluation.uncertainty import Measurement
from ensembles.serving.inputs import Reading
from ensembles.serving.model import NOTHING_MORE, Allowed, Model, load_model
from ensembles.store.runs import DESCRIPTION_FILE, RunFolder
from ensembles.tasks.base import Predictions
from ensembles.training.devices import resolve_device

T = TypeVar("T")
DRIFT = 0.02
"""Another device or precision may move a probability by this much, or a number by this many of its sds."""
WITHOUT_SHIFT = "Only --shift needs them: the test scores, --data and --strangers work without."


class Condition(NamedTuple):
    """A set of examples, by its name in the CSV. Only a shift has a severity above 0."""

    data: str
    severity: int = 0


TEST = Condition("test")
Measurements = dict[Condition, Measurement]
Cuts = Mapping[str, np.ndarray | None]
"""The runs that will get verdicts, by id. Each has the cut of its test rows, or None if seeds redraw those."""


@dataclass(frozen=True)
class Request:
    """What to measure beyond the runs' own test rows."""

    data: Mapping[Condition, Path] = field(default_factory=dict)
    strangers: Mapping[Condition, str] = field(default_factory=dict)
    """Each is a path, or the name of a data set."""
    shifts: Sequence[str] = ()
    reading: Reading = field(default_factory=Reading)
    labelling: Labelling = field(default_factory=Labelling)
    device: str = "cpu"
    data_dir: Path | None = None
    allowed: Allowed = NOTHING_MORE


def conditions(kind: str, sources: Sequence[T]) -> dict[Condition, T]:
    """One source is called `kind` alone. Several are `kind:NAME`, and numbered too if they share their names."""
    distinct = list(dict.fromkeys(sources))
    names = [Path(str(source)).name or str(source) for source in distinct]
    if len(set(names)) < len(names):
        names = [f"{number}:{name}" for number, name in enumerate(names, 1)]
    pairs = zip(names, distinct, strict=True)
    return {Condition(f"{kind}:{name}" if len(names) > 1 else kind): source for name, source in pairs}


class Subject:
    """A run under evaluation. Its model is loaded only if it has to predict."""

    def __init__(self, folder: RunFolder, data_dir: Path | None, allowed: Allowed, cuts: Cuts) -> None:
        self.folder, self.record, self.data_dir = folder, folder.finished(), data_dir
        self.allowed = allowed
        self.gets_verdicts, self.cut = self.record["id"] in cuts, cuts.get(self.record["id"])
        test, valid = parts_of(folder.predictions())
        self.temperature = scoring_behind(valid).temperature(valid) if valid else None
        with reading(folder.path / DESCRIPTION_FILE):
            self.factors = folder.description().get("calibration", {}).get("factors", ())
        fitted = {} if self.temperature is None else {"temperature": self.temperature}
        self.measured: Measurements = {}
        if test:
            metrics = self.record["metrics"]["test"] | fitted
            self.measured[TEST] = uncertainty.of_labelled(test, metrics, self.temperature, self.factors)
            if self.cut is not None:  # The parts of the recorded metrics come with the run's scores.
                self.measured[TEST].parts.update(uncertainty.labelled_parts(test, self.cut, self.factors))

    @cached_property
    def model(self) -> Model:
        return load_model(self.folder.path, "cpu", self.data_dir, self.allowed)

    def stored(self) -> Predictions:
        """The run's own predictions for its test rows."""
        return parts_of(self.folder.predictions())[0]

    @cached_property
    def reader(self) -> str:
        """Runs with the same key make the same examples of a file or a data set."""
        model, encoder = self.model, self.model.preprocessor
        columns = encoder.dump() if isinstance(encoder, TableEncoder) else ()
        words = model.shape.vocabulary if model.shape.per_token else ()
        facts = model.shape.classes, model.shape.size, model.conventions.dump(), str(model.resources.data_dir)
        return digest(model.config.dataset.dump(), self.record["data"]["fingerprint"], columns, words, facts)

    def score(
        self, condition: Condition, predictions: Predictions, labels: np.ndarray, parts: np.ndarray | None
    ) -> None:
        """Where all seeds share the examples, `parts` is their cut."""
        labelled, task = predictions | {"labels": labels}, self.model.task
        measurement = uncertainty.of_labelled(labelled, task.metrics(labelled), self.temperature, self.factors)
        if self.gets_verdicts and parts is not None:
            measurement.parts.update(uncertainty.labelled_parts(labelled, parts, self.factors, task))
        self.measured[condition] = measurement

    def score_strangers(self, condition: Condition, predictions: Predictions) -> None:
        task, usual = self.model.task, self.stored()
        measurement = uncertainty.of_strangers(task, usual, predictions)
        if self.gets_verdicts:
            measurement.parts.update(uncertainty.stranger_parts(task, usual, predictions, self.cut))
        self.measured[condition] = measurement


def evaluate(folders: Sequence[RunFolder], request: Request, cuts: Cuts | None = None) -> dict[str, Measurements]:
    """Each run's measurements, by its id. All inputs are checked and read before the long work begins."""
    device = resolve_device(request.device)
    everyone = [Subject(folder, request.data_dir, request.allowed, cuts or {}) for folder in folders]
    subjects = _able_to_predict(everyone, request)
    new = {condition: _labelled(subjects, path, request) for condition, path in request.data.items()}
    strange = {condition: _strangers(subjects, name, request) for condition, name in request.strangers.items()}
    with passing_predictor(device) as predictor:
        clean = _test_rows(subjects, predictor) if request.shifts else []
        for condition, groups in new.items():
            say(f"Predicting {request.data[condition]}")
            for labelled, group in groups:
                parts = _cut_of_new(labelled, group[0].model)
                for subject in group:
                    subject.score(
                        condition, predictor.predict(subject.model, labelled.examples), labelled.labels, parts
                    )
            predictor.forget()
        for condition, others in strange.items():
            say(f"Predicting the strangers from {request.strangers[condition]}")
            for examples, group in others:
                for subject in group:
                    subject.score_strangers(condition, predictor.predict(subject.model, examples))
            predictor.forget()
        _under_shift(clean, request.shifts, predictor)
    return {subject.record["id"]: subject.measured for subject in everyone}


def _cut_of_new(labelled: Labelled, model: Model) -> np.ndarray:
    """New data are a fixed test set, even where seeds redraw the split."""
    count = len(labelled.examples)
    if labelled.groups is not None:
        return cut(count, groups=labelled.groups)
    if model.group_column or model.time_column:
        return cut(count, times=np.arange(count))  # Files mostly keep groups together, and follow the order of time.
    return cut(count)


def _able_to_predict(subjects: Sequence[Subject], request: Request) -> list[Subject]:
    """The runs that have to predict, once it is certain that the request suits each."""
    able = []
    refitted = [subject.folder.path.name for subject in subjects if TEST not in subject.measured]
    if refitted and (request.shifts or request.strangers or not request.data):
        raise UserError(f"{refitted[0]} has trained on its test rows, and so has none. Evaluate it with --data alone.")
    for subject in subjects if request.data or request.strangers or request.shifts else ():
        model = subject.model
        chosen_shifts(request.shifts, model.shape.kind)
        for name in request.strangers.values():
            known_data.check_strangers(name, model.config.dataset)
        if model.ensemble.reads_labels:
            warn(f"{subject.folder.path.name} is an oracle, which cannot predict. It gets its test scores alone.")
        else:
            model.check_usable()
            able.append(subject)
    return able


def _once_for_each_reader(subjects: Sequence[Subject], read: Callable[[Model], T]) -> list[tuple[T, list[Subject]]]:
    groups: dict[str, list[Subject]] = {}
    for subject in subjects:
        groups.setdefault(subject.reader, []).append(subject)
    return [(read(group[0].model), group) for group in groups.values()]


def _labelled(subjects: Sequence[Subject], path: Path, request: Request) -> list[tuple[Labelled, list[Subject]]]:
    return _once_for_each_reader(subjects, lambda model: read_labelled(model, path, request.reading, request.labelling))


def _strangers(subjects: Sequence[Subject], name: str, request: Request) -> list[tuple[Any, list[Subject]]]:
    def read(model: Model) -> Any:
        if name in known_data.shipped_datasets():
            return known_data.stranger_rows(model, name)
        return read_unlabelled(model, Path(name).expanduser(), request.reading, request.labelling)

    return _once_for_each_reader(subjects, read)


def _test_rows(subjects: Sequence[Subject], predictor: Predictor) -> list[tuple[Raw, list[Subject]]]:
    """Each distinct set of test rows, with the runs that were tested on it."""
    read: dict[str, HeldOut] = {}
    groups: dict[str, tuple[Raw, list[Subject]]] = {}
    for subject in sorted(subjects, key=lambda each: digest(each.model.config.dataset.dump())):
        model, name = subject.model, subject.folder.path.name
        dataset = known_data.relocated(model.config.dataset, subject.folder.path, subject.data_dir)
        if (key := digest(dataset.dump(), model.config.seed, str(model.resources.data_dir))) not in read:
            try:
                read[key] = known_data.held_out(model, dataset)
            except UserError as error:
                cause = str(error).partition("\n")[0]
                remedy = "Name their folder with --data-dir" if isinstance(error, MissingData) else "Restore them"
                if isinstance(error, MissingData) and error.downloadable:
                    remedy += ", or add --allow-download"
                raise UserError(f"The data of {name} cannot be read: {cause}\n{remedy}. {WITHOUT_SHIFT}") from error
        if not _was_tested_on(subject, rows := read[key], predictor):
            raise UserError(
                f"{getattr(dataset, 'path', dataset.name)} has changed: it no longer gives the test rows of "
                f"{name}.\nRestore the data, or name their folder with --data-dir. {WITHOUT_SHIFT}"
            )
        raw, group = groups.setdefault(_content(rows.raw), (rows.raw, []))
        read[key] = rows._replace(raw=raw)  # Seeds that share their test rows then hold one copy of them.
        group.append(subject)
    return list(groups.values())


def _content(raw: Raw) -> str:
    """A hash of examples. A table's is made column by column, since it may be large and may hold dates."""
    if isinstance(table := raw.values, pd.DataFrame):
        return digest(list(table), pd.util.hash_pandas_object(table, index=False).to_numpy())
    return raw.fingerprint


def _was_tested_on(subject: Subject, rows: HeldOut, predictor: Predictor) -> bool:
    """A newer reader may give the same file another fingerprint. Then the stored labels and predictions decide."""
    stored = subject.stored()
    if not np.array_equal(rows.labels, stored["labels"]):
        return False
    if rows.fingerprint == subject.record["data"]["fingerprint"]:
        return True
    found, answer = predictor.predict(subject.model, rows.raw.values), subject.model.task.arrays[0]
    return bool((np.abs(found[answer] - stored[answer]) <= DRIFT * np.sqrt(stored.get("variance", 1))).all())


def _under_shift(groups: Sequence[tuple[Raw, list[Subject]]], names: Sequence[str], predictor: Predictor) -> None:
    """Corrupt each set of test rows once for each shift and severity, and let all of its runs predict that copy."""
    for number, (raw, group) in enumerate(groups, 1):
        kind, labels = group[0].model.shape.kind, [subject.stored()["labels"] for subject in group]
        runs = f"{len(group)} run{'s' * (len(group) > 1)}" + f", test set {number} of {len(groups)}" * (len(groups) > 1)
        for name in chosen_shifts(names, kind):
            say(f"Predicting {len(raw):,} test examples under {name} ({runs})")
            for severity in SEVERITIES:
                examples = shifted(raw.values, kind, name, severity)
                for subject, truth in zip(group, labels, strict=True):
                    found = predictor.predict(subject.model, examples)
                    subject.score(Condition(name, severity), found, truth, subject.cut)
                predictor.forget()
