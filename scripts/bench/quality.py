"""The command behind `make bench-quality`, which scores `compare` against other libraries on eight tables."""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import root_mean_squared_error

from bench import held_out
from bench.peers import PEERS, Fold
from bench.standing import AUTOGLUON, BEST, COMPARE, TABM, Result, page
from ensembles.commands import compare
from ensembles.config.check import parse_config
from ensembles.config.compose import compose
from ensembles.config.overrides import setting
from ensembles.core.console import say
from ensembles.core.errors import UserError
from ensembles.core.metrics import probability_metrics
from ensembles.experiments.comparison import shipped
from ensembles.report.leaderboard.provenance import machine, short_commit
from ensembles.run import Run
from ensembles.store import environment
from ensembles.store.atomic import locked, read_json, write_bytes
from ensembles.store.runs import RunFolder, list_records
from ensembles.training.devices import CPU

FOLDS = 5
AUTOGLUON_PYTHON = Path(".venv-autogluon/bin/python")
CLASSES = ("credit_g", "maternal_health", "splice", "polish_bankruptcy", "coupon")
NUMBERS = {"concrete": "concrete", "energy": "energy", "wine": "wine-quality-red"}
"""These are the regression sets, with their folders under `uci`."""
SETS = (*NUMBERS, *CLASSES)
PARTS = (*PEERS, COMPARE, TABM, BEST, AUTOGLUON)


