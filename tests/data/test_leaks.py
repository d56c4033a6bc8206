"""The warnings about scores that are too good, and the four kinds of table on which a plain run goes wrong."""

import numpy as np
import pandas as pd
import pytest
import torch

from ensembles.store.resources import Resources
from tests.own_support import dataset, save
from tests.support import real_data
from tests.table_support import prepared, visits

RANDOM = np.random.default_rng(0)
NOISE = pd.DataFrame(RANDOM.normal(size=(400, 3)).round(3), columns=[*"abc"]).assign(y=RANDOM.choice([*"uv"], 400))
NUMBERS = NOISE.assign(y=NOISE["a"] + RANDOM.normal(0, 0.3, 400))
COPIES = pd.concat([NOISE[:100]] * 4)


def warnings_of(data):
    return "\n".join(note for note in data.notes if note.startswith("Warning: "))


@pytest.fixture
def warned(tmp_path):
    return lambda *arguments, **settings: warnings_of(prepared(tmp_path, *arguments, **settings))


def test_test_rows_that_occur_in_training(warned):
    assert "Test rows also occur in training: 300 of all 400 rows repeat" in warned(COPIES)
    assert warned(COPIES) == warned(COPIES, seed=1) and not warned(COPIES, group="a")
    assert "also occur in training" in warned(NOISE, test_path=NOISE[:50])
    assert "also occur in training" in warned(COPIES.assign(a="about " + COPIES["a"].astype(str)), "text")


def test_rows_that_repeat_by_chance_are_no_leak(warned):
    assert not warned(NOISE.assign(a=NOISE["a"] > 0, b=NOISE["b"].round(), c=NOISE["c"].round()))


def test_a_repeated_id_is_known_by_its_name_or_by_its_codes(warned):
    table = visits()
    assert "set dataset.group=person" in warned(table) and "gives the target away" not in warned(table)
    assert "set dataset.group=person" in warned(table, drop=["person"])
    assert "set dataset.group=who" in warned(table.rename(columns={"person": "who"}))
    assert "set dataset.group=store_id" in warned(NUMBERS.assign(store_id=np.arange(400) % 50))
    assert "set dataset.group=person" in warned(
        table.assign(text=[f"a story of {n} words" for n in range(300)]), "text"
    )
    assert not warned(table, group="person")
    assert not warned(NOISE.assign(area=[f"N{row % 40}" for row in range(400)], age=np.arange(400) % 50))


@pytest.mark.parametrize(
    "table",
    [
        NOISE.assign(leak=NOISE["y"].map({"u": "closed", "v": "open"})),
        NOISE.assign(leak=(NOISE["y"] == "u") * 10 + NOISE["a"]),
        NOISE.assign(leak=np.where(NOISE["y"] == "u", "2024-05-17", "")),
        NOISE.assign(y=np.arange(400) % 40 == 0, leak=(np.arange(400) % 40 == 0) + NOISE["a"] / 100),
        NUMBERS.assign(leak=np.exp(NUMBERS["y"])),
    ],
    ids=["category", "number", "gaps", "rare class", "numeric target"],
)
def test_a_column_that_gives_the_target_away(warned, table):
    assert "Column leak alone gives the target away" in warned(table)


def test_test_labels_influence_nothing(tmp_path):
    table = visits().assign(leak=lambda rows: rows["y"] + "!")
    first, second = (
        prepared(tmp_path, table[:240], test_path=test, max_categories=5)
        for test in (table[240:], table[240:].assign(y="no"))
    )
    assert first.notes == second.notes and first.preprocessor == second.preprocessor


@pytest.mark.slow
@pytest.mark.parametrize("name", ["coupon", "credit_g", "maternal_health", "polish_bankruptcy", "splice"])
def test_only_real_duplicates_get_a_warning_on_public_tables(name, tmp_path):
    path = real_data("tables") / "tables" / f"{name}.csv.gz"
    own = dataset("csv", path, target=pd.read_csv(path, nrows=1).columns[-1])
    for seed in range(5):
        found = warnings_of(own.prepare(own.corpus(Resources(tmp_path)), seed, torch.device("cpu")))
        assert found.startswith("Warning: Test rows also") if name == "maternal_health" else not found


@pytest.fixture
def record(train, tmp_path):
    def record(table, *overrides):
        path = save(tmp_path / "t.csv", table.to_csv(index=False))
        return train(f"dataset=csv dataset.path={path} dataset.target=y", *overrides).folder.record()

    return record


@pytest.mark.slow
def test_a_warning_is_printed_and_stored(record, capsys):
    (warning,) = (note for note in record(COPIES, "method=logistic")["data"]["notes"] if "Warning" in note)
    assert warning in capsys.readouterr().err


@pytest.mark.slow
def test_random_labels_of_people_cannot_be_learned_across_groups(record):
    pytest.importorskip("lightgbm")
    plain, grouped = (record(visits(300, 6), "method=lightgbm", each) for each in ("", "dataset.group=person"))
    assert plain["metrics"]["test"]["accuracy"] > 0.85 and abs(grouped["metrics"]["test"]["accuracy"] - 0.5) < 0.17


@pytest.mark.slow
def test_a_network_learns_the_weekend_from_dates(record):
    days = pd.to_datetime("2023-01-01") + pd.to_timedelta(RANDOM.integers(365, size=900), "D")
    table = pd.DataFrame({"day": days, "x": RANDOM.normal(size=900), "y": days.day_of_week > 4})
    assert record(table, "method=single")["metrics"]["test"]["accuracy"] > 0.98


@pytest.mark.slow
def test_a_network_sees_past_wild_values(record):
    table = NOISE.assign(y=NOISE["a"] > 0, a=NOISE["a"].mask(NOISE.index % 100 == 0, 99_999_999))
    assert record(table, "method=single")["metrics"]["test"]["accuracy"] > 0.9
