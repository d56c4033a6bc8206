"""From groups of finished runs to boards, with one board for each data set. Only the runs' folders are read."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ensembles.core.console import warn
from ensembles.core.digest import digest
from ensembles.core.errors import reading
from ensembles.core.metrics import CALIBRATION_BINS
from ensembles.core.parts import LazyParts, cut_of, jackknife
from ensembles.core.predictions import PART, Predictions, parts_of
from ensembles.core.scoring import Scoring, scoring_behind
from ensembles.experiments.inventory import data_name, used_settings
from ensembles.experiments.parts import predictions_to_cut, scoring_of
from ensembles.experiments.records import record_of
from ensembles.experiments.scores import RunGroup, Scores
from ensembles.report.leaderboard.board import Board, Contender
from ensembles.report.leaderboard.provenance import board_facts, runs_of
from ensembles.report.tables.lists import grouped
from ensembles.store.atomic import read_json
from ensembles.store.runs import BLEND_FILE, RunFolder, RunRecord

ALWAYS_SHOWN = ("backbone", "budget", "code")
LEADING_KEYS = ("backbone", "budget", "K")
"""Contenders are told apart by these keys if they can be, and only then by the others."""
SHOWN_HASH_DIGITS = 6


@dataclass(frozen=True)
class Planned:
    """What `compare` knows of a group beyond its run folders."""

    redrawn: bool
    select: str
    """The data set's own recipe chooses epochs by this."""
    predict_seconds: float
    reductions: Mapping[str, tuple[object, object]] = field(default_factory=dict)


def boards(
    groups: Sequence[RunGroup],
    metric: str | None,
    against: Sequence[str] = (),
    planned: Mapping[str, Planned] | None = None,
) -> list[Board]:
    """A board for each data set that has a contender. `planned` is by the name of the group."""
    by_data: dict[str, list[RunGroup]] = {}
    for group in groups:
        name = data_name(group.first["config"])
        data_key = digest(name, group.first["data"]["fingerprint"], group.splitting)
        by_data.setdefault(data_key, []).append(group)
    found = [_board(on_same_data, metric, against, planned or {}) for on_same_data in by_data.values()]
    return [board for board in found if board.ranked]


def _board(
    groups: Sequence[RunGroup], metric: str | None, against: Sequence[str], planned: Mapping[str, Planned]
) -> Board:
    plans = [planned.get(group.first["group"]) for group in groups]
    known_plans = [plan for plan in plans if plan]
    redrawn = any(plan.redrawn for plan in known_plans) or _redrawn(groups)
    cut = None if redrawn else _shared_cut(groups)
    contenders = []
    reductions = {}
    for group, shown, plan in zip(groups, _distinctions(groups), plans, strict=True):
        contender = _contender(group, shown, cut, plan)
        contenders.append(contender)
        if plan:
            reductions[contender.name] = plan.reductions
    facts = board_facts(groups, contenders, reductions)
    usual = _usual_metric(groups, known_plans)
    if metric and not all(contender.has(metric) for contender in contenders):
        lacking = "auc, which needs two classes" if metric == "auc" else metric
        warn(f"Not every run on {facts.dataset} has {lacking}. The ranking is by {usual}.")
        metric = None
    constant = _constant(groups, redrawn)
    return Board(contenders, metric or usual, facts, constant, asked=against, cut=cut)


def _usual_metric(groups: Sequence[RunGroup], plans: Sequence[Planned]) -> str:
    """What to rank by unless the user says. It follows from what most runs choose their epochs by."""
    from ensembles.tasks import TASKS  # It needs torch, which judging does without.

    if plans:
        selects = [plan.select for plan in plans]
    else:
        selects = [group.first["config"]["train"]["select"] for group in groups]
    by_a_score = [name for name in selects if name != "last"]
    commonest = max(by_a_score, key=selects.count, default="last")
    task = groups[0].first["data"].get("task", "classification")
    return TASKS[task].ranking(commonest)


