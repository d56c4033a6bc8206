"""The files in configs/tables/, and the cells that they describe at a budget. Nothing here imports torch."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from omegaconf import OmegaConf
from pydantic import Field, NonNegativeInt, PositiveInt

from ensembles.choices import CONFIG_DIR, names
from ensembles.component import Options
from ensembles.errors import UserError, reading

BUDGETS = ("paper", "cpu", "smoke")
NETWORK = "{network}"
CHOICE_SEED = 100
"""The first of the seeds on which settings are chosen. No test score of theirs is reported."""
PUBLISHED = re.compile(r"(?P<value>[\d.]+)(?P<mark>[^\s\d]?)(?: \((?P<gain>[-+][\d.]+)\))?")


class Column(Options):
    name: str
    """In it, and in a block's names, "{network}" stands for the name of the network that the cell trains."""
    run: str = ""
    """Overrides for train.py. A cell's are those of its table, block, row and column."""
    metric: str = "accuracy"
    scale: float = 100
    members: PositiveInt | None = None
    """K, on a curve whose `nested` rows take the first members of one larger run."""
    seeds: int | None = Field(None, gt=0, le=CHOICE_SEED)
    tune: NonNegativeInt = 0
    """Trials per method."""
    view: Literal["mixed_logits"] | None = None
    """In place of its rows' own: the same members and weights, with the logits mixed and not the probabilities."""


class Row(Options):
    name: str
    id: str | None = None
    """For claims about rows of different blocks."""
    run: str = ""
    alternative: str | None = Field(None, alias="or")
    """The cell is also trained with these overrides, and shows whichever is better on validation data."""
    view: Literal["test", "averaged", "oracle"] = "test"
    """How the members are combined: as the method does, averaged, or weighted by true confidence."""
    nested: bool = False
    setting: str = ""
    """In a table of settings, the keys to show."""
    params: str | None = None
    published: tuple[str | None, ...] | None = None
    """As printed, one for each column: a number, then a mark if it is quoted, then any gain in brackets."""
    published_on: str = "{network}"
    """The network behind the published values, which is named beside them wherever ours is another."""
    reading_of: str | None = None
    """The row of which it is another reading. It shares that row's claims and, within a block, its published values."""


CONTROL_ROWS = (
    Row.model_validate({"name": "Deep ensemble", "run": "method=deep_ensemble"}),
    Row.model_validate({"name": "Single model", "run": "method=single"}),
)


class Block(Options):
    names: tuple[str, ...] = ()
    run: str = ""
    rows: tuple[Row, ...]


class Claim(Options):
    """`row` scores higher than each row of `than`, in every block and column unless some are named."""

    text: str
    row: str
    than: tuple[str, ...]
    blocks: tuple[str, ...] | None = None
    column: str | None = None
    than_column: str | None = None
    effect: float | None = None
    """The published difference, where it does not follow from the published cells."""
    family: str = "headline"
    """Holm's correction covers the comparisons of one family on one data set, network and metric."""


class Table(Options):
    name: str
    title: str
    about: str
    kind: Literal["scores", "choice", "tuning", "settings", "sizes"] = "scores"
    """A choice shows validation scores, from which a setting of other tables is chosen."""
    figure: Literal["regions", "gains", "superclasses", "curves", "angles"] | None = None
    marks: dict[str, str] = Field(default_factory=dict)
    labels: tuple[str, ...] = ("Method",)
    transposed: bool = False
    run: str = ""
    seeds: int = Field(3, gt=0, le=CHOICE_SEED)
    baseline: str | None = None
    """The row that gains are measured from."""
    columns: tuple[Column, ...]
    blocks: tuple[Block, ...]
    claims: tuple[Claim, ...] = ()

    @property
    def trains(self) -> bool:
        return self.kind in ("scores", "choice", "tuning")

    @property
    def has_scores(self) -> bool:
        return self.kind in ("scores", "choice")


class Rule(Options):
    """What a budget changes in some cells."""

    where: str
    """The overrides that a cell must have. The key `table` is its table's name."""
    run: str = ""
    choose: tuple[str, ...] = ()
    """The cell is trained with each of these overrides, and shows the best on each seed's validation data."""
    omit: bool = False
    """The cell does not exist at this budget."""
    seeds: int | None = Field(None, gt=0, le=CHOICE_SEED)
    most_trials: PositiveInt | None = None
    most_gate_trials: PositiveInt | None = None
    """Limits the second stage of a search alone, which follows that for the base model."""
    optional: bool = False
    optional_alternative: bool = False
    """A row's `or` is trained only with the optional cells."""
    note: str | None = None


class Budget(Options):
    name: str
    about: str
    unmeasured: str
    """Why a cell has no record, where no other reason is known."""
    keep_runs: bool = True
    networks: dict[str, str] = Field(default_factory=dict)
    """What each backbone is called at this budget, where that is not its name at the paper budget."""
    rules: tuple[Rule, ...] = ()

    @property
    def reduced(self) -> bool:
        return self.name != "paper"

    def network(self, backbone: str) -> str:
        return self.networks.get(backbone) or load_budget("paper").networks.get(backbone, backbone)


