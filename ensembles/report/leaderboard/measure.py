"""From groups of finished runs to boards, with one board for each data set. Only the runs' folders are read."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from operator import itemgetter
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
from ensembles.report.leaderboard.provenance import board_facts
from ensembles.store.atomic import read_json
from ensembles.store.runs import BLEND_FILE, RunFolder, RunRecord

LEADING_KEYS = ("backbone", "budget", "K")
"""Contenders are told apart by these keys if they can be, and only then by the others."""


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
        data = group.first["data"]
        by_data.setdefault(digest(data_name(group.first["config"]), data["fingerprint"], group.splitting), []).append(
            group
        )
    found = [_board(some, metric, against, planned or {}) for some in by_data.values()]
    return [board for board in found if board.ranked]


def _board(
    groups: Sequence[RunGroup], metric: str | None, against: Sequence[str], planned: Mapping[str, Planned]
) -> Board:
    from ensembles.tasks import TASKS  # It needs torch, which judging does without.

    extras = [planned.get(group.first["group"]) for group in groups]
    redrawn = any(each.redrawn for each in extras if each) or _redrawn(groups)
    cut = None if redrawn else _shared_cut(groups)
    contenders = [
        _contender(group, shown, cut, extra)
        for group, shown, extra in zip(groups, _distinctions(groups), extras, strict=True)
    ]
    selects = [each.select for each in extras if each] or [group.first["config"]["train"]["select"] for group in groups]
    usual = max((name for name in selects if name != "last"), key=selects.count, default="last")
    usual = TASKS[groups[0].first["data"].get("task", "classification")].ranking(usual)
    reductions = {each.name: extra.reductions for each, extra in zip(contenders, extras, strict=True) if extra}
    facts = board_facts(groups, contenders, reductions)
    if metric and not all(each.has(metric) for each in contenders):
        why = ", which needs two classes" * (metric == "auc")
        warn(f"Not every run on {facts.dataset} has {metric}{why}. The ranking is by {usual}.")
        metric = None
    return Board(contenders, metric or usual, facts, _constant(groups, redrawn), against, cut)


def _constant(groups: Sequence[RunGroup], redrawn: bool) -> Contender | None:
    """The row of a model that ignores its inputs. It learns from the validation labels, which run folders hold."""
    records, name = {}, ""
    for seed, run in sorted(
        {seed: run for each in groups for seed, run in each.runs.items() if run.record["metrics"]["valid"]}.items()
    ):
        test, valid = parts_of(run.folder.predictions())
        scores, name = scoring_behind(test).constant(valid["labels"], test), "mean" if "mean" in test else "majority"
        records[seed] = record_of(run.record, redrawn) | {"run": "", "marks": [], "scores": {"test": scores}}
    return Contender(name, Scores(records), K=0) if records else None


def _redrawn(groups: Sequence[RunGroup]) -> bool:
    """Whether seeds redraw the test set. Runs of the first release do not say, but their test labels show it."""
    runs = [run for group in groups for run in group.runs.values()]
    if said := [run.record["data"]["redrawn"] for run in runs if "redrawn" in run.record["data"]]:
        return any(said)
    return len({digest(run.folder.predictions()["labels"]) for run in runs}) > 1


def _distinctions(groups: Sequence[RunGroup]) -> list[dict[str, str]]:
    """For each group, a few of the settings that asked for it, which tell it from the other groups of its method."""
    asked = [{**group.asked, "group": group.first["group"][-6:]} for group in groups]
    for own, version in zip(asked, _code_versions(groups), strict=True):
        if version:
            own["code"] = version
    keys = sorted({key for each in asked for key in each}, key=lambda key: (key == "group", _rank(key), key))
    always = ("backbone", "budget", "code")
    everywhere = [key for key in always if len({each[key] for each in asked if key in each}) > 1]
    found = []
    for group, own in zip(groups, asked, strict=True):
        rivals, chosen = (
            [each for other, each in zip(groups, asked, strict=True) if other.method == group.method],
            [*everywhere],
        )
        for key in keys:
            if _kinds(rivals, [*chosen, key]) > _kinds(rivals, chosen):
                chosen.append(key)
        found.append({key: own[key] for key in chosen if key in own})
    return found


def _code_versions(groups: Sequence[RunGroup]) -> list[str | None]:
    """For each group, a name for its version of those of the user's modules that were edited between these runs."""
    hashes: dict[str, set[str]] = {}
    for group in groups:
        for module, code_hash in group.first["code"].items():
            hashes.setdefault(module, set()).add(code_hash)
    versions = []
    for group in groups:
        edited = {module: code_hash for module, code_hash in group.first["code"].items() if len(hashes[module]) > 1}
        versions.append(digest(edited)[:6] if edited else None)
    return versions