def _constant(groups: Sequence[RunGroup], redrawn: bool) -> Contender | None:
    """The row of a model that ignores its inputs. It learns from the validation labels, which run folders hold."""
    validated = {}
    for group in groups:
        for seed, run in group.runs.items():
            if run.record["metrics"]["valid"]:
                validated[seed] = run
    if not validated:
        return None
    records = {}
    for seed, run in sorted(validated.items()):
        test, valid = parts_of(run.folder.predictions())
        scores = scoring_behind(test).constant(valid["labels"], test)
        records[seed] = record_of(run.record, redrawn) | {"run": "", "marks": [], "scores": {"test": scores}}
    by_seed = Scores(records)
    name = "mean" if by_seed.numeric else "majority"
    return Contender(name, by_seed, K=0)


def _redrawn(groups: Sequence[RunGroup]) -> bool:
    """Whether seeds redraw the test set. Runs of the first release do not say, but their test labels show it."""
    runs = runs_of(groups)
    said = [run.record["data"]["redrawn"] for run in runs if "redrawn" in run.record["data"]]
    if said:
        return any(said)
    label_hashes = {digest(run.folder.predictions()["labels"]) for run in runs}
    return len(label_hashes) > 1


def _distinctions(groups: Sequence[RunGroup]) -> list[dict[str, str]]:
    """For each group, a few of the settings that asked for it, which tell it from the other groups of its method."""
    asked = []
    all_keys: set[str] = set()
    for group, version in zip(groups, _code_versions(groups), strict=True):
        own = dict(group.asked)
        # The end of a group's hash is the last resort, where no setting differs.
        own["group"] = group.first["group"][-SHOWN_HASH_DIGITS:]
        if version:
            own["code"] = version
        asked.append(own)
        all_keys.update(own)
    keys = sorted(all_keys, key=_preference)
    # Where these differ between any rows, every row shows them, so that no reader takes the methods for the cause.
    everywhere = []
    for key in ALWAYS_SHOWN:
        values = {own[key] for own in asked if key in own}
        if len(values) > 1:
            everywhere.append(key)
    found = []
    for group, own in zip(groups, asked, strict=True):
        namesakes = [theirs for other, theirs in zip(groups, asked, strict=True) if other.method == group.method]
        chosen = list(everywhere)
        for key in keys:
            if _count_distinct(namesakes, [*chosen, key]) > _count_distinct(namesakes, chosen):
                chosen.append(key)
        found.append({key: own[key] for key in chosen if key in own})
    return found


def _code_versions(groups: Sequence[RunGroup]) -> list[str | None]:
    """For each group, a short hash of the user's modules that it used. Only those edited between these runs count."""
    hashes: dict[str, set[str]] = {}
    for group in groups:
        for module, code_hash in group.first["code"].items():
            hashes.setdefault(module, set()).add(code_hash)
    versions: list[str | None] = []
    for group in groups:
        edited = {module: code_hash for module, code_hash in group.first["code"].items() if len(hashes[module]) > 1}
        if edited:
            versions.append(digest(edited)[:SHOWN_HASH_DIGITS])
        else:
            versions.append(None)
    return versions


def _preference(key: str) -> tuple[bool, int, str]:
    """It sorts the leading keys first, then the others from the least nested on, and the group's hash last."""
    if key in LEADING_KEYS:
        rank = LEADING_KEYS.index(key)
    else:
        rank = len(LEADING_KEYS) + key.count(".")
    return key == "group", rank, key


def _count_distinct(settings: Sequence[Mapping[str, str]], keys: Sequence[str]) -> int:
    """How many of these settings differ from each other, if only these keys are looked at."""
    distinct = set()
    for own in settings:
        values = tuple(own.get(key) for key in keys)
        distinct.add(values)
    return len(distinct)


def _contender(group: RunGroup, shown: dict[str, str], cut: np.ndarray | None, planned: Planned | None) -> Contender:
    scores = group.scores(redrawn=cut is None)
    bins = []
    curves = []
    for seed, (folder, record, _) in group.runs.items():
        test, valid = parts_of(folder.predictions())
        calibration = calibration_of(test, valid)
        bins.append(calibration.reliability)
        measured = scores.records[seed]["scores"]["test"]  # `|=` adds to the record itself.
        measured |= calibration.scores
        if cut is not None:
            load = partial(_test_predictions, folder, cut)
            parts = lazy_parts(measured, load, scoring_of(folder, test), calibration.temperature)
            scores.records[seed]["parts"] = {"test": parts}
        measured |= costs_of(record)
        curves += curves_of(folder)
    if planned:
        first_record = next(iter(scores.records.values()))
        first_record["scores"]["test"]["predict_seconds"] = planned.predict_seconds
    config = group.first["config"]
    settings = used_settings(config, group.first["group"])
    folders = {seed: run.folder.path for seed, run in group.runs.items()}
    blends = [shares for shares in map(blend_shares, folders.values()) if shares]
    return Contender(
        group.method,
        scores,
        K=config["K"],
        shown=shown,
        settings=settings,
        reliability=np.sum(bins, axis=0),
        curves=curves,
        folders=folders,
        blends=blends,
    )


