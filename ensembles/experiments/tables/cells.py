"""The cells that a table's file describes at a budget. Nothing here imports torch."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any

from ensembles.config.overrides import family_of, key_of, matches, settings_of, words
from ensembles.core.errors import UserError
from ensembles.core.metric_table import RANKING
from ensembles.experiments.tables.loading import load_budget
from ensembles.experiments.tables.spec import (
    CHOICE_SEED,
    NETWORK,
    PUBLISHED,
    Budget,
    Rule,
    Table,
    TableBlock,
    TableColumn,
    TableRow,
)

TUNE = "tune"
"""A tuned cell has `tune=TRIALS` in the key of its records, to keep them apart from untuned ones. It is no setting."""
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
        """Its data set, file and target. Files of one name in different folders are different problems."""
        return tuple(self.settings.get(key) for key in ("dataset", "dataset.path", "dataset.target"))

    @property
    def dataset_title(self) -> str:
        """What a sentence calls its data set."""
        _, file, target = self.problem
        if not file:
            return load_budget("paper").datasets.get(self.dataset, self.dataset)
        path = PureWindowsPath(str(file))
        # An absolute path would show the folders of one machine.
        title = path.name if path.anchor else path.as_posix()
        if target is None:
            return title
        return f"{title} ({target})"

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
        """The names of its method's variant and of its block's. It is empty where neither has variants."""
        if not self._method_has_variants():
            return self.block.variant
        if self.row.id and self.names:  # Such a row has namesakes in other blocks, so its block's name tells it apart.
            name = self.names[0]
        else:
            name = self.row.name
        method_variant = name.split(", ")[-1]  # Of "SANE, as printed", this is "as printed".
        parts = [part for part in (method_variant, self.block.variant) if part]
        return ", ".join(parts)

    def _method_has_variants(self) -> bool:
        if self.row.reading_of:
            return True
        return any(row.reading_of == self.row.key for row in self.table.rows)

    @property
    def reduced(self) -> bool:
        """Whether its settings alone make it smaller than the published experiment."""
        if self.settings.get("dataset.limit"):
            return True
        return self.budget.reduced and not self.table.added

    @property
    def place(self) -> tuple[tuple[str, ...], str, str]:
        """Where it is shown. Cells of networks that a budget replaces by the same one have the same place."""
        return self.names, self.row.key, self.heading

    @property
    def printed(self) -> str | None:
        """The published value as the paper prints it. A variant has that of the row which it varies."""
        published = self.row.published
        for row in self.block.rows:
            if row.name == self.row.reading_of:
                published = row.published
                break
        if not published:
            return None
        position = self.table.columns.index(self.column)
        return published[position]

    @property
    def published(self) -> float | None:
        match = PUBLISHED.fullmatch(self.printed or "")
        if not match:
            return None
        return float(match["value"])

    @property
    def published_on(self) -> str:
        """The network behind the published value, if it is not the one that the cell trains."""
        name = self.row.published_on.replace(NETWORK, self.paper_network)
        if name == self.network:
            return ""
        return name


def cells(table: Table, budget: Budget) -> Iterator[TableCell]:
    """The table's cells, row by row."""
    for block in table.blocks:
        for row in block.rows:
            for column in table.columns:
                cell = _cell(table, budget, block, row, column)
                if cell:
                    yield cell


def dataset_of(settings: Mapping[str, Any]) -> str:
    """The name of the user's file or folder, or else of the data set."""
    path_or_name = settings.get("dataset.path") or settings["dataset"]
    return PureWindowsPath(str(path_or_name)).name  # This splits at both kinds of slash.


def needed_cells(table: Table, budget: Budget) -> list[TableCell]:
    """A table's own cells and, where its main claims rest on reduced recipes, the positive control on the same data."""
    own = list(cells(table, budget))
    claimed_rows = {claim.row for claim in table.claims if claim.main}
    controls = []
    for cell in own:
        if cell.headline and cell.reduced and cell.row.key in claimed_rows:
            controls += control(cell)
    return own + controls


def control(cell: TableCell) -> list[TableCell]:
    """A cell's positive control: the deep ensemble and the single model, on its data and with its network."""
    # A row's other overrides, such as a learning rate, belong to its method.
    of_the_row = [word for word in words(cell.row.run) if family_of(word) in ("dataset", "backbone")]
    overrides = _by_key(cell.table.run, cell.block.run, *of_the_row, cell.column.run).values()
    run = " ".join(word for word in overrides if family_of(word) not in ("method", "loss", "K"))

    metric = _control_metric(cell.column.metric)
    column = TableColumn(name=metric, metric=metric, run=run, seeds=cell.column.seeds, tune=cell.column.tune)
    table = cell.table.model_copy(update={"run": "", "columns": (column,)})
    block = TableBlock(rows=CONTROL_ROWS)
    sides = [_cell(table, cell.budget, block, row, column) for row in CONTROL_ROWS]
    return [side for side in sides if side]


