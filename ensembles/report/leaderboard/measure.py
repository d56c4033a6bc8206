"""From groups of finished runs to boards, with one board for each data set. Only the runs' folders are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np

from ensembles.core.console import warn
from ensembles.core.digest import digest
from ensembles.core.errors import reading
from ensembles.core.parts import LazyParts, cut_of, jackknife
from ensembles.core.predictions import PART, parts_of
from ensembles.core.scoring import scoring_behind
from ensembles.experiments.inventory import data_name, used_settings
from ensembles.experiments.parts import predictions_to_cut, scoring_of
from ensembles.experiments.records import record_of
from ensembles.experiments.scores import RunGroup, Scores
from ensembles.report.leaderboard.board import Board, Contender
from ensembles.report.leaderboard.provenance import board_facts
from ensembles.store.atomic import read_json
from ensembles.store.runs import BLEND_FILE, RunFolder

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
    keys = sorted({key for each in asked for key in each}, key=lambda key: (key == "group", _rank(key), key))
    everywhere = [key for key in ("backbone", "budget") if len({each[key] for each in asked if key in each}) > 1]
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


def _rank(key: str) -> int:
    return LEADING_KEYS.index(key) if key in LEADING_KEYS else len(LEADING_KEYS) + key.count(".")


def _kinds(settings: Sequence[Mapping[str, str]], keys: Sequence[str]) -> int:
    return len({tuple(each.get(key) for key in keys) for each in settings})


def _contender(group: RunGroup, shown: dict[str, str], cut: np.ndarray | None, planned: Planned | None) -> Contender:
    scores, bins, curves = group.scores(redrawn=cut is None), [], []
    for seed, (folder, record, _) in group.runs.items():
        test, valid = parts_of(folder.predictions())
        scoring = scoring_behind(test)
        temperature = scoring.temperature(valid) if valid else None
        bins.append([scoring.reliability(some) for some in (test, scoring.scaled(test, temperature or 1.0))])
        measured = scores.records[seed]["scores"]["test"]
        if temperature:
            measured |= scoring.scaled_metrics(test, temperature)
        if cut is not None:
            scores.records[seed]["parts"] = {"test": _parts(folder, dict(measured), cut, temperature)}
        if temperature:
            measured["temperature"] = temperature
        measured["parameters"] = record["params"]["trainable"]
        if record["cost"].get("flops") is not None:
            measured["flops"] = record["cost"]["flops"]
        measured["train_seconds"] = record["cost"]["seconds"]
        stage = itemgetter("stage")
        curves += [list(rows) for _, rows in groupby(sorted(folder.curves(), key=stage), stage)]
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


def _parts(folder: RunFolder, metrics: Mapping[str, float], cut: np.ndarray, temperature: float | None) -> LazyParts:
    """The pseudo-values of a run's test metrics, the scaled ones among them."""

    def compute(metric: str) -> dict[str, list[float]]:
        test = parts_of(folder.predictions())[0] | {PART: cut}
        scoring = scoring_of(folder, test)
        if temperature and metric.endswith("_scaled"):
            return jackknife(test, lambda some: scoring.scaled_metrics(some, temperature))
        return scoring.pseudo_values(test, metric)

    return LazyParts(metrics, compute)


def blend_shares(run: Path) -> dict[str, float]:
    """The share of each method in a run that is a blend, and otherwise nothing."""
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