def _shared_cut(groups: Sequence[RunGroup]) -> np.ndarray:
    """One cut of the test rows for all runs. Older runs have not stored theirs, and take that of a run that has."""
    folders = [run.folder for run in runs_of(groups)]
    with_a_cut = (folder for folder in folders if PART in folder.predictions())
    source = next(with_a_cut, folders[0])
    return cut_of(predictions_to_cut(source))


def _test_predictions(folder: RunFolder, cut: np.ndarray) -> Predictions:
    test, _ = parts_of(folder.predictions())
    return test | {PART: cut}


@dataclass(frozen=True)
class Calibration:
    """How well one model's confidence fits its errors, before and after temperature scaling."""

    reliability: np.ndarray
    """These are the `bin_sums` before and after, with the shape [2, 3, bins]."""
    temperature: float | None = None
    """It needs validation rows."""
    scores: Mapping[str, float] = field(default_factory=dict)


def calibration_of(test: Predictions, valid: Predictions) -> Calibration:
    if "mean" in test and "variance" not in test:  # Numbers without an sd state no confidence.
        return Calibration(np.zeros((2, 3, CALIBRATION_BINS)))
    scoring = scoring_behind(test)
    before = scoring.reliability(test)
    if "probs" not in valid and "variance" not in valid:  # There is nothing to fit a temperature to.
        return Calibration(np.stack([before, before]))
    temperature = scoring.temperature(valid)
    scaled = scoring.scaled(test, temperature)
    after = scoring.reliability(scaled)
    scores = scoring.scaled_metrics(test, temperature) | {"temperature": temperature}
    return Calibration(np.stack([before, after]), temperature, scores)


def lazy_parts(
    metrics: Collection[str], load: Callable[[], Predictions], scoring: Scoring, temperature: float | None
) -> LazyParts:
    """The pseudo-values of a model's test metrics, the scaled ones among them."""

    def compute(metric: str) -> dict[str, list[float]]:
        if temperature and metric.endswith("_scaled"):
            return jackknife(load(), lambda some: scoring.scaled_metrics(some, temperature))
        return scoring.pseudo_values(load(), metric)

    return LazyParts([metric for metric in metrics if metric != "temperature"], compute)


def costs_of(record: RunRecord) -> dict[str, float]:
    costs: dict[str, float] = {"parameters": record["params"]["trainable"]}
    if record["cost"].get("flops") is not None:
        costs["flops"] = record["cost"]["flops"]
    costs["train_seconds"] = record["cost"]["seconds"]
    return costs


def curves_of(folder: RunFolder) -> list[list[dict[str, Any]]]:
    """A run's rows of history, stage by stage."""
    by_stage = grouped(folder.curves(), lambda row: row["stage"])
    return [by_stage[stage] for stage in sorted(by_stage)]


def blend_shares(run: Path) -> dict[str, float]:
    """The share of each method in a run that is a blend, and otherwise nothing."""
    of_parts = [blend_shares(part.path) for part in RunFolder(run).parts()]
    if of_parts:  # The run is a mean of several runs.
        return _mean_shares(of_parts)
    path = run / BLEND_FILE
    if not path.exists():
        return {}
    with reading(path):
        parts = read_json(path)
        methods = [part["method"] for part in parts]
        shares = {}
        for part in parts:
            name = part["method"]
            if methods.count(name) > 1:
                name += f" (candidate {part['candidate']})"
            shares[name] = part["share"]
    return shares


def _mean_shares(blends: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Each method's mean share. It has a share of 0 in a blend that lacks it."""
    by_method: dict[str, list[float]] = {}
    for blend in blends:
        for method, share in blend.items():
            by_method.setdefault(method, []).append(share)
    return {method: sum(shares) / len(blends) for method, shares in by_method.items()}
