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
from ensembles.report.leaderboard.provenance import machine
from ensembles.run import Run
from ensembles.store import environment
from ensembles.store.atomic import locked, read_json, write_bytes
from ensembles.store.runs import RunFolder, list_records

FOLDS = 5
AUTOGLUON_PYTHON = Path(".venv-autogluon/bin/python")
CLASSES = ("credit_g", "maternal_health", "splice", "polish_bankruptcy", "coupon")
NUMBERS = {"concrete": "concrete", "energy": "energy", "wine": "wine-quality-red"}
"""These are the regression sets, with their folders under `uci`."""
SETS, PARTS = (*NUMBERS, *CLASSES), (*PEERS, COMPARE, TABM, BEST, AUTOGLUON)


def command(arguments: Sequence[str]) -> int:
    options = _parse(arguments)
    stored = options.out / "scores.jsonl"
    parts = {*options.parts, BEST} if AUTOGLUON in options.parts else set(options.parts)  # It gets best/'s time.
    for name in options.sets:
        for part in (part for part in PARTS if part in parts):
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
    return [Result(**json.loads(line)) for line in stored.read_text().splitlines()] if stored.exists() else []


def _add(stored: Path, results: Sequence[Result]) -> None:
    with locked(stored):
        write_bytes(
            stored, "".join(json.dumps(asdict(result)) + "\n" for result in [*_read(stored), *results]).encode()
        )


def _table(name: str, overrides: Sequence[str]) -> tuple[Path, pd.DataFrame]:
    """A data set's file, and pandas's reading of it."""
    data_dir = Run.of(parse_config(compose(["dataset=checkerboard", *overrides]))).resources.data_dir
    path = data_dir / (f"uci/{NUMBERS[name]}/data.txt" if name in NUMBERS else f"tables/{name}.csv.gz")
    if not path.exists():
        raise UserError(f"{path} is missing. docs/performance.md says where the benchmark's data come from.")
    if name in NUMBERS:
        return path, pd.read_csv(path, sep=r"\s+", header=None)
    return path, pd.read_csv(path, na_values="?")


def measure_held_out(name: str, overrides: Sequence[str], python: Path, best: Result | None) -> Result:
    """The result of best/ on a data set's held-out third or, once that is known, of AutoGluon in the same time."""
    _, table = _table(name, overrides)
    if name in NUMBERS:
        thirds, metric = held_out.Thirds.of(table.add_prefix("x"), "regression"), "rmse"
    else:
        thirds, metric = held_out.Thirds.of(table, "classification"), "nll"
    if best is None:
        part, fitted = BEST, held_out.ours(thirds, ["device=cpu", "threads=1", *overrides])
    else:
        part, fitted = AUTOGLUON, held_out.autogluon(thirds, python, best.seconds[0])
    where = machine(environment.describe(torch.device("cpu"), ""))
    return Result(name, metric, part, fitted.method, where, _short([fitted.loss]), _short([fitted.seconds], 3))


def measure(name: str, part: str, overrides: Sequence[str]) -> Iterator[Result]:
    """The results of one part of the benchmark on a data set's folds."""
    path, frame = _table(name, overrides)
    regression = name in NUMBERS
    target = str(frame.shape[1] if regression else frame.columns[-1])
    words = ["dataset=csv", setting("dataset.path", str(path)), setting("dataset.target", target)]
    words += ["dataset.header=false", "dataset.task=regression"] * regression
    words += ["dataset.separator=space"] * (name == "wine")  # The other two have tabs, which need no setting.
    words += [f"dataset.folds={FOLDS}", "dataset.group=none", "dataset.time=none", *overrides]
    run, metric = Run.of(parse_config(compose(words))), "rmse" if regression else "nll"
    where = machine(environment.describe(run.resources.device, ""))
    if part in PEERS:
        scores, times = zip(*(_peer(part, frame.iloc[:, :-1], run, seed) for seed in range(FOLDS)), strict=True)
        yield Result(name, metric, part, part, where, _short(scores), _short(times, 3))
        return
    with tempfile.TemporaryDirectory() as folder:
        if compare.command([*words, *["method=tabm"] * (part == TABM), "--out", folder]):
            raise UserError(f"A run of {part} failed on {name}, so its scores are not stored.")
        rows = read_json(Path(folder) / "leaderboard.json")["rows"]
        kept = RunFolder(Path(folder) / compare.BEST).parts()[0].finished()["id"]
    records, methods = {record["id"]: record for _, record in list_records(run.config.runs)}, shipped()
    for row in (row for row in rows if row["method"] in methods):
        found = [records[each] for each in row["runs"]]
        test, valid = (_short([each["metrics"][view][metric] for each in found]) for view in ("test", "valid"))
        seconds = _short([each["cost"]["seconds"] for each in found], 3)
        network, best = methods[row["method"]].neural, part == COMPARE and kept in row["runs"]
        yield Result(name, metric, part, row["method"], where, test, seconds, valid, network, best)


def _peer(name: str, features: pd.DataFrame, run: Run, seed: int) -> tuple[float, float]:
    """A peer's test score and training time on one fold. It gets pandas's reading of the file, and our rows."""
    labels, rows, regression = run.corpus.labels, run.config.dataset.split(run.corpus, seed), not run.corpus.classes
    if len(features) != len(labels):
        raise UserError(f"pandas reads {len(features)} rows and we read {len(labels)}, so the folds would differ.")
    texts = features.columns.difference(features.select_dtypes("number").columns)
    features = features.fillna(dict.fromkeys(texts, "missing")).astype(dict.fromkeys(texts, "category"))
    features = features.set_axis([f"x{column}" for column in range(features.shape[1])], axis=1)
    seen, started = np.concatenate([rows["train"], rows["valid"]]), time.perf_counter()
    predict = PEERS[name](Fold(features.iloc[seen], labels[seen], np.isin(seen, rows["valid"]), regression, seed))
    seconds = time.perf_counter() - started
    predicted, true = predict(features.iloc[rows["test"]]), labels[rows["test"]]
    score = root_mean_squared_error(true, predicted) if regression else probability_metrics(predicted, true)["nll"]
    return score, seconds


def _short(values: Sequence[float], digits: int = 6) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values]
