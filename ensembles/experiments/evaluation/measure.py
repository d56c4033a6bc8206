"""Measuring finished runs on their test rows, on new and out-of-distribution data, and under shift. None is changed.

In names, `ood` stands for the out-of-distribution examples, which the flag `--strangers` gives.
"""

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
from ensembles.data.base import Dataset
from ensembles.data.tables import TableEncoder
from ensembles.experiments.evaluation import known_data, uncertainty
from ensembles.experiments.evaluation.known_data import HeldOut
from ensembles.experiments.evaluation.labelled import read_labelled, read_unlabelled
from ensembles.experiments.evaluation.labelling import Labelled, Labelling
from ensembles.experiments.evaluation.shifts import SEVERITIES, chosen_shifts, shifted
from ensembles.experiments.evaluation.temporary import Predictor, temporary_predictor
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
"""The runs that will get verdicts, by id. Each has the part of every test row, or None if seeds redraw those rows."""


@dataclass(frozen=True)
class Request:
    """What to measure beyond the runs' own test rows."""

    data: Mapping[Condition, Path] = field(default_factory=dict)
    strangers: Mapping[Condition, str] = field(default_factory=dict)
    """The out-of-distribution examples. Each source is a path, or the name of a data set."""
    shifts: Sequence[str] = ()
    reading: Reading = field(default_factory=Reading)
    labelling: Labelling = field(default_factory=Labelling)
    device: str = "cpu"
    data_dir: Path | None = None
    allowed: Allowed = NOTHING_MORE


def conditions(kind: str, sources: Sequence[T]) -> dict[Condition, T]:
    """One source is called `kind` alone. Several are `kind:NAME`, and numbered too if they share their names."""
    distinct = list(dict.fromkeys(sources))
    if len(distinct) == 1:
        return {Condition(kind): distinct[0]}
    names = [Path(str(source)).name or str(source) for source in distinct]
    if len(set(names)) < len(names):
        names = [f"{number}:{name}" for number, name in enumerate(names, 1)]
    return {Condition(f"{kind}:{name}"): source for name, source in zip(names, distinct, strict=True)}


class Subject:
    """A run under evaluation. Its model is loaded only if it has to predict."""

    def __init__(self, folder: RunFolder, data_dir: Path | None, allowed: Allowed, cuts: Cuts) -> None:
        self.folder = folder
        self.record = folder.finished()
        self.data_dir = data_dir
        self.allowed = allowed
        self.gets_verdicts = self.record["id"] in cuts
        self.cut = cuts.get(self.record["id"])

        test, valid = parts_of(folder.predictions())
        self.temperature: float | None = None
        if valid:
            self.temperature = scoring_behind(valid).temperature(valid)
        with reading(folder.path / DESCRIPTION_FILE):
            calibration = folder.description().get("calibration", {})
            self.factors = calibration.get("factors", ())

        self.measured: Measurements = {}
        if test:  # A refitted run has no test rows.
            metrics = dict(self.record["metrics"]["test"])
            if self.temperature is not None:
                metrics["temperature"] = self.temperature
            measurement = uncertainty.of_labelled(test, metrics, self.temperature, self.factors)
            if self.cut is not None:  # The parts of the recorded metrics come with the run's scores.
                measurement.parts.update(uncertainty.labelled_parts(test, self.cut, self.factors))
            self.measured[TEST] = measurement

    @cached_property
    def model(self) -> Model:
        return load_model(self.folder.path, "cpu", self.data_dir, self.allowed)

    def stored(self) -> Predictions:
        """The run's own predictions for its test rows."""
        test, _ = parts_of(self.folder.predictions())
        return test

    @cached_property
    def input_key(self) -> str:
        """Runs with the same key make the same examples of a file or a data set."""
        model = self.model
        columns: object = ()
        if isinstance(model.preprocessor, TableEncoder):
            columns = model.preprocessor.dump()
        words = model.shape.vocabulary if model.shape.per_token else ()
        facts = (model.shape.classes, model.shape.size, model.conventions.dump(), str(model.resources.data_dir))
        fingerprint = self.record["data"]["fingerprint"]
        return digest(model.config.dataset.dump(), fingerprint, columns, words, facts)

    def score(
        self, condition: Condition, predictions: Predictions, labels: np.ndarray, parts: np.ndarray | None
    ) -> None:
        """Measure predictions against their labels. If all seeds share the examples, `parts` has each one's part."""
        labelled = predictions | {"labels": labels}
        task = self.model.task
        metrics = task.metrics(labelled)
        measurement = uncertainty.of_labelled(labelled, metrics, self.temperature, self.factors)
        if self.gets_verdicts and parts is not None:
            measurement.parts.update(uncertainty.labelled_parts(labelled, parts, self.factors, task))
        self.measured[condition] = measurement

    def score_ood(self, condition: Condition, predictions: Predictions) -> None:
        task = self.model.task
        usual = self.stored()
        measurement = uncertainty.of_ood(task, usual, predictions)
        if self.gets_verdicts:
            measurement.parts.update(uncertainty.ood_parts(task, usual, predictions, self.cut))
        self.measured[condition] = measurement


