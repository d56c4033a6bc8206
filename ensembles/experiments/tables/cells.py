"""The cells that a table's file describes at a budget. Nothing here imports torch."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any

from ensembles.config.overrides import family_of, key_of, matches, settings_of, words
from ensembles.core.errors import UserError
from ensembles.experiments.tables.spec import (
    CHOICE_SEED,
    NETWORK,
    PUBLISHED,
    Budget,
    Table,
    TableBlock,
    TableColumn,
    TableRow,
    load_budget,
)

TUNE = "tune"
"""In the key of a cell's records, this word is no override, and tells a tuned cell from its untuned twin."""
CONTROL_METRICS = ("auc", "f1", "nll", "brier", "rmse", "mae", "r2", "crps")
"""A column with one of these metrics has its positive control judged by it, and any other by accuracy."""
CONTROL_ROWS = (
    TableRow.model_validate({"name": "Deep ensemble", "run": "method=deep_ensemble"}),
    TableRow.model_validate({"name": "Single model", "run": "method=single"}),
)


@dataclass(frozen=True)
class TableCell:
    """One place in a table, with the runs that fill it."""

    table: Table = field(compare=False)
    budget: Budget = field(compare=False)
    block: TableBlock
    row: TableRow
    column: TableColumn
    experiments: tuple[str, ...]
    """Each alternative has its overrides here, in a fixed order. They are the key of its records."""
    needed: tuple[str, ...]
    """Without these experiments, the cell stays empty."""
    view: str
    seeds: range
    trials: int
    most_gate_trials: int | None
    optional: bool
    notes: tuple[str, ...]
    network: str
    """This names what it trains. It is empty where the data set's own backbone goes without saying."""
    paper_network: str
    """This names what it trains at the paper budget."""
    headline: bool
    """A pooled main claim, or one of its controls, needs it."""
    seconds: float | None
    """One run takes about this long on one core, if the budget says."""

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The values of its first alternative's overrides."""
        return settings_of(self.experiments[0])

    @property
    def dataset(self) -> str:
        """The name of its data set, or of the user's file."""
        return dataset_of(self.settings)

    @property
    def problem(self) -> tuple[object, ...]:
        """What is predicted from which data. Two files of one name are two problems, and so are two targets."""
        return tuple(self.settings.get(key) for key in ("dataset", "dataset.path", "dataset.target"))

    @property
    def dataset_title(self) -> str:
        """What a sentence calls its data set."""
        _, file, target = self.problem
        if not file:
            return load_budget("paper").datasets.get(self.dataset, self.dataset)
        path = PureWindowsPath(str(file))
        title = path.name if path.anchor else path.as_posix()
        return title if target is None else f"{title} ({target})"

    @property
    def names(self) -> tuple[str, ...]:
        """The names of its block."""
        return tuple(name.replace(NETWORK, self.network) for name in self.block.names)

    @property
    def heading(self) -> str:
        """The name of its column."""
        return self.column.name.replace(NETWORK, self.network)

    @property
    def variant(self) -> str:
        """Which of its block's variants, or of its method's readings, it is. It is empty where there is only one."""
        rows = (row for block in self.table.blocks for row in block.rows)
        if self.row.reading_of or any(row.reading_of == self.row.key for row in rows):
            name = self.names[0] if self.row.id and self.names else self.row.name
            return ", ".join(filter(None, (name.rpartition(", ")[2], self.block.variant)))
        return self.block.variant

    @property
    def reduced(self) -> bool:
        """Whether its settings alone make it smaller than the published experiment."""
        return self.budget.reduced or bool(self.settings.get("dataset.limit"))

    @property
    def place(self) -> tuple[tuple[str, ...], str, str]:
        """Where it is shown. Cells of networks that a budget replaces by the same one have the same place."""
        return self.names, self.row.key, self.heading

    @property
    def printed(self) -> str | None:
        """The published value as the paper prints it."""
        rows = (row for row in self.block.rows if row.name == self.row.reading_of)
        published = next(rows, self.row).published
        return published[self.table.columns.index(self.column)] if published else None

    @property
    def published(self) -> float | None:
        found = PUBLISHED.fullmatch(self.printed or "")
        return float(found["value"]) if found else None

    @property
    def published_on(self) -> str:
        """The network behind the published value, if it is not the one that the cell trains."""
        name = self.row.published_on.replace(NETWORK, self.paper_network)
        return name if name != self.network else ""


def cells(table: Table, budget: Budget) -> Iterator[TableCell]:
    """The table's cells, row by row."""
    for block in table.blocks:
        for row in block.rows:
            yield from filter(None, (_cell(table, budget, block, row, column) for column in table.columns))


