"""The keys of the YAML files that describe tables, their pools and their budgets."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from ensembles.config.overrides import key_of, search_path, values_of, words
from ensembles.core import metric_table
from ensembles.core.component import Options
from ensembles.core.errors import UserError

NETWORK = "{network}"
OUR_FAMILIES = ("controls", "extensions")
"""Claims of these families are questions that we add. They never count as a paper's."""
CHOICE_SEED = 100
"""Settings are chosen on this seed and those after it. No test score of theirs is reported."""
PUBLISHED = re.compile(
    r"(?P<value>-?\d+\.?\d*)"  # 81.2
    r"(?P<mark>[^\s\d]?)"  # *
    r"(?P<spread> ± \d+\.?\d*)?"  # ± 0.3
    r"(?: \((?P<gain>[-+][\d.]+)\))?"  # (+1.4)
)
"""A value as a paper prints it, such as 81.2* ± 0.3 (+1.4). All but the first number may be absent."""


def _one_run(text: str) -> str:
    """Check that these overrides describe one run. pydantic adds the place in the file to a ValueError."""
    try:
        for word in words(text):
            if key_of(word) in ("seed", "budget"):
                raise ValueError(f"cannot set {word}; `seeds` and --budget do that")
            if len(values_of(word)) > 1:
                raise ValueError(f"{word} lists several values; give each its own row or column")
    except UserError as error:
        raise ValueError(str(error).removesuffix(".")) from error
    return text


Overrides = Annotated[str, AfterValidator(_one_run)]
"""These are overrides for train.py, separated by spaces. A cell has those of its table, block, row and column."""


class Written(Options):
    """A part of a YAML file, in which a name or a published value may have been typed as a number."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class TableColumn(Written):
    name: str
    """Here and in a block's names, "{network}" stands for the name of the network that the cell trains."""
    run: Overrides = ""
    metric: str = "accuracy"
    """Errors in a target's units cannot be added over data sets, so each data set then has its own verdict."""
    scale: float | None = None
    """Scores are multiplied by this. The default is 100 for shares, and 1 for nll, brier and a number's errors."""
    decimals: NonNegativeInt | None = None
    members: PositiveInt | None = None
    """This is K, on a curve whose `nested` rows take the first members of one larger run."""
    seeds: int | None = Field(None, gt=0, le=CHOICE_SEED)
    tune: NonNegativeInt = 0
    """Each method gets this many tuning trials. Tuned columns are judged apart from the others."""
    view: Literal["mixed_logits"] | None = None
    """With it, the column mixes the members' logits under the same weights, and not their probabilities."""

    @property
    def factor(self) -> float:
        if self.scale:
            return self.scale
        if metric_table.about(self.metric).unit != "share":
            return 1
        return 100

    @property
    def digits(self) -> int:
        """How many decimals are shown."""
        if self.decimals is not None:
            return self.decimals
        if self.factor == 1 and self.metric != "theta_gap":  # That one is in degrees.
            return 4
        return 2


class TableRow(Written):
    name: str
    id: str | None = None
    """Claims about rows of different blocks name them by this."""
    run: Overrides = ""
    alternative: Overrides | None = Field(None, alias="or")
    """The cell is also trained with these overrides, and shows whichever is better on validation data."""
    view: Literal["test", "averaged", "oracle"] = "test"
    """The members are combined as the method does, or averaged, or weighted by true confidence."""
    nested: bool = False
    setting: str = ""
    """In a table of settings, the row shows these keys."""
    params: str | None = None
    published: tuple[str | None, ...] | None = None
    """Each column's value is given as printed: a number, a mark if it is quoted, any ± spread, any (gain)."""
    published_on: str = NETWORK
    """This network gave the published values, and is named beside them wherever ours is another."""
    reading_of: str | None = None
    """The row is a variant of this one. It shares its claims and, within a block, its published effects."""
    added: bool = False
    """The paper has no such row, as with a control. It is shown after the paper's rows, below a rule."""

    @property
    def key(self) -> str:
        """What claims call it."""
        return self.id or self.name


