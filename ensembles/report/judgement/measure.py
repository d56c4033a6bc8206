"""From one data set's predictions to its board. One model's predictions are in memory at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ensembles.core.errors import UserError
from ensembles.core.metric_table import RANKING
from ensembles.core.parts import PARTS, cut
from ensembles.core.predictions import PART, Predictions
from ensembles.core.scoring import ClassScoring, NumberScoring, Scoring
from ensembles.experiments.outside.agreement import Agreement
from ensembles.experiments.outside.arguments import NUMBER_METRICS
from ensembles.experiments.outside.sources import Methods, OurRun, Source
from ensembles.experiments.parts import scoring_of
from ensembles.experiments.records import DataFacts, Record, bare_record, record_of
from ensembles.experiments.scores import Scores
from ensembles.report.judgement.board import JudgedBoard
from ensembles.report.leaderboard.board import BoardFacts, Contender
from ensembles.report.leaderboard.measure import calibration_of, costs_of, curves_of, lazy_parts
from ensembles.report.leaderboard.provenance import data_notes
from ensembles.report.statistics import FEWEST_SEEDS
from ensembles.report.tables.lists import joined

MOST_PARTS = 1000
JACKKNIFE_ROWS = 20_000_000
"""A jackknife scores nearly all rows once for each part. This limits rows × parts where a finer cut is chosen."""


@dataclass(frozen=True)
class Options:
    against: Sequence[str] = ()
    metric: str | None = None
    train_rows: int | None = None
    train_rows_flag: str = "--train-rows N"
    """An error asks for the number of training rows in these words."""


@dataclass(frozen=True)
class _Model:
    """What is kept of one seed of one method."""

    record: Record
    members: int
    """It is 0 if the members are not given."""
    reliability: np.ndarray


def judged_board(dataset: str, methods: Methods, options: Options) -> JudgedBoard:
    reader = _Reader(methods, options)
    models: dict[str, dict[int, _Model]] = {method: {} for method in methods}
    for seed, method in reader.order:
        models[method][seed] = reader.measure(method, seed)
    train_rows = reader.train_rows_if_redrawn()

    def scores_of(records: dict[int, Record]) -> Scores:
        for seed, record in records.items():
            sizes = {"train": train_rows.get(seed, 0), "test": len(reader.agreement.labels[seed])}
            # The labels have shown that the methods saw the same test rows, whatever a run says of its data.
            record["data"] = DataFacts(sizes=sizes, subset=False, fingerprint="", redrawn=bool(train_rows))
        return Scores(dict(sorted(records.items())))

    contenders = []
    for method, by_seed in models.items():
        scores = scores_of({seed: model.record for seed, model in by_seed.items()})
        members = min(model.members for model in by_seed.values())
        reliability = np.sum([model.reliability for model in by_seed.values()], axis=0)
        curves = []
        for source in methods[method].values():
            if isinstance(source, OurRun):
                curves += curves_of(source.folder)
        contenders.append(Contender(method, scores, K=members, reliability=reliability, curves=curves))
    numeric = contenders[0].has("rmse")
    constant_name = "mean" if numeric else "majority"
    if constant_name in methods:  # Either is also a usual name for a way to combine members.
        constant_name = f"{constant_name} of the labels"
    constant = Contender(constant_name, scores_of(reader.constant), K=0)
    class_numbers = [str(number) for number in range(len(reader.class_shares))]
    board = JudgedBoard(
        contenders,
        _metric(dataset, contenders, options.metric),
        reader.facts(dataset, contenders[0].scores.data["sizes"]),
        constant,
        asked=options.against,
        load=lambda contender, seed: reader.test_predictions(contender.method, seed),
        classes=reader.agreement.classes or class_numbers,
        remarks=[*reader.remarks, *_unpaired(methods)],
    )
    if not board.ranked:
        raise UserError(f"An oracle reads the test labels, so it is not ranked. Add another method on {dataset}.")
    return board


def _metric(dataset: str, contenders: Sequence[Contender], asked: str | None) -> str:
    if asked is None:
        return "rmse" if contenders[0].has("rmse") else "accuracy"
    shared = []
    for metric in RANKING:
        if all(contender.has(metric) for contender in contenders):
            shared.append(metric)
    if asked in shared:
        return asked
    if asked in RANKING:
        lacking = [contender.name for contender in contenders if not contender.has(asked)]
    else:
        lacking = [contender.name for contender in contenders]
    raise UserError(f"On {dataset}, there is no {asked} for {joined(lacking)}. Choose from: {', '.join(shared)}.")


def _unpaired(methods: Methods) -> Iterator[str]:
    """Remarks on the seeds that only some methods have."""
    every_seed: set[int] = set()
    for seeds in methods.values():
        every_seed.update(seeds)
    for method, seeds in methods.items():
        lacking = [str(seed) for seed in sorted(every_seed) if seed not in seeds]
        if len(lacking) == 1:
            yield f"{method} lacks seed {lacking[0]}, which is left out of its pairs."
        elif lacking:
            yield f"{method} lacks seeds {joined(lacking)}, which are left out of its pairs."
    for first, second in combinations(methods, 2):
        shared_seeds = methods[first].keys() & methods[second].keys()
        if not shared_seeds:
            yield f"{first} and {second} share no seed, so they get no verdict."


def _reading_order(methods: Methods) -> list[tuple[int, str]]:
    """The seed and method of each model. Our runs come first, so that the others' classes are put in their order."""
    ours = []
    others = []
    for method, by_seed in methods.items():
        for seed, source in by_seed.items():
            if isinstance(source, OurRun):
                ours.append((seed, method))
            else:
                others.append((seed, method))
    return sorted(ours) + sorted(others)