def _rank(key: str) -> int:
    return LEADING_KEYS.index(key) if key in LEADING_KEYS else len(LEADING_KEYS) + key.count(".")


def _kinds(settings: Sequence[Mapping[str, str]], keys: Sequence[str]) -> int:
    return len({tuple(each.get(key) for key in keys) for each in settings})


def _contender(group: RunGroup, shown: dict[str, str], cut: np.ndarray | None, planned: Planned | None) -> Contender:
    scores, bins, curves = group.scores(redrawn=cut is None), [], []
    for seed, (folder, record, _) in group.runs.items():
        test, valid = parts_of(folder.predictions())
        calibration = calibration_of(test, valid)
        bins.append(calibration.reliability)
        measured = scores.records[seed]["scores"]["test"]
        measured |= calibration.scores
        if cut is not None:
            load = partial(_test_predictions, folder, cut)
            parts = lazy_parts(measured, load, scoring_of(folder, test), calibration.temperature)
            scores.records[seed]["parts"] = {"test": parts}
        measured |= costs_of(record)
        curves += curves_of(folder)
    if planned:
        next(iter(scores.records.values()))["scores"]["test"]["predict_seconds"] = planned.predict_seconds
    config = group.first["config"]
    settings = used_settings(config, group.first["group"])
    folders = {seed: run.folder.path for seed, run in group.runs.items()}
    blends = [shares for shares in map(blend_shares, folders.values()) if shares]
    return Contender(group.method, scores, config["K"], shown, settings, np.sum(bins, 0), curves, folders, blends)


def _shared_cut(groups: Sequence[RunGroup]) -> np.ndarray:
    """One cut of the test rows for all runs. Older runs have not stored theirs, and take that of a run that has."""
    folders = [run.folder for group in groups for run in group.runs.values()]
    knowing = (folder for folder in folders if PART in folder.predictions())
    return cut_of(predictions_to_cut(next(knowing, folders[0])))


def _test_predictions(folder: RunFolder, cut: np.ndarray) -> Predictions:
    return parts_of(folder.predictions())[0] | {PART: cut}


@dataclass(frozen=True)
class Calibration:
    """How well one model's confidence fits its errors, before and after temperature scaling."""

    reliability: np.ndarray
    """These are the `bin_sums` before and after, with the shape [2, 3, bins]."""
    temperature: float | None = None
    """It needs validation rows."""
    scores: Mapping[str, float] = field(default_factory=dict)


def calibration_of(test: Predictions, valid: Predictions) -> Calibration:
    if "mean" in test and "variance" not in test:
        return Calibration(np.zeros((2, 3, CALIBRATION_BINS)))
    scoring = scoring_behind(test)
    before = scoring.reliability(test)
    if "probs" not in valid and "variance" not in valid:
        return Calibration(np.stack([before, before]))
    temperature = scoring.temperature(valid)
    after = scoring.reliability(scoring.scaled(test, temperature))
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
    stage = itemgetter("stage")
    return [list(rows) for _, rows in groupby(sorted(folder.curves(), key=stage), stage)]


def blend_shares(run: Path) -> dict[str, float]:
    """The share of each method in a run that is a blend, and otherwise nothing."""
    of_parts = [blend_shares(part.path) for part in RunFolder(run).parts()]
    if of_parts:
        names = dict.fromkeys(name for own in of_parts for name in own)
        return {name: sum(own.get(name, 0) for own in of_parts) / len(of_parts) for name in names}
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