class TableBlock(Written):
    names: tuple[str, ...] = ()
    """They stand to the left of the block's rows, under the table's `labels`."""
    run: Overrides = ""
    variant: str = ""
    """Blocks of different variants, such as two learning rates, are never pooled with each other."""
    rows: tuple[TableRow, ...] = Field(min_length=1)


class Claim(Written):
    """The claim that `row` scores better than each row of `than`, in every block and column unless some are named.

    Two rows that read different data, be it other columns of one file, are not tested.
    """

    text: str
    row: str
    than: tuple[str, ...]
    blocks: tuple[str, ...] | None = None
    column: str | None = None
    than_column: str | None = None
    effect: float | None = None
    """This is the published difference, where it does not follow from the published cells."""
    family: str = "headline"
    """`controls` and `extensions` mark the questions that are not the paper's."""
    main: bool = False
    """The results open with the main claims. In a user's table where none is marked, all are main."""


class Pool(Written):
    """Tables whose claims are answered together, such as those of one paper."""

    name: str
    title: str
    tables: tuple[str, ...] = Field(min_length=1)
    datasets: dict[str, Annotated[int, Field(gt=0, le=CHOICE_SEED)]] = Field(default_factory=dict)
    """The data sets over which the claims are pooled, each with the number of seeds that the main claims get.
    By default, claims are pooled over all data sets."""
    variant: str = ""
    """Where a claim is measured in several variants, this one gives its answer."""
    remark: str = ""
    """The opening answer ends with these sentences, such as one that names that variant in plain words."""
    opening_claims: PositiveInt | None = None
    """The opening answer tells this many of the main claims. By default, all."""

    def holds(self, dataset: str) -> bool:
        return not self.datasets or dataset in self.datasets


class Table(Written):
    name: str
    title: str
    pool: Pool
    """It follows from the files in tables/pools/."""
    about: str = ""
    """With the title, it is the caption."""
    note: str = ""
    """It stands under the table, as one of at most three notes."""
    details: str = ""
    """The page has this among the table's details, and LaTeX does not."""
    caveat: str = ""
    """The page has this near the opening answer, wherever that rests on this table."""
    added: bool = False
    """No paper has this table. So its cells do not count as reduced, whatever the budget."""
    kind: Literal["scores", "choice", "tuning", "settings", "sizes"] = "scores"
    """A choice shows validation scores, from which a setting of other tables is chosen."""
    figure: Literal["regions", "gains", "superclasses", "curves", "angles"] | None = None
    marks: dict[str, str] = Field(default_factory=dict)
    labels: tuple[str, ...] = ("Method",)
    """These head the columns on the left: one for each of a block's names, and one for the rows' names."""
    transposed: bool = False
    """The rows are printed across, and the columns down. The last of `labels` then heads the columns' names."""
    show_gains: bool = True
    """Without it, the gains over the baseline stand in the CSV alone."""
    run: Overrides = ""
    seeds: int = Field(3, gt=0, le=CHOICE_SEED)
    baseline: str | None = None
    """Gains are measured from this row."""
    columns: tuple[TableColumn, ...] = Field(min_length=1)
    blocks: tuple[TableBlock, ...] = Field(min_length=1)
    claims: tuple[Claim, ...] = ()

    @property
    def rows(self) -> list[TableRow]:
        """The rows of all its blocks."""
        rows: list[TableRow] = []
        for block in self.blocks:
            rows.extend(block.rows)
        return rows

    @property
    def trains(self) -> bool:
        return self.kind in ("scores", "choice", "tuning")

    @property
    def has_scores(self) -> bool:
        return self.kind in ("scores", "choice")

    def is_headline(self, row: TableRow) -> bool:
        """Whether a main claim or one of its controls is about this row."""
        if not any(claim.main for claim in self.claims):
            return False
        if row.run in ("method=single", "method=deep_ensemble"):  # They are the positive control.
            return True
        for claim in self.claims:
            if claim.main or claim.family == "controls":
                named = (claim.row, *claim.than)
                if row.key in named or row.reading_of in named:
                    return True
        return False

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_layout()
        self._check_published_values()
        if self.name == "tables":
            raise ValueError("tables.tex gathers all tables, so this file needs another name")
        if self.has_scores:
            _check_known("metric", [column.metric for column in self.columns], metric_table.RECORDED)
        self._check_references()
        return self

    def _check_layout(self) -> None:
        for block in self.blocks:
            _check_distinct("rows of a block", [row.key for row in block.rows])
            headings = len(block.names) + 1
            if len(self.labels) != headings:
                raise ValueError(f"`labels` needs {headings} headings: the block's names, and the rows'")
        # Names with a placeholder may repeat, since each gets its own network's name.
        block_names = [block.names for block in self.blocks if NETWORK not in block.names]
        column_names = [column.name for column in self.columns if NETWORK not in column.name]
        _check_distinct("blocks", block_names)
        _check_distinct("columns", column_names)

    def _check_published_values(self) -> None:
        count = len(self.columns)
        for row in self.rows:
            if row.published and len(row.published) != count:
                raise ValueError(f"the row {row.name} needs {count} published values, one for each column, or null")
        if not self.has_scores:  # Other tables print texts, such as a setting's values.
            return
        for row in self.rows:
            for text in row.published or ():
                if text and not PUBLISHED.fullmatch(text):
                    raise ValueError(f"the published value {text} should be one number, such as 81.2")

    def _check_references(self) -> None:
        """The rows and columns that the baseline, the claims and the variants name must exist."""
        row_keys = [row.key for row in self.rows]
        column_names = [column.name for column in self.columns]
        _check_known("row", [self.baseline], [row.name for row in self.rows])
        for claim in self.claims:
            _check_known("row", [claim.row, *claim.than], row_keys)
        _check_known("row", [row.reading_of for row in self.rows], row_keys)
        for claim in self.claims:
            _check_known("column", [claim.column, claim.than_column], column_names)