def command(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    stored = options.out / "scores.jsonl"
    wanted = set(options.parts)
    if AUTOGLUON in wanted:
        wanted.add(BEST)  # AutoGluon gets the time that best/ has taken.
    parts = [part for part in PARTS if part in wanted]
    for name in options.sets:
        for part in parts:
            done = {result.part: result for result in _read(stored) if result.data == name}
            if part in done:
                continue
            say(f"Scoring {part} on {name}")
            if part in (BEST, AUTOGLUON):
                _add(stored, [measure_held_out(name, options.overrides, options.autogluon, done.get(BEST))])
            else:
                _add(stored, list(measure(name, part, options.overrides)))
            _write_page(stored)
    print(_write_page(stored))
    return 0


def _write_page(stored: Path) -> str:
    text = page(_read(stored), SETS)
    write_bytes(stored.with_name("README.md"), text.encode())
    return text


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("benchmark_quality.py", description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="such as data_dir=, runs_dir= or threads=")
    parser.add_argument("--sets", nargs="*", choices=SETS, default=SETS, help="default: all")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--out", type=Path, default=Path("results/benchmark"), help="what it holds is not run again")
    where = "the Python of the environment that has AutoGluon"
    parser.add_argument("--autogluon", type=Path, default=AUTOGLUON_PYTHON, metavar="PYTHON", help=where)
    options = parser.parse_args(arguments)
    if AUTOGLUON in options.parts and not options.autogluon.exists():
        raise UserError(f"There is no {options.autogluon}. `make bench-quality` installs AutoGluon there.")
    return options


def _read(stored: Path) -> list[Result]:
    if not stored.exists():
        return []
    return [Result(**json.loads(line)) for line in stored.read_text().splitlines()]


def _add(stored: Path, results: Sequence[Result]) -> None:
    with locked(stored):
        lines = [json.dumps(asdict(result)) + "\n" for result in [*_read(stored), *results]]
        write_bytes(stored, "".join(lines).encode())


def _run_of(overrides: Sequence[str]) -> Run:
    return Run.of(parse_config(compose(overrides)))


def _table(name: str, overrides: Sequence[str]) -> tuple[Path, pd.DataFrame]:
    """A data set's file, and pandas's reading of it."""
    data_dir = _run_of(["dataset=checkerboard", *overrides]).resources.data_dir
    if name in NUMBERS:
        path = data_dir / "uci" / NUMBERS[name] / "data.txt"
    else:
        path = data_dir / "tables" / f"{name}.csv.gz"
    if not path.exists():
        raise UserError(f"{path} is missing. docs/performance.md says where the benchmark's data come from.")
    if name in NUMBERS:
        return path, pd.read_csv(path, sep=r"\s+", header=None)
    return path, pd.read_csv(path, na_values="?")


def measure_held_out(name: str, overrides: Sequence[str], python: Path, best: Result | None) -> Result:
    """The result of best/ on a data set's held-out third or, once that is known, of AutoGluon in the same time."""
    _, table = _table(name, overrides)
    if name in NUMBERS:
        thirds = held_out.Thirds.of(table.add_prefix("x"), "regression")
    else:
        thirds = held_out.Thirds.of(table, "classification")
    if best is None:
        part = BEST
        commit = _commit()
        fitted = held_out.ours(thirds, ["device=cpu", "threads=1", *overrides])
    else:
        part = AUTOGLUON
        commit = None
        fitted = held_out.autogluon(thirds, python, best.seconds[0])
    return Result(
        data=name,
        metric=_metric(name),
        part=part,
        method=fitted.method,
        machine=_machine(CPU),
        test=_short([fitted.loss]),
        seconds=_short([fitted.seconds], 3),
        commit=commit,
    )


def _commit() -> str | None:
    commit = environment.describe(CPU, source="")["commit"]
    return short_commit(commit) if commit else None


def _metric(name: str) -> str:
    return "rmse" if name in NUMBERS else "nll"


def _machine(device: torch.device) -> str:
    return machine(environment.describe(device, source=""))


def measure(name: str, part: str, overrides: Sequence[str]) -> Iterator[Result]:
    """The results of one part of the benchmark on a data set's folds."""
    path, frame = _table(name, overrides)
    words = [*_data_settings(name, path, frame), *overrides]
    run = _run_of(words)
    if part not in PEERS:
        yield from _compared(name, part, run, words)
        return
    features = frame.iloc[:, :-1]
    scores = []
    times = []
    for seed in range(FOLDS):
        score, seconds = _peer(part, features, run, seed)
        scores.append(score)
        times.append(seconds)
    yield Result(name, _metric(name), part, part, _machine(run.resources.device), _short(scores), _short(times, 3))


def _data_settings(name: str, path: Path, frame: pd.DataFrame) -> list[str]:
    """The overrides that read a data set's file, with the last column as its target, and cut it into random folds."""
    words = ["dataset=csv", setting("dataset.path", str(path))]
    if name in NUMBERS:  # These files have no header, so a column goes by its number.
        words.append(setting("dataset.target", str(frame.shape[1])))
        words += ["dataset.header=false", "dataset.task=regression"]
    else:
        words.append(setting("dataset.target", frame.columns[-1]))
    return [*words, f"dataset.folds={FOLDS}", "dataset.group=none", "dataset.time=none"]


def _compared(name: str, part: str, run: Run, words: Sequence[str]) -> Iterator[Result]:
    """A result for each method of a default `compare`, or for TabM alone."""
    if part == TABM:
        words = [*words, "method=tabm"]
    with tempfile.TemporaryDirectory() as folder:
        if compare.command([*words, "--out", folder]):
            raise UserError(f"A run of {part} failed on {name}, so its scores are not stored.")
        rows = read_json(Path(folder) / "leaderboard.json")["rows"]
        parts_of_best = RunFolder(Path(folder) / compare.BEST).parts()
        kept_id = parts_of_best[0].finished()["id"]

    record_by_id = {record["id"]: record for _, record in list_records(run.config.runs)}
    methods = shipped()
    metric = _metric(name)
    for row in rows:
        if row["method"] not in methods:
            continue
        records = [record_by_id[run_id] for run_id in row["runs"]]
        yield Result(
            data=name,
            metric=metric,
            part=part,
            method=row["method"],
            machine=_machine(run.resources.device),
            test=_short([record["metrics"]["test"][metric] for record in records]),
            seconds=_short([record["cost"]["seconds"] for record in records], 3),
            valid=_short([record["metrics"]["valid"][metric] for record in records]),
            network=methods[row["method"]].neural,
            kept=part == COMPARE and kept_id in row["runs"],
            commit=_commit(),
        )


def _peer(name: str, features: pd.DataFrame, run: Run, seed: int) -> tuple[float, float]:
    """A peer's test score and training time on one fold. It gets pandas's reading of the file, and our rows."""
    labels = run.corpus.labels
    if len(features) != len(labels):
        raise UserError(f"pandas reads {len(features)} rows and we read {len(labels)}, so the folds would differ.")
    features = _with_categories(features)
    rows = run.config.dataset.split(run.corpus, seed)
    seen = np.concatenate([rows["train"], rows["valid"]])
    is_valid = np.isin(seen, rows["valid"])
    regression = not run.corpus.classes

    started = time.perf_counter()
    predict = PEERS[name](Fold(features.iloc[seen], labels[seen], is_valid, regression, seed))
    seconds = time.perf_counter() - started

    predicted = predict(features.iloc[rows["test"]])
    true = labels[rows["test"]]
    if regression:
        return root_mean_squared_error(true, predicted), seconds
    return probability_metrics(predicted, true)["nll"], seconds


def _with_categories(features: pd.DataFrame) -> pd.DataFrame:
    """The table as every peer takes it: with categories in place of texts, and plain names for its columns."""
    texts = features.columns.difference(features.select_dtypes("number").columns)
    features = features.fillna(dict.fromkeys(texts, "missing"))
    features = features.astype(dict.fromkeys(texts, "category"))
    return features.set_axis([f"x{column}" for column in range(features.shape[1])], axis=1)


def _short(values: Sequence[float], digits: int = 6) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values]