def evaluate(folders: Sequence[RunFolder], request: Request, cuts: Cuts | None = None) -> dict[str, Measurements]:
    """Each run's measurements, by its id. All inputs are checked and read before the long work begins."""
    device = resolve_device(request.device)
    all_subjects = [Subject(folder, request.data_dir, request.allowed, cuts or {}) for folder in folders]
    subjects = _able_to_predict(all_subjects, request)
    new_data = {condition: _labelled(subjects, path, request) for condition, path in request.data.items()}
    ood_data = {condition: _ood_examples(subjects, name, request) for condition, name in request.strangers.items()}

    with temporary_predictor(device) as predictor:
        test_rows = _test_rows(subjects, predictor) if request.shifts else []

        for condition, labelled_groups in new_data.items():
            say(f"Predicting {request.data[condition]}")
            for labelled, group in labelled_groups:
                parts = _cut_of_new(labelled, group[0].model)
                for subject in group:
                    predictions = predictor.predict(subject.model, labelled.examples)
                    subject.score(condition, predictions, labelled.labels, parts)
            predictor.forget()

        for condition, ood_groups in ood_data.items():
            say(f"Predicting the out-of-distribution examples from {request.strangers[condition]}")
            for examples, group in ood_groups:
                for subject in group:
                    predictions = predictor.predict(subject.model, examples)
                    subject.score_ood(condition, predictions)
            predictor.forget()

        _under_shift(test_rows, request.shifts, predictor)
    return {subject.record["id"]: subject.measured for subject in all_subjects}


def _cut_of_new(labelled: Labelled, model: Model) -> np.ndarray:
    """The part of each new example. New data are a fixed test set, even where seeds redraw the split."""
    count = len(labelled.examples)
    if labelled.groups is not None:
        return cut(count, groups=labelled.groups)
    if model.group_column or model.time_column:
        return cut(count, times=np.arange(count))  # Files mostly keep groups together, and follow the order of time.
    return cut(count)


def _able_to_predict(subjects: Sequence[Subject], request: Request) -> list[Subject]:
    """The runs that have to predict, once it is certain that the request suits each."""
    refitted = [subject.folder.path.name for subject in subjects if TEST not in subject.measured]
    needs_test_rows = request.shifts or request.strangers or not request.data
    if refitted and needs_test_rows:
        raise UserError(f"{refitted[0]} has trained on its test rows, and so has none. Evaluate it with --data alone.")
    if not (request.data or request.strangers or request.shifts):  # The stored predictions are enough.
        return []

    able = []
    for subject in subjects:
        model = subject.model
        chosen_shifts(request.shifts, model.shape.kind)  # This refuses a shift that does not suit the input.
        for name in request.strangers.values():
            known_data.check_ood_source(name, model.config.dataset)
        if model.ensemble.reads_labels:
            warn(f"{subject.folder.path.name} is an oracle, which cannot predict. It gets its test scores alone.")
        else:
            model.check_usable()
            able.append(subject)
    return able


def _read_once_per_group(subjects: Sequence[Subject], read: Callable[[Model], T]) -> list[tuple[T, list[Subject]]]:
    """What `read` gives for each group of runs with the same `input_key`, with that group."""
    groups: dict[str, list[Subject]] = {}
    for subject in subjects:
        groups.setdefault(subject.input_key, []).append(subject)
    found = []
    for group in groups.values():
        examples = read(group[0].model)
        found.append((examples, group))
    return found


def _labelled(subjects: Sequence[Subject], path: Path, request: Request) -> list[tuple[Labelled, list[Subject]]]:
    def read(model: Model) -> Labelled:
        return read_labelled(model, path, request.reading, request.labelling)

    return _read_once_per_group(subjects, read)


