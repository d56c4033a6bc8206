"""Signs that a split's scores will flatter a model. Only inputs and the training rows' labels are looked at."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ensembles.core.seeding import generator
from ensembles.data.base import WARNING, Rows
from ensembles.data.date_inputs import as_seconds
from ensembles.data.own import OwnCorpus
from ensembles.data.readers.cells import as_text, matches
from ensembles.data.readers.header import listed
from ensembles.data.readers.inference import FEW_VALUES, names_an_entity
from ensembles.data.readers.numerals import FIRST_CELLS
from ensembles.data.readers.sheets import Sheet

MANY_SHARED, SOME_SHARED = 0.125, 0.02
"""A warning takes the first share of the test rows to have a twin in training, and a note the second."""
SAMPLED_ROWS = 20_000
FEWEST_PAIRS, FEWEST_OF_A_CLASS = 30, 5
GIVES_A_CLASS, GIVES_A_NUMBER, TELLS_MUCH = 0.95, 0.99, 0.5
"""Thresholds for the share of the target's variation that one column explains."""
_CODE = r"[a-z]+[-_ #]?\d+|[-0-9a-f]{16,}|\S+@\S+"
_FRACTION = r"[-+]?\d*[.,]\d*[1-9]\d*"


def repeated_ids(sheets: Mapping[str, Sheet], names: Iterable[str]) -> dict[str, np.ndarray]:
    """Those of these columns that repeat values and are named or written like ids, numbered. A gap is -1."""
    found = {}
    for name in names:
        head = as_text(sheets["train"].table[name].iloc[:FIRST_CELLS]).str.lower()
        head = head[head != ""]
        if matches(head, _FRACTION).any() or not (names_an_entity(name) or (len(head) and matches(head, _CODE).all())):
            continue
        cells = pd.concat(as_text(sheet.table.get(name, pd.Series("", sheet.table.index))) for sheet in sheets.values())
        codes, values = cells.mask(cells == "").factorize()
        if FEW_VALUES < len(values) < (codes >= 0).sum():
            found[name] = codes
    return found


def leak_notes(corpus: OwnCorpus, rows: Rows) -> list[str]:
    """Warnings about a split. Their wording does not depend on the seed, so that a leaderboard shows each once."""
    sample = generator("leaks").permutation(rows["train"])[:SAMPLED_ROWS]
    probe = _Probe.of(corpus.labels[sample], None if corpus.groups is None else corpus.groups[sample])
    notes = _twins(corpus.raw.values, rows)
    ids = [
        name
        for name, codes in corpus.ids.items()
        if np.isin(codes[rows["test"]], np.setdiff1d(codes[rows["train"]], -1)).mean() >= MANY_SHARED
        and (names_an_entity(name) or probe.explained(codes[sample], ordered=False) >= TELLS_MUCH)
    ]
    if ids:
        notes.append(
            f"{WARNING}Column {listed(ids)} looks like a repeated id, with the same values in training and test rows. "
            f"If the model is meant for new ones, its scores are too good: set dataset.group={ids[0]}."
        )
    if isinstance(table := corpus.raw.values, pd.DataFrame):
        telling = [name for name in table if name not in ids and probe.gives_away(table[name].iloc[sample])]
        if telling:
            notes.append(
                f"{WARNING}Column {listed(telling)} alone gives the target away. If it is not known at the time of "
                "predicting, leave it out with dataset.drop."
            )
    return notes


def _twins(examples: pd.DataFrame | list[str], rows: Rows) -> list[str]:
    """Columns with few values repeat rows by chance. So a table is held against itself with each column shuffled."""
    is_table = isinstance(examples, pd.DataFrame)
    table = examples if isinstance(examples, pd.DataFrame) else pd.DataFrame({"text": examples})

    def columns() -> Iterator[np.ndarray]:
        return (pd.util.hash_pandas_object(column, index=False).to_numpy() for _, column in table.items())

    def shared(hashes: np.ndarray) -> float:
        return float(pd.Series(hashes[rows["test"]]).isin(hashes[rows["train"]]).mean())

    if (found := shared(hashes := _combined(columns()))) < SOME_SHARED:
        return []
    chance = shared(_combined(map(generator("chance").permutation, columns()))) if is_table else 0.0
    if found - chance < max(SOME_SHARED, chance):
        return []
    count = f"{len(hashes) - len(pd.unique(hashes)):,} of all {len(hashes):,} rows repeat the inputs of an earlier one"
    if found - chance < MANY_SHARED:
        return [f"a few test rows have a twin in training: {count}"]
    return [
        f"{WARNING}Test rows also occur in training: {count}. Unless new rows will repeat them as often, the scores "
        "are too good: remove the copies, or keep them together with dataset.group."
    ]


def _combined(columns: Iterable[np.ndarray]) -> np.ndarray:
    """One hash for each row, from those of its cells."""
    total = np.zeros(1, np.uint64)
    for column in columns:
        total = total * np.uint64(1_000_003) + column
    return total


@dataclass(frozen=True)
class _Probe:
    """Judges single columns on shuffled training rows: sorted by a telling column, neighbours have like targets."""

    targets: np.ndarray
    """These are classes, or the ranks of numbers."""
    groups: np.ndarray | None
    chance: float
    """The mean difference between the targets of any two rows."""

    @classmethod
    def of(cls, labels: np.ndarray, groups: np.ndarray | None) -> "_Probe":
        if labels.dtype.kind == "f":
            ranks = pd.Series(labels).rank().to_numpy()
            return cls(ranks, groups, 2 * float(ranks.var()))
        return cls(labels, groups, 1 - float(np.square(np.bincount(labels) / len(labels)).sum()))

    def gives_away(self, column: pd.Series) -> bool:
        ordered = column.dtype.kind in "fM"
        values = as_seconds(column) if column.dtype.kind == "M" else column.to_numpy() if ordered else None
        values = column.factorize()[0] if values is None else values
        if self.targets.dtype.kind == "f":
            return self.explained(values, ordered) >= GIVES_A_NUMBER
        return self.explained(values, ordered) >= GIVES_A_CLASS or (ordered and self._separates(values))

    def explained(self, values: np.ndarray, ordered: bool) -> float:
        """1 if neighbours always agree, and about 0 if no more than any two rows.

        Neighbours of one group say nothing about new groups. Categories have no order, so only equal ones count.
        """
        order = np.argsort(values, kind="stable")
        first, second = order[:-1], order[1:]
        counted = np.ones(len(first), bool) if ordered else (values[first] == values[second]) & (values[first] >= 0)
        if counted.sum() < len(first) / 3:
            return 0.0
        if self.groups is not None:
            counted &= self.groups[first] != self.groups[second]
        if counted.sum() < FEWEST_PAIRS or not self.chance:
            return 0.0
        steps = self.targets[first[counted]] - self.targets[second[counted]]
        return 1 - float(np.mean(steps**2 if steps.dtype.kind == "f" else steps != 0)) / self.chance

    def _separates(self, values: np.ndarray) -> bool:
        """Whether each class has a range of its own. With few rows of a class, `explained` stays low even then."""
        sizes = np.unique(self.targets, return_counts=True)[1]
        enough = self.groups is None and len(values) > FEWEST_PAIRS and sizes.sum() - sizes.max() >= FEWEST_OF_A_CLASS
        return bool(enough and np.count_nonzero(np.diff(self.targets[np.argsort(values, kind="stable")])) < len(sizes))