@dataclass(frozen=True)
class Cell:
    table: Table = field(compare=False)
    budget: Budget = field(compare=False)
    block: Block
    row: Row
    column: Column
    experiments: tuple[str, ...]
    """The overrides of each alternative, in a fixed order. They are the key of its records."""
    needed: tuple[str, ...]
    """The experiments without which it stays empty."""
    view: str
    seeds: range
    trials: int
    most_gate_trials: int | None
    optional: bool
    notes: tuple[str, ...]
    network: str
    """The name of what it trains. Empty where the data set's own backbone goes without saying."""
    paper_network: str
    """The name of what it trains at the paper budget."""

    @property
    def names(self) -> tuple[str, ...]:
        """Its block's names."""
        return tuple(name.replace(NETWORK, self.network) for name in self.block.names)

    @property
    def heading(self) -> str:
        """Its column's name."""
        return self.column.name.replace(NETWORK, self.network)

    @property
    def place(self) -> tuple[tuple[str, ...], str, str]:
        """Where it is shown. Cells of networks that a budget replaces by the same one have the same place."""
        return self.names, self.row.id or self.row.name, self.heading

    @property
    def printed(self) -> str | None:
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


def table_names() -> list[str]:
    """Paper by paper: its tables, its figures, its appendix, and then our own additions."""
    kinds = ("table", "figure", "appendix")
    return sorted(names("tables"), key=lambda name: (name.split("_")[0], [kind not in name for kind in kinds], name))


@cache
def load_table(name: str) -> Table:
    if name not in table_names():
        raise UserError(f"There is no table {name}. Choose from: {', '.join(table_names())}.")
    with reading(CONFIG_DIR / "tables" / f"{name}.yaml"):
        return Table(name=name, **read(name))


@cache
def load_budget(name: str) -> Budget:
    if name not in BUDGETS:
        raise UserError(f"There is no budget {name}. Choose from: {', '.join(BUDGETS)}.")
    with reading(CONFIG_DIR / "tables" / "budgets" / f"{name}.yaml"):
        return Budget(name=name, **read(f"budgets/{name}"))


def read(name: str) -> Any:
    return OmegaConf.to_container(OmegaConf.load(CONFIG_DIR / "tables" / f"{name}.yaml"))


def settings_of(*overrides: str) -> dict[str, str]:
    """Later ones win."""
    return dict(word.split("=", 1) for word in " ".join(overrides).split())


def matches(experiment: Mapping[str, str], where: str) -> bool:
    """`where` is a list such as "dataset=cifar10,cifar100 K=*"."""
    wanted = settings_of(where).items()
    return all(key in experiment and (values == "*" or experiment[key] in values.split(",")) for key, values in wanted)


def cells(table: Table, budget: Budget) -> Iterator[Cell]:
    """Row by row."""
    for block in table.blocks:
        for row in block.rows:
            yield from filter(None, (_cell(table, budget, block, row, column) for column in table.columns))


def needed_cells(table: Table, budget: Budget) -> list[Cell]:
    """A table's own cells and, at a reduced budget, the positive controls that its claims rest on."""
    own = list(cells(table, budget))
    return [*own, *(each for cell in own if budget.reduced and table.claims for each in control(cell))]


def control(cell: Cell) -> list[Cell]:
    """A cell's positive control: the deep ensemble and the single model, on its data and with its network."""
    shared = settings_of(cell.table.run, cell.block.run, cell.column.run)
    run = " ".join(f"{key}={value}" for key, value in shared.items() if not re.match(r"(method|loss|K)\b", key))
    metric = cell.column.metric if cell.column.metric in ("auc", "f1") else "accuracy"
    column = Column(name=metric, metric=metric, run=run, seeds=cell.column.seeds, tune=cell.column.tune)
    table, rows = cell.table.replace(run="", columns=(column,)), CONTROL_ROWS
    return list(filter(None, (_cell(table, cell.budget, Block(rows=rows), row, column) for row in rows)))


def _cell(table: Table, budget: Budget, block: Block, row: Row, column: Column) -> Cell | None:
    settings = settings_of(table.run, block.run, row.run, column.run)
    paper_network = load_budget("paper").network(settings.get("backbone", ""))
    view: str = column.view or row.view
    if column.members and row.nested:
        view = f"first{column.members}"
    elif column.members:
        settings["K"] = str(column.members)
    rules = []
    for rule in budget.rules:
        if matches(settings | {"table": table.name}, rule.where):
            settings |= settings_of(rule.run)
            rules.append(rule)
    if any(rule.omit for rule in rules):
        return None

    first, seeds = 0, column.seeds or table.seeds
    if table.kind == "choice":
        first, view = CHOICE_SEED, valid_view(view)
    else:
        seeds = next((rule.seeds for rule in reversed(rules) if rule.seeds), seeds)
    choices = [choice for rule in rules for choice in rule.choose] or [""]
    experiments = tuple(
        " ".join(f"{key}={value}" for key, value in sorted((settings | settings_of(alternative, choice)).items()))
        for alternative in ("", *filter(None, [row.alternative]))
        for choice in choices
    )
    return Cell(
        table,
        budget,
        block,
        row,
        column,
        experiments,
        needed=experiments[: len(choices)] if any(rule.optional_alternative for rule in rules) else experiments,
        view=view,
        seeds=range(first, first + seeds),
        trials=min([column.tune, *(rule.most_trials for rule in rules if rule.most_trials)]),
        most_gate_trials=min((rule.most_gate_trials for rule in rules if rule.most_gate_trials), default=None),
        optional=table.trains and any(rule.optional for rule in rules),
        notes=tuple(rule.note for rule in rules if rule.note),
        network=budget.network(settings.get("backbone", "")),
        paper_network=paper_network,
    )


def valid_view(view: str) -> str:
    """The name under which a record has the same scores for the validation rows."""
    return "valid" if view == "test" else f"valid_{view}"