def _ood_examples(subjects: Sequence[Subject], name: str, request: Request) -> list[tuple[Any, list[Subject]]]:
    def read(model: Model) -> Any:
        if name in known_data.shipped_datasets():
            return known_data.ood_rows(model, name)
        return read_unlabelled(model, Path(name).expanduser(), request.reading, request.labelling)

    return _read_once_per_group(subjects, read)


def _test_rows(subjects: Sequence[Subject], predictor: Predictor) -> list[tuple[Raw, list[Subject]]]:
    """Each distinct set of test rows, with the runs that were tested on it."""
    already_read: dict[str, HeldOut] = {}
    by_content: dict[str, tuple[Raw, list[Subject]]] = {}
    # Runs on one data set follow each other, so that it need not be read again.
    for subject in sorted(subjects, key=lambda subject: digest(subject.model.config.dataset.dump())):
        model = subject.model
        dataset = known_data.relocated(model.config.dataset, subject.folder.path, subject.data_dir)
        key = digest(dataset.dump(), model.config.seed, str(model.resources.data_dir))
        if key not in already_read:
            already_read[key] = _held_out(subject, dataset)
        rows = already_read[key]
        if not _was_tested_on(subject, rows, predictor):
            source = getattr(dataset, "path", dataset.name)
            raise UserError(
                f"{source} has changed: it no longer gives the test rows of {subject.folder.path.name}.\n"
                f"Restore the data, or name their folder with --data-dir. {WITHOUT_SHIFT}"
            )
        content = _content(rows.raw)
        if content not in by_content:
            by_content[content] = (rows.raw, [])
        raw, group = by_content[content]
        already_read[key] = rows._replace(raw=raw)  # Seeds that share their test rows then hold one copy of them.
        group.append(subject)
    return list(by_content.values())


def _held_out(subject: Subject, dataset: Dataset) -> HeldOut:
    """A run's test rows, or an error that says what this command's flags can do about their absence."""
    try:
        return known_data.held_out(subject.model, dataset)
    except UserError as error:
        cause, _, _readers_remedy = str(error).partition("\n")
        if not isinstance(error, MissingData):
            remedy = "Restore them"
        elif error.downloadable:
            remedy = "Name their folder with --data-dir, or add --allow-download"
        else:
            remedy = "Name their folder with --data-dir"
        name = subject.folder.path.name
        raise UserError(f"The data of {name} cannot be read: {cause}\n{remedy}. {WITHOUT_SHIFT}") from error


def _content(raw: Raw) -> str:
    """A hash of examples. A table's is made column by column, since it may be large and may hold dates."""
    if not isinstance(raw.values, pd.DataFrame):
        return raw.fingerprint
    row_hashes = pd.util.hash_pandas_object(raw.values, index=False)
    return digest(list(raw.values.columns), row_hashes.to_numpy())


def _was_tested_on(subject: Subject, rows: HeldOut, predictor: Predictor) -> bool:
    """Whether these are the run's test rows.

    A newer reader may give the same file another fingerprint. Then the stored labels and predictions decide.
    """
    stored = subject.stored()
    if not np.array_equal(rows.labels, stored["labels"]):
        return False
    if rows.fingerprint == subject.record["data"]["fingerprint"]:
        return True
    predictions = predictor.predict(subject.model, rows.raw.values)
    answer = subject.model.task.arrays[0]  # This names the probabilities, or the predicted numbers.
    drift = np.abs(predictions[answer] - stored[answer])
    tolerance: float | np.ndarray = DRIFT
    if "variance" in stored:
        tolerance = DRIFT * np.sqrt(stored["variance"])
    return bool((drift <= tolerance).all())


def _under_shift(groups: Sequence[tuple[Raw, list[Subject]]], names: Sequence[str], predictor: Predictor) -> None:
    """Corrupt each set of test rows once for each shift and severity, and let all of its runs predict that copy."""
    for number, (raw, group) in enumerate(groups, 1):
        kind = group[0].model.shape.kind
        labels_by_run = [subject.stored()["labels"] for subject in group]
        runs = f"{len(group)} runs" if len(group) > 1 else "1 run"
        if len(groups) > 1:
            runs += f", test set {number} of {len(groups)}"
        for name in chosen_shifts(names, kind):
            say(f"Predicting {len(raw):,} test examples under {name} ({runs})")
            for severity in SEVERITIES:
                examples = shifted(raw.values, kind, name, severity)
                for subject, labels in zip(group, labels_by_run, strict=True):
                    predictions = predictor.predict(subject.model, examples)
                    subject.score(Condition(name, severity), predictions, labels, subject.cut)
                predictor.forget()