def _check_distinct(what: str, given: Sequence[Any]) -> None:
    for name in given:
        if given.count(name) > 1:
            message = f"two {what} have the same name"
            if name:  # A block may have none.
                message += f", {name}"
            raise ValueError(message)


def _check_known(what: str, given: Sequence[str | None], known: Sequence[str]) -> None:
    for name in given:
        if name is not None and name not in known:
            choices = "; ".join(dict.fromkeys(known))
            raise ValueError(f"there is no {what} {name}. Choose from: {choices}")


class Rule(Written):
    """What a budget changes in some cells."""

    where: str
    """A cell must have these overrides. The key `table` is its table's name."""
    run: Overrides = ""
    omit: bool = False
    """The cell does not exist at this budget."""
    seeds: int | None = Field(None, gt=0, le=CHOICE_SEED)
    most_trials: PositiveInt | None = None
    most_gate_trials: PositiveInt | None = None
    """This limits the second stage of a search alone, which follows that for the base model."""
    optional: bool = False
    optional_alternative: bool = False
    """A row's `or` is trained only with the optional cells."""
    papers_network: bool = False
    """The cell trains the paper's network at this budget too, and so keeps its name."""
    note: str | None = None
    seconds: PositiveFloat | None = None
    """For the plan: one network takes about this long on one core."""
    times: PositiveFloat = 1.0
    """For the plan: a run takes this many times as long. The factors of all matching rules are multiplied."""


class Budget(Written):
    name: str
    config_dir: Path | None = None
    """This is the user's folder of configs, if the tables are theirs."""
    about: str
    unmeasured: str = "has not been trained yet"
    """This says why a cell has no record, where no other reason is known."""
    keep_runs: bool = True
    networks: dict[str, str] = Field(default_factory=dict)
    """A backbone has this name at this budget. Those that a file leaves out keep their names at the paper budget."""
    datasets: dict[str, str] = Field(default_factory=dict)
    """In a sentence, a data set has this name. Only the paper budget's are read."""
    order: tuple[str, ...] = ()
    """After the headline runs, these tables are trained in this order. The others follow, from the cheapest on."""
    rules: tuple[Rule, ...] = ()

    @property
    def reduced(self) -> bool:
        return self.name != "paper"

    @property
    def overrides(self) -> list[str]:
        """What every cell's run gets beside the cell's own overrides."""
        return [f"budget={self.name}", *search_path(self.config_dir)]

    def network(self, backbone: str) -> str:
        """What a table calls this backbone."""
        return self.networks.get(backbone, backbone)
