"""dataset.group, dataset.time and dataset.folds."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from ensembles.core.errors import UserError
from ensembles.experiments.scores import Finished, RunGroup, Scores
from ensembles.report.statistics import compared
from tests.table_support import opened, prepared, visits

RANDOM = np.random.default_rng(0)
VISITS = visits().drop(columns="weight").assign(text="a few words", month=RANDOM.integers(1, 25, 300))
NAMELESS = VISITS.drop(columns="person")
KINDS = pytest.mark.parametrize(
    ("kind", "table"),
    [
        ("csv", VISITS),
        pytest.param("text", VISITS, marks=pytest.mark.slow),
        ("csv", VISITS.assign(y=RANDOM.normal(size=300))),
    ],
    ids=["table", "texts", "numeric target"],
)


def splits(folder, table, kind="csv", seeds=(0,), **settings):
    own, corpus = opened(folder, table, kind, **settings)
    return [own.split(corpus, seed) for seed in seeds]


def apart(column, rows):
    return all(not set(column.iloc[a]) & set(column.iloc[b]) for a, b in combinations(rows.values(), 2))


def in_order(column, rows):
    train, valid, test = (column.iloc[each] for each in rows.values())
    return train.max() < valid.min() and valid.max() < test.min()


@KINDS
def test_no_group_is_in_two_splits_and_the_seed_draws_them(tmp_path, kind, table):
    first, second, again = splits(tmp_path, table, kind, (0, 1, 0), group="Person")
    assert apart(table["person"], first) and [len(rows) for rows in first.values()] == [210, 30, 60]
    assert set(first["test"]) != set(second["test"])
    np.testing.assert_equal(first, again)


def test_the_group_is_no_input_and_no_text(tmp_path):
    table = VISITS.assign(person="the long name of " + VISITS["person"])
    assert "person" not in opened(tmp_path, table, group="person")[1].raw.values
    assert opened(tmp_path, table, "text", group="person")[1].about["text"] == "text"


@KINDS
@pytest.mark.parametrize("group", [None, "person"])
def test_a_partitions_folds_test_every_row_once(tmp_path, kind, table, group):
    found = splits(tmp_path, table, kind, range(8), folds=4, group=group)
    for partition in (found[:4], found[4:]):
        assert sorted(np.concatenate([rows["test"] for rows in partition])) == list(range(300))
    assert all(sorted(np.concatenate(list(rows.values()))) == list(range(300)) for rows in found)
    assert not any(set(found[0]["test"]) == set(rows["test"]) for rows in found[1:])
    assert not group or all(apart(table["person"], rows) for rows in found)


@pytest.mark.parametrize(
    "labels", [["a"] * 36 + ["b"] * 4, [f"c{row // 2}" for row in range(40)]], ids=["rare", "many"]
)
def test_folds_spread_each_class(tmp_path, labels):
    table = pd.DataFrame({"x": RANDOM.normal(size=40), "y": labels})
    for rows in splits(tmp_path, table, seeds=range(4), folds=4):
        assert set(table["y"][rows["train"]]) == set(labels) and len(rows["test"]) == 10


def test_a_class_in_one_group_stays_in_training(tmp_path):
    table = pd.DataFrame({"x": RANDOM.normal(size=40), "g": np.arange(40) // 4, "y": [*"ab" * 16, *"aacdaaae"]})
    for rows in splits(tmp_path, table, seeds=range(20), group="g"):
        assert set(table["y"][rows["train"]]) == set("abcde") and apart(table["g"], rows)


def test_a_row_without_a_group_is_its_own_and_spellings_are_one_group(tmp_path):
    table = pd.DataFrame({"g": ["Ann", "ann ", "", "", "Bo"], "x": [0.5, 1, 2, 3, 4], "y": [*"ababa"]})
    corpus = opened(tmp_path, table, group="g")[1]
    assert corpus.groups.tolist() == [0, 0, 1, 2, 3] and "each taken as one of its own: 2" in "".join(corpus.notes)


@KINDS
def test_splits_follow_each_other_in_time_for_every_seed(tmp_path, kind, table):
    own, corpus = opened(tmp_path, table.drop(columns="person"), kind, time="month")
    rows = own.split(corpus, 0)
    assert in_order(table["month"], rows) and sum(map(len, rows.values())) == 300 and 50 <= len(rows["test"]) <= 70
    np.testing.assert_equal(rows, own.split(corpus, 1))
    assert not own.redraws_test_set(corpus)


@pytest.mark.parametrize(
    "times",
    [
        ["31/12/2023", "01/02/2024", "02/03/2024", "01/04/2024"],
        ["2024-01-01T12:00+05:30", "2024-01-01T07:00Z", "2024-01-01T03:00-05:00", "2024-01-01 09:00"],
        ["2023-11", "2023-12", "2024-2", "2024-10"],
        ["2023Q4", "2024Q1", "2024Q2", "2024Q3"],
        ["9,5", "10", "10,25", "100"],
    ],
    ids=["day first", "time zones", "months", "quarters", "decimal comma"],
)
def test_times_are_ordered_by_their_meaning(tmp_path, times):
    table = pd.DataFrame({"when": times[::-1], "x": [0.5, 1, 2, 3], "y": [*"abab"]})
    assert np.argsort(opened(tmp_path, table, time="when", time_zone="UTC")[1].times).tolist() == [3, 2, 1, 0]


def test_rows_without_a_time_are_left_out(tmp_path):
    own, corpus = opened(tmp_path, NAMELESS.assign(month=VISITS["month"].mask(VISITS.index < 3)), time="month")
    assert sorted(np.concatenate(list(own.split(corpus, 0).values()))) == list(range(3, 300))
    assert "left out for want of a time: 3, first path.csv, line 2" in corpus.notes


def test_folds_in_time_train_on_the_past(tmp_path):
    found = splits(tmp_path, NAMELESS, seeds=range(4), time="month", folds=3)
    tested = [sorted(set(VISITS["month"][rows["test"]])) for rows in found]
    assert tested == [list(range(start, start + 6)) for start in (7, 13, 19, 7)]
    assert all(in_order(VISITS["month"], rows) for rows in found)
    assert sum(map(len, found[0].values())) == (VISITS["month"] <= 12).sum()


@pytest.mark.parametrize("folds", [None, 2])
def test_groups_and_time_both_hold(tmp_path, folds):
    for rows in splits(tmp_path, VISITS, seeds=(0, 1), group="person", time="month", folds=folds):
        assert apart(VISITS["person"], rows) and in_order(VISITS["month"], rows)
    brief = VISITS.assign(month=np.tile(np.arange(60), 5))
    assert sum(map(len, splits(tmp_path, brief, group="person", time="month")[0].values())) == 300


@pytest.mark.slow
def test_validation_obeys_them_beside_a_test_file(tmp_path):
    later = VISITS[:10].assign(person="new", month=99)
    both = pd.concat([VISITS, later], ignore_index=True)
    (by_group,), (by_time,) = (
        splits(tmp_path, VISITS, test_path=later, **settings)
        for settings in ({"group": "person"}, {"time": "month", "group": "none"})
    )
    assert apart(both["person"], by_group) and in_order(both["month"], by_time)
    assert by_group["test"].tolist() == by_time["test"].tolist() == list(range(300, 310))


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (VISITS, {"folds": 1}, "greater than or equal to 2"),
        (VISITS, {"folds": 3, "test_path": VISITS}, "drop it or dataset.test_path"),
        (VISITS, {"group": "Y"}, "must name different columns"),
        (VISITS, {"group": "persons"}, "has no column persons"),
        (VISITS, {"group": "person", "categories": ["person"]}, "person is dataset.group, which is no input"),
        (VISITS, {"group": "person", "test_path": VISITS[7:]}, "line 2: the group 'p7' is in path.csv too"),
        (VISITS, {"group": "person", "folds": 61}, "has 60 groups .*Lower dataset.folds"),
        (VISITS.assign(g=[0, 1] * 150), {"group": "g"}, "has 2 groups"),
        (VISITS.assign(g=""), {"group": "g"}, "column g is empty"),
        (NAMELESS, {"time": "month", "test_path": VISITS[:9]}, "is not later than all of path.csv"),
        (NAMELESS, {"time": "month", "valid_path": VISITS.assign(month=99)}, "Give dataset.test_path too"),
        (NAMELESS, {"time": "month", "folds": 24}, "has 24 distinct times"),
        (VISITS, {"time": "person"}, "line 2: 'p0' in column person is no time"),
        (VISITS.assign(t=["1/2/2024", "3/4/2024"] * 150), {"time": "t"}, "day or the month first.*dataset.date_order"),
    ],
)
def test_what_has_no_meaning_is_refused(tmp_path, table, settings, message):
    with pytest.raises((UserError, ValidationError), match=message):
        splits(tmp_path, table, **settings)


@pytest.mark.slow
def test_the_keys_enter_a_runs_identity_only_when_set(tmp_path):
    def identity(table=VISITS, **settings):
        own, corpus = opened(tmp_path, table, "text", text="text", **{"group": "none"} | settings)
        return own.identity(), corpus.fingerprint

    assert not {"group", "time", "folds", "date_order"} & identity()[0].keys()
    moved = VISITS.assign(
        person=np.roll(VISITS["person"], 1)[RANDOM.permutation(300)], month=VISITS["month"][::-1].values
    )
    assert identity() == identity(moved)
    settings = ({"group": "person"}, {"time": "month"})
    others = [identity(table, **each) for table in (VISITS, moved) for each in settings]
    assert len({fingerprint for _, fingerprint in (identity(), identity(folds=5), *others)}) == 6


def test_a_class_that_begins_late_is_reported(tmp_path):
    data = prepared(tmp_path, NAMELESS.assign(y=VISITS["y"].mask(VISITS["month"] == 24, "new")), time="month")
    assert "Warning: The split leaves no training row of the class new." in data.notes


def test_verdicts_pair_folds_of_unequal_sizes_and_allow_for_their_overlap():
    def scores(values, seeds):
        facts = [{"sizes": {"train": 80 - seed, "test": 20 + seed}, "redrawn": True} for seed in seeds]
        rows = zip(seeds, values, facts, strict=True)
        return Scores({seed: {"scores": {"test": {"accuracy": value}}, "data": data} for seed, value, data in rows})

    found = compared(scores([0.6, 0.7, 0.8], [1, 2, 3]), scores([0.5] * 4, [0, 1, 2, 3]))
    assert found.error == pytest.approx(0.1 * (1 / 3 + 66 / 234) ** 0.5)  # Nadeau and Bengio's sd √(1/n + test/train).

    def splitting(train, **dataset):
        record = {"config": {"dataset": dataset}, "data": {"sizes": {"train": train}}}
        return RunGroup({0: Finished(None, record, {})}, {}).splitting

    assert splitting(70, folds=5) == splitting(71, folds=5) != splitting(71, folds=5, limit=50)
    assert splitting(70) != splitting(71)
