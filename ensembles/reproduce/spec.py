"""The files in configs/tables/, and the cells that they describe at a budget. Nothing here imports torch."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from omegaconf import OmegaConf
from pydantic import Field, NonNegativeInt, PositiveInt

from ensembles.choices import CONFIG_DIR, names
from ensembles.component import Options
from ensembles.errors import UserError, reading

BUDGETS = ("paper", "cpu", "smoke")
PUBLISHED = re.compile(r"(?P<value>[\d.]+)(?P<mark>[^\s\d]?)(?: \((?P<gain>[-+][\d.]+)\))?")


class Column(Options):
    name: str
    run: str = ""
    """Overrides for train.py. A cell's are those of its table, block, row and column."""
    metric: str = "accuracy"
    scale: float = 100
    members: PositiveInt | None = None
    """K, on a curve whose `nested` rows take the first members of one larger run."""
    seeds: PositiveInt | None = None
    tune: NonNegativeInt = 0
    """Trials per method."""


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


class Table(Options):
    name: str
    title: str
    about: str
    kind: Literal["scores", "tuning", "settings", "sizes"] = "scores"
    figure: Literal["regions", "gains", "superclasses", "curves", "angles"] | None = None
    marks: dict[str, str] = Field(default_factory=dict)
    labels: tuple[str, ...] = ("Method",)
    transposed: bool = False
    run: str = ""
    seeds: PositiveInt = 3
    first_seed: NonNegativeInt = 0
    """A table that chooses a setting has seeds of its own, which no other table reports."""
    baseline: str | None = None
    """The row that gains are measured from."""
    columns: tuple[Column, ...]
    blocks: tuple[Block, ...]
    claims: tuple[Claim, ...] = ()


class Rule(Options):
    where: str
    run: str = ""
    seeds: PositiveInt | None = None
    most_trials: PositiveInt | None = None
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
    rules: tuple[Rule, ...] = ()


@dataclass(frozen=True)
class Cell:
    block: Block
    row: Row
    column: Column
    experiments: tuple[str, ...]
    """The overrides of each alternative, in a fixed order. They are the key of its records."""
    view: str
    seeds: range
    trials: int
    optional: bool
    notes: tuple[str, ...]
    position: int
    """The column's."""
    optional_alternative: bool = False

    @property
    def needed(self) -> tuple[str, ...]:
        """The experiments without which it stays empty."""
        return self.experiments[:1] if self.optional_alternative else self.experiments

    @property
    def printed(self) -> str | None:
        return self.row.published[self.position] if self.row.published else None

    @property
    def published(self) -> float | None:
        found = PUBLISHED.fullmatch(self.printed or "")
        return float(found["value"]) if found else None


def table_names() -> list[str]:
    """Paper by paper, with tables first."""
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
            for position, column in enumerate(table.columns):
                yield _cell(table, budget, block, row, column, position)


def _cell(table: Table, budget: Budget, block: Block, row: Row, column: Column, position: int) -> Cell:
    settings = settings_of(table.run, block.run, row.run, column.run)
    view: str = row.view
    if column.members and row.nested:
        view = f"first{column.members}"
    elif column.members:
        settings["K"] = str(column.members)
    seeds, trials, optional, notes = column.seeds or table.seeds, column.tune, False, []
    spared = False
    for rule in budget.rules:
        if matches(settings, rule.where):
            settings |= settings_of(rule.run)
            seeds, trials = rule.seeds or seeds, min(trials, rule.most_trials or trials)
            optional |= rule.optional and table.kind in ("scores", "tuning")
            spared |= rule.optional_alternative
            notes += [rule.note] if rule.note else []
    alternatives = [settings, *([settings | settings_of(row.alternative)] if row.alternative else [])]
    experiments = tuple(" ".join(f"{key}={value}" for key, value in sorted(each.items())) for each in alternatives)
    numbers = range(table.first_seed, table.first_seed + seeds)
    return Cell(block, row, column, experiments, view, numbers, trials, optional, tuple(notes), position, spared)