def _control_metric(metric: str) -> str:
    """The metric by which a column's positive control is judged: its own, if an ensemble is known to improve that."""
    if metric in ("coverage", "ece"):  # An ensemble may be too unsure. The NLL judges the same intervals or confidence.
        return "nll"
    if metric in RANKING:
        return metric
    return "accuracy"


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
    """The cell at this place, unless the budget omits it."""
    run = [table.run, block.run, row.run, column.run]
    settings = settings_of(*run)
    required_keys = ("dataset", "method") if table.trains else ("dataset",)
    for key in required_keys:
        if key not in settings:
            place = f"the table {table.name}, the row {row.name} and the column {column.name}"
            raise UserError(f"A cell needs {key}=NAME in the `run` of one of {place}.")
    # This is read before the budget's rules can replace the backbone.
    paper_backbone = settings.get("backbone", "")
    paper_network = load_budget("paper", budget.config_dir).network(paper_backbone)

    if column.members and not row.nested:
        run.append(f"K={column.members}")
    if column.tune and budget.config_dir:  # The user's tables may show the same runs tuned and untuned.
        run.append(f"{TUNE}={column.tune}")
    rules = _matching_rules(budget, table, settings_of(*run))
    if any(rule.omit for rule in rules):
        return None
    run += [rule.run for rule in rules]
    settings = settings_of(*run)

    usual_experiment = _experiment_key(*run)
    experiments = [usual_experiment]
    if row.alternative:
        experiments.append(_experiment_key(*run, row.alternative))
    needed = experiments
    if any(rule.optional_alternative for rule in rules):
        needed = [usual_experiment]

    dataset = dataset_of(settings)
    headline = table.is_headline(row) and table.pool.holds(dataset)
    seed_count = column.seeds or table.seeds
    if headline:
        seed_count = table.pool.datasets.get(dataset, seed_count)

    network = budget.network(settings.get("backbone", ""))
    if any(rule.papers_network for rule in rules):
        network = paper_network

    trial_limits = [rule.most_trials for rule in rules if rule.most_trials]
    gate_trial_limits = [rule.most_gate_trials for rule in rules if rule.most_gate_trials]
    return TableCell(
        table=table,
        budget=budget,
        block=block,
        row=row,
        column=column,
        experiments=tuple(experiments),
        needed=tuple(needed),
        view=_view(table, row, column),
        seeds=_seeds(table, rules, seed_count),
        trials=min([column.tune, *trial_limits]),
        most_gate_trials=min(gate_trial_limits, default=None),
        optional=table.trains and any(rule.optional for rule in rules),
        notes=tuple(rule.note for rule in rules if rule.note),
        network=network,
        paper_network=paper_network,
        headline=headline,
        seconds=_seconds(rules),
    )


def _matching_rules(budget: Budget, table: Table, settings: Mapping[str, Any]) -> list[Rule]:
    """The budget's rules for a cell with these settings. Each rule sees what the earlier ones have changed."""
    settings = dict(settings)
    rules = []
    for rule in budget.rules:
        with_table = settings | {"table": table.name}
        if matches(with_table, words(rule.where)):
            rules.append(rule)
            settings |= settings_of(rule.run)
    return rules


def _experiment_key(*texts: str) -> str:
    """The overrides in the order of their keys, so that tables which write them in another order share records."""
    by_key = _by_key(*texts)
    return " ".join(by_key[key] for key in sorted(by_key))


def _view(table: Table, row: TableRow, column: TableColumn) -> str:
    """Which of a record's scores the cell shows."""
    view: str = column.view or row.view
    if column.members and row.nested:
        view = nested_view(column.members)
    if table.kind == "choice":
        view = valid_view(view)
    return view


def _seeds(table: Table, rules: Sequence[Rule], count: int) -> range:
    """A cell's seeds. The last rule that gives their number replaces `count`, except in a table that chooses."""
    if table.kind == "choice":
        return range(CHOICE_SEED, CHOICE_SEED + count)
    for rule in rules:
        if rule.seeds:
            count = rule.seeds
    return range(count)


def _seconds(rules: Sequence[Rule]) -> float | None:
    """The time of one run: that of one network, from the last rule that gives it, times all the rules' factors."""
    given = [rule.seconds for rule in rules if rule.seconds]
    if not given:
        return None
    seconds_per_network = given[-1]
    factor = math.prod(rule.times for rule in rules)
    return seconds_per_network * factor
