"""Tables with a row for each contender, and a column for each quantity."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ensembles.core.metric_table import metric_title, sign
from ensembles.experiments.scores import Scores
from ensembles.report.blocks.numbers import marked_verdict, over_seeds, signed, with_interval
from ensembles.report.grid import Grid
from ensembles.report.leaderboard.board import Board, Contender, separated
from ensembles.report.statistics import Difference

TIE = "†"


@dataclass(frozen=True, eq=False)
class Column:
    """One quantity, for all contenders."""

    title: str
    metric: str
    """This is its row in the table of metrics."""
    scores: Callable[[Contender], Scores]
    rivals: Sequence[Contender]
    """These take part in rankings and tests."""
    against: Callable[[Contender], Mapping[Contender, Difference]]
    """Given one rival, this returns each other rival's difference from it."""

    @cached_property
    def means(self) -> dict[Contender, float]:
        """The mean of each rival that has the quantity for all of its seeds."""
        by_rival = {rival: self.scores(rival) for rival in self.rivals}
        return {rival: scores.mean for rival, scores in by_rival.items() if scores.complete}

    @cached_property
    def best(self) -> list[Contender]:
        """The rivals that share the best mean."""
        quality = {}
        for rival, mean in self.means.items():
            rounded = float(f"{mean:.12g}")  # Equal accuracies can differ in their last bit.
            quality[rival] = sign(self.metric) * rounded
        highest = max(quality.values(), default=None)
        return [rival for rival in quality if quality[rival] == highest]


def column_of(board: Board, metric: str) -> Column:
    """The column of one of a board's test metrics."""
    return Column(
        metric_title(metric),
        metric,
        scores=lambda contender: contender.scores.on(metric),
        rivals=board.ranked,
        against=lambda reference: board.against(reference, metric),
    )


def scores_grid(
    contenders: Sequence[Contender], columns: Sequence[Column], bold: Sequence[Column] = (), mark_ties: bool = False
) -> Grid:
    """Each contender's members K, seeds n, and mean ± sd in each column.

    The columns in `bold` have their best mean in bold. `mark_ties` marks the rivals that are not separated from it.
    """
    header = ["method", "K", "n"]
    rows = []
    for contender in contenders:
        members = str(contender.K) if contender.K else ""
        seeds = len(contender.scores.records)
        rows.append([contender.label, members, str(seeds)])

    bold_cells = set()
    for position, column in enumerate(columns, start=len(header)):
        best = column.best if column in bold else []
        against_best = None
        if best and mark_ties:
            against_best = column.against(best[0])
        for row, contender in enumerate(contenders):
            cell = over_seeds(column.scores(contender))
            if contender in best:
                bold_cells.add((row, position))
            elif against_best is not None and contender in column.means:
                test = against_best.get(contender)
                if not separated(test):
                    cell = f"{TIE} {cell}"
            rows[row].append(cell)
    header += [column.title for column in columns]
    return Grid(header, rows, bold=frozenset(bold_cells))


def by_reference_grid(column: Column, references: Sequence[Contender]) -> Grid:
    """One quantity: each rival's difference from each reference, and the verdict."""
    header = ["method"]
    rows = [[rival.label] for rival in column.rivals]
    for reference in references:
        tests = column.against(reference)
        header += [f"{column.title} − {reference.name}", "verdict"]
        for row, rival in zip(rows, column.rivals, strict=True):
            if rival in tests:
                row += [with_interval(tests[rival], column.metric), marked_verdict(tests[rival], column.metric)]
            else:
                row += ["", ""]
    return Grid(header, rows)


def by_quantity_grid(columns: Sequence[Column], reference: Contender, intervals: bool = True) -> Grid:
    """One reference: each other rival's difference from it in each quantity, with the verdict."""
    others = [rival for rival in columns[0].rivals if rival is not reference]
    rows = [[rival.label] for rival in others]
    for column in columns:
        tests = column.against(reference)
        for row, rival in zip(rows, others, strict=True):
            row.append(_judged(tests.get(rival), column.metric, intervals))
    header = [f"minus {reference.name}"] + [column.title for column in columns]
    return Grid(header, rows, labels=len(header))


def _judged(test: Difference | None, metric: str, intervals: bool) -> str:
    if test is None:
        return "no shared seed"
    numbers = with_interval(test, metric) if intervals else signed(test.mean, metric)
    return f"{numbers}: {marked_verdict(test, metric)}"
