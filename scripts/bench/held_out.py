"""`compare`'s best/ and AutoGluon, each fitted on two thirds of a table and scored on the rest."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error

import ensembles
from ensembles.commands import compare
from ensembles.config.overrides import setting
from ensembles.core.errors import UserError
from ensembles.core.metrics import probability_metrics
from ensembles.data.own.splitting.copies import find_copies
from ensembles.data.own.splitting.splits import Splitter
from ensembles.store.atomic import read_json

HELD_OUT_SHARE = 1 / 3
PEER_SCRIPT = Path(__file__).with_name("autogluon_peer.py")
LAST_LINES = 10


class Thirds(NamedTuple):
    """A table with the target last, in two parts that share no row and no copy of one."""

    train: pd.DataFrame
    test: pd.DataFrame
    task: str

    @classmethod
    def of(cls, table: pd.DataFrame, task: str) -> "Thirds":
        features = table.iloc[:, :-1]
        target = table.iloc[:, -1]
        if task == "regression":
            labels = target.to_numpy(float)
        else:
            labels, _ = target.factorize(sort=True)
        splitter = Splitter(labels, find_copies(features), times=None)
        all_rows = np.arange(len(table))
        groups_to_spare = 1
        train, test = splitter.hold_out(all_rows, HELD_OUT_SHARE, groups_to_spare, "benchmark")
        return cls(table.iloc[train], table.iloc[test], task)

    def write(self, folder: Path) -> None:
        """A contender gets these two files, and never the test labels."""
        self.train.to_csv(folder / "train.csv", index=False)
        without_target = self.test.iloc[:, :-1]
        without_target.to_csv(folder / "new.csv", index=False)

    def loss(self, predicted: pd.DataFrame) -> float:
        """The RMSE of a column of numbers, or the NLL of a column of probabilities for each class."""
        true = self.test.iloc[:, -1]
        if self.task == "regression":
            return float(root_mean_squared_error(true, predicted.iloc[:, 0]))
        classes = [predicted.columns.get_loc(str(label)) for label in true]
        return probability_metrics(predicted.to_numpy(), np.array(classes))["nll"]


class Fitted(NamedTuple):
    method: str
    loss: float
    seconds: float
    """The CPU time of fitting."""


def ours(thirds: Thirds, overrides: Sequence[str]) -> Fitted:
    """A default `compare`. It starts from no runs, so that all of its time is counted."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        thirds.write(folder)
        target = thirds.train.columns[-1]
        arguments = [
            "dataset=csv",
            setting("dataset.path", str(folder / "train.csv")),
            setting("dataset.target", target),
            f"dataset.task={thirds.task}",
            *overrides,
            setting("runs_dir", str(folder / "runs")),
            "--out",
            str(folder / "report"),
        ]
        started = _cpu_seconds()
        exit_code = compare.command(arguments)
        if exit_code:
            raise UserError("A run of compare failed, so its score is not stored.")
        seconds = _cpu_seconds() - started
        best = ensembles.load(folder / "report" / compare.BEST)
        best.predict_file(folder / "new.csv", folder / "predictions.csv")
        written = pd.read_csv(folder / "predictions.csv")
    if best.classes:
        class_of_column = {f"p_{name}": name for name in best.classes}
        probs = written[list(class_of_column)]
        predicted = probs.rename(columns=class_of_column)
    else:
        predicted = written[["prediction"]]
    method = best.record["config"]["method"]["name"]
    return Fitted(method, thirds.loss(predicted), seconds)


def autogluon(thirds: Thirds, python: Path, seconds: float) -> Fitted:
    """AutoGluon with this much CPU time. `python` is the interpreter of its environment."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        thirds.write(folder)
        command = [str(python), "-I", str(PEER_SCRIPT), str(folder), thirds.task, str(seconds)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            cause = "\n".join(done.stderr.splitlines()[-LAST_LINES:])
            raise UserError(f"AutoGluon failed, so its score is not stored:\n{cause}")
        about = read_json(folder / "about.json")
        predicted = pd.read_csv(folder / "predictions.csv")
        return Fitted(about["method"], thirds.loss(predicted), about["seconds"])


def _cpu_seconds() -> float:
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system