class _Reader:
    """Reads and scores the models of one data set."""

    def __init__(self, methods: Methods, options: Options) -> None:
        self.methods = methods
        self.options = options
        self.agreement = Agreement(numbers_asked=options.metric in NUMBER_METRICS)
        self.remarks: list[str] = []
        self.constant: dict[int, Record] = {}
        """These are the records of the row that ignores its inputs."""
        self.class_shares: list[float] = []
        self._even_cuts: dict[int, np.ndarray] = {}
        self.order = _reading_order(methods)
        sources = [(seed, methods[method][seed]) for seed, method in self.order]
        self.runs = [(seed, source) for seed, source in sources if isinstance(source, OurRun) and source.record]
        self._stored_cuts: dict[int, np.ndarray] = {}
        for seed, source in sources:
            if seed in self._stored_cuts:
                continue
            stored = source.stored_cut()
            if stored is not None:
                self._stored_cuts[seed] = stored

    def measure(self, method: str, seed: int) -> _Model:
        source = self.methods[method][seed]
        found = self.agreement.read(source, seed)
        self.agreement.refuse_copy(source, method, found.test)
        self.remarks += [f"Reading {method}, seed {seed}: {note}" for note in found.notes]
        test = found.test | {PART: self._cut(seed)}
        scoring = self._scoring(source, test)
        if seed not in self.constant:
            self.constant[seed] = self._constant_record(seed, scoring, test)

        calibration = calibration_of(test, found.valid)
        scores = {**scoring.metrics(test), **calibration.scores}
        parts = lazy_parts(scores, lambda: self.test_predictions(method, seed), scoring, calibration.temperature)
        # The page is certain to test these, so the file need not be read again for them.
        parts.add(scoring.pseudo_values(test, "nll"))
        if "auc" in scores:
            parts.add(scoring.pseudo_values(test, "auc"))
            parts.add(scoring.pseudo_values(test, "pr_auc"))

        record = bare_record(method, seed)
        if isinstance(source, OurRun):
            record = record_of(source.record, redrawn=False)
            scores |= costs_of(source.record)
        valid_scores = scoring.metrics(found.valid) if found.valid else {}
        record["scores"] = {"test": scores, "valid": valid_scores}
        record["parts"] = {"test": parts}
        members = test.get("member_probs", test.get("member_mean"))
        member_count = 0 if members is None else members.shape[1]
        return _Model(record, member_count, calibration.reliability)

    def test_predictions(self, method: str, seed: int) -> Predictions:
        found = self.agreement.read(self.methods[method][seed], seed)
        return found.test | {PART: self._cut(seed)}

    def _scoring(self, source: Source, test: Predictions) -> Scoring:
        """How to score a model. The first model's class shares serve all, so that all have the same rare class.

        A run of ours keeps its own threshold.
        """
        if "mean" in test:
            return NumberScoring()
        own = scoring_of(source.folder, test) if isinstance(source, OurRun) else ClassScoring()
        assert isinstance(own, ClassScoring)
        if not self.class_shares:
            self.class_shares = list(own.shares)
        if not self.class_shares:  # The model does not know them, so the test labels must tell.
            counts = np.bincount(test["labels"], minlength=test["probs"].shape[1])
            self.class_shares = (counts / counts.sum()).tolist()
        return replace(own, shares=self.class_shares)

    def _constant_record(self, seed: int, scoring: Scoring, test: Predictions) -> Record:
        record = bare_record("constant", seed)
        for other_seed, other in self.constant.items():
            if np.array_equal(self.agreement.labels[other_seed], test["labels"]):
                record["scores"] = other["scores"]
                return record
        scores = scoring.constant(test["labels"], test)
        scores.pop("ece", None)  # The row is fitted to these very labels, so that would always be 0.
        record["scores"] = {"test": scores}
        return record

    def _cut(self, seed: int) -> np.ndarray:
        """Each test row's part. A cut that keeps groups whole or follows time serves all methods, if any has one."""
        rows = len(self.agreement.labels[seed])
        own_first = [self._stored_cuts.get(seed), *self._stored_cuts.values()]
        for stored in own_first:
            if stored is not None and len(stored) == rows:
                return stored
        if rows not in self._even_cuts:
            parts = PARTS
            most_seeds = max(len(seeds) for seeds in self.methods.values())
            if most_seeds < FEWEST_SEEDS:
                # The rows alone then give the error, and more parts measure it more closely.
                affordable = max(JACKKNIFE_ROWS // rows, PARTS)
                parts = min(affordable, MOST_PARTS)
            self._even_cuts[rows] = cut(rows, parts=parts)
        return self._even_cuts[rows]

    def train_rows_if_redrawn(self) -> dict[int, int]:
        """Each seed's number of training rows if the seeds have different test rows, and otherwise nothing."""
        seeds = list(self.agreement.labels)
        if len(seeds) == 1 or not self._are_redrawn():
            return {}
        if self.options.train_rows is not None:
            return dict.fromkeys(seeds, self.options.train_rows)
        known = {seed: run.record["data"]["sizes"]["train"] for seed, run in self.runs}
        if known:
            fewest = min(known.values())
            return {seed: known.get(seed, fewest) for seed in seeds}
        first, second = self.agreement.differing_seeds()
        raise UserError(
            f"{first} and {second} have different labels, so the seeds have different test rows.\n"
            "Their training rows then overlap, and the test must know how many there are: add "
            f"{self.options.train_rows_flag}. If the test rows are the same, put them in the same order."
        )

    def _are_redrawn(self) -> bool:
        """Whether the seeds have different test rows. The labels tell, or else our runs, or else the user's options."""
        if self.agreement.differing_seeds():
            return True
        if any(run.record["data"].get("redrawn") for _, run in self.runs):
            return True
        has_train_rows = self.options.train_rows is not None
        first_labels = next(iter(self.agreement.labels.values()))
        if self.runs or not _are_sorted(first_labels):
            if has_train_rows:
                self.remarks.append("All seeds have the same test rows, so the number of training rows is not used.")
            return False
        doubt = "The labels are sorted by class, so they cannot show whether the seeds have the same test rows."
        if has_train_rows:
            self.remarks.append(f"{doubt} Since the number of training rows is given, the rows are taken to differ.")
        else:
            self.remarks.append(f"{doubt} They are taken to be the same. If not, add {self.options.train_rows_flag}.")
        return has_train_rows

    def facts(self, dataset: str, sizes: dict[str, int]) -> BoardFacts:
        records = [run.record for _, run in self.runs]
        budgets = {record["config"]["budget"] for record in records}
        return BoardFacts(
            dataset,
            sizes={name: size for name, size in sizes.items() if size},
            subset=any(record["data"]["subset"] for record in records),
            stand_in=any(record["config"]["dataset"]["stand_in"] for record in records),
            budget=", ".join(sorted(budgets)),
            notes=data_notes(records),
        )


def _are_sorted(labels: np.ndarray) -> bool:
    """Whether each class's rows stand together, as in stratified folds of a sorted file."""
    if labels.dtype.kind == "f":
        return False
    changes = int(np.count_nonzero(np.diff(labels)))
    return changes < len(np.unique(labels))