def dataset_of(settings: Mapping[str, Any]) -> str:
    return PureWindowsPath(str(settings.get("dataset.path") or settings["dataset"])).name


def needed_cells(table: Table, budget: Budget) -> list[TableCell]:
    """A table's own cells and, where its main claims rest on reduced recipes, the positive control on the same data."""
    own = list(cells(table, budget))
    claimed = {claim.row for claim in table.claims if claim.main}
    resting = [cell for cell in own if cell.headline and cell.reduced and cell.row.key in claimed]
    return [*own, *(side for cell in resting for side in control(cell))]


def control(cell: TableCell) -> list[TableCell]:
    """A cell's positive control: the deep ensemble and the single model, on its data and with its network."""
    of_the_row = [word for word in words(cell.row.run) if family_of(word) in ("dataset", "backbone")]
    shared = _by_key(cell.table.run, cell.block.run, *of_the_row, cell.column.run).values()
    run = " ".join(word for word in shared if family_of(word) not in ("method", "loss", "K"))
    metric = cell.column.metric.replace("coverage", "nll")
    metric = metric if metric in CONTROL_METRICS else "accuracy"
    column = TableColumn(name=metric, metric=metric, run=run, seeds=cell.column.seeds, tune=cell.column.tune)
    table, block = cell.table.model_copy(update={"run": "", "columns": (column,)}), TableBlock(rows=CONTROL_ROWS)
    return list(filter(None, (_cell(table, cell.budget, block, row, column) for row in CONTROL_ROWS)))


def overrides_of(experiment: str) -> list[str]:
    """The overrides in the key of a cell's records."""
    return [word for word in words(experiment) if key_of(word) != TUNE]


def nested_view(members: int) -> str:
    """The name under which a record has the scores of its first members alone."""
    return f"first{members}"


def valid_view(view: str) -> str:
    """The name under which a record has the same scores for the validation rows."""
    return "valid" if view == "test" else f"valid_{view}"


def _by_key(*texts: str) -> dict[str, str]:
    """The last override of each key, as it was written."""
    return {key_of(word): word for word in words(*texts)}


def _cell(table: Table, budget: Budget, block: TableBlock, row: TableRow, column: TableColumn) -> TableCell | None:
    run = [table.run, block.run, row.run, column.run]
    needs = ("dataset", "method") if table.trains else ("dataset",)
    if lacking := [key for key in needs if key not in settings_of(*run)]:
        place = f"the table {table.name}, the row {row.name} and the column {column.name}"
        raise UserError(f"A cell needs {lacking[0]}=NAME in the `run` of one of {place}.")
    paper_network = load_budget("paper", budget.config_dir).network(settings_of(*run).get("backbone", ""))
    view: str = column.view or row.view
    if column.members and row.nested:
        view = nested_view(column.members)
    elif column.members:
        run.append(f"K={column.members}")
    if column.tune and budget.config_dir:  # The user's tables may show the same runs tuned and untuned.
        run.append(f"{TUNE}={column.tune}")
    rules, settings = [], settings_of(*run)
    for rule in budget.rules:
        if matches(settings | {"table": table.name}, words(rule.where)):
            run.append(rule.run)
            settings |= settings_of(rule.run)
            rules.append(rule)
    if any(rule.omit for rule in rules):
        return None

    dataset = dataset_of(settings)
    optional = table.trains and any(rule.optional for rule in rules)
    headline = table.is_headline(row) and table.pool.holds(dataset)
    first, seeds = 0, column.seeds or table.seeds
    if headline:
        seeds = table.pool.datasets.get(dataset, seeds)
    if table.kind == "choice":
        first, view = CHOICE_SEED, valid_view(view)
    else:
        seeds = next((rule.seeds for rule in reversed(rules) if rule.seeds), seeds)
    seconds = next((rule.seconds for rule in reversed(rules) if rule.seconds), None)
    experiments = tuple(
        " ".join(word for _, word in sorted(_by_key(*run, alternative).items()))
        for alternative in ("", *filter(None, [row.alternative]))
    )
    return TableCell(
        table,
        budget,
        block,
        row,
        column,
        experiments,
        needed=experiments[:1] if any(rule.optional_alternative for rule in rules) else experiments,
        view=view,
        seeds=range(first, first + seeds),
        trials=min([column.tune, *(rule.most_trials for rule in rules if rule.most_trials)]),
        most_gate_trials=min((rule.most_gate_trials for rule in rules if rule.most_gate_trials), default=None),
        optional=optional,
        notes=tuple(rule.note for rule in rules if rule.note),
        network=budget.network(settings.get("backbone", "")),
        paper_network=paper_network,
        headline=headline,
        seconds=seconds and seconds * math.prod(rule.times for rule in rules),
    )
