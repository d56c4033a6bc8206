"""`ensembles.judge`, and the result that it shares with the command. Nothing here imports torch."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from ensembles.core.console import warn
from ensembles.core.errors import UserError
from ensembles.experiments.outside.arguments import in_arguments
from ensembles.experiments.outside.folders import in_folder
from ensembles.experiments.outside.sources import Methods
from ensembles.report.blocks.frame import dataset_names
from ensembles.report.explanation.files import NUMBERS_FILE, as_json
from ensembles.report.grid import csv_text
from ensembles.report.judgement import page
from ensembles.report.judgement.board import JudgedBoard
from ensembles.report.judgement.claims import Claim, all_claims, ranks
from ensembles.report.judgement.measure import Options, judged_board
from ensembles.report.leaderboard import files
from ensembles.report.leaderboard.page import caption, leaderboard
from ensembles.report.leaderboard.provenance import Provenance
from ensembles.report.tables.lists import unique
from ensembles.report.tables.verdicts import CSV_COLUMNS

CLAIMS_FILE = "claims.csv"
NUMBER_COLUMNS = ("published", "ours", "low", "high", "p")


@dataclass(frozen=True, repr=False)
class Judgement:
    """What the predictions show."""

    boards: Sequence[JudgedBoard]
    made: Provenance

    @cached_property
    def claims(self) -> list[Claim]:
        return all_claims(self.boards)

    @property
    def verdicts(self) -> pd.DataFrame:
        """The lines of claims.csv. `ours` is the first method's score less the second's, between `low` and `high`."""
        rows = [claim.row(among_several=len(self.boards) > 1) for claim in self.claims]
        frame = pd.DataFrame(rows, columns=list(CSV_COLUMNS))
        frame = frame.astype(dict.fromkeys(NUMBER_COLUMNS, float))
        return frame.assign(budget="")

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each data set, method and seed, with its test scores."""
        rows = []
        for board in self.boards:
            for contender in board.listed:
                for seed, record in contender.scores.records.items():
                    names = {"dataset": board.facts.dataset, "method": contender.name, "seed": seed}
                    rows.append(names | record["scores"]["test"])
        return pd.DataFrame(rows)

    @property
    def ranks(self) -> pd.Series:
        """Each method's mean rank over the data sets, where 1 is best."""
        means = {method: fmean(own) for method, own in ranks(self.boards).items()}
        return pd.Series(means, name="mean rank", dtype=float)

    def save(self, out: str | os.PathLike[str]) -> Path:
        """Write the report into this folder, and return the path of its page."""
        folder = Path(out).expanduser()
        title = f"Predictions on {dataset_names(self.boards)}"
        parts = page.page(self.boards, self.claims, self.made)
        overall = []
        if len(self.boards) > 1:
            overall = [*page.pooled_grids(self.claims), page.rank_grid(self.boards)]
        contents = files.files(title, parts, self.boards, self.made, overall)
        contents[CLAIMS_FILE] = self._claims_csv().encode()
        explanations = [board.explanation for board in self.boards if board.explanation]
        if explanations:
            contents[NUMBERS_FILE] = as_json(explanations, self.made)
        files.own_folder(folder).write(contents, keep=files.is_of_a_model)
        return folder / "leaderboard.html"

    def _claims_csv(self) -> str:
        lines: list[Sequence[object]] = [CSV_COLUMNS]
        for claim in self.claims:
            row = claim.row(among_several=len(self.boards) > 1)
            lines.append([_cell(row.get(column)) for column in CSV_COLUMNS])
        return csv_text(lines)

    def __repr__(self) -> str:
        blocks = []
        for board in self.boards:
            blocks.append(leaderboard(board).text(caption(board)))
            blocks.append("\n".join([page.headline(board), *page.findings(board)]))
        if len(self.boards) > 1:
            blocks += [grid.text("Pooled verdicts") for grid in page.pooled_grids(self.claims)]
            blocks.append(page.rank_grid(self.boards).text("Mean ranks"))
        return "\n\n".join(blocks)


def _cell(value: object) -> object:
    return f"{value:.6g}" if isinstance(value, float) else value


def judged(datasets: Mapping[str, Methods], options: Options, made: Provenance) -> Judgement:
    names: list[str] = []
    for methods in datasets.values():
        names += methods.keys()
    names = unique(names)
    for reference in options.against:
        if reference not in names:
            raise UserError(f"There is no method {reference} to judge against. Choose from: {', '.join(names)}.")
    if options.train_rows is not None and options.train_rows < 1:
        raise UserError(f"The number of training rows must be positive, and is {options.train_rows}.")
    boards = [judged_board(dataset, methods, options) for dataset, methods in datasets.items()]
    for board in boards:
        for remark in board.remarks:
            if len(boards) > 1:
                warn(f"On {board.facts.dataset}: {remark}")
            else:
                warn(remark)
    return Judgement(boards, made)


def judge(
    predictions: Mapping[str, Any] | str | os.PathLike[str],
    labels: Any = None,
    against: str | Sequence[str] | None = None,
    metric: str | None = None,
    train_rows: int | None = None,
) -> Judgement:
    """Compare methods by their predictions for the test rows, as `ensembles judge` does.

    `predictions` gives each method a list with an entry for each seed, or a dictionary by seed. An entry is an array of
    probabilities [N, C], of members' probabilities [N, K, C] or of numbers [N]; a dictionary with the arrays of a run's
    predictions.npz; a file; or a run. `labels` are one array [N], or one for each seed, and then `train_rows` is the
    number of training rows. For several data sets, put both in dictionaries by data set.
    """
    if isinstance(predictions, str | os.PathLike):
        datasets = in_folder(Path(predictions).expanduser())
    else:
        datasets = in_arguments(predictions, labels, metric)
    if isinstance(against, str):
        references = [against]
    else:
        references = list(against or ())
    given = {"against": against, "metric": metric, "train_rows": train_rows}
    keywords = [f"{name}={value!r}" for name, value in given.items() if value is not None]
    arguments = ", ".join(["predictions", "labels", *keywords])
    made = Provenance(f"ensembles.judge({arguments})")
    options = Options(references, metric, train_rows, train_rows_flag="train_rows=N")
    return judged(datasets, options, made)
