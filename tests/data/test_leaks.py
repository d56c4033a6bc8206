"""The warning about a column that gives the target away, and kinds of table on which a plain run goes wrong."""

import numpy as np
import pandas as pd
import pytest

from tests.own_support import save
from tests.table_support import prepared, visits

RANDOM = np.random.default_rng(0)
NOISE = pd.DataFrame(RANDOM.normal(size=(400, 3)).round(3), columns=[*"abc"]).assign(y=RANDOM.choice([*"uv"], 400))
NUMBERS = NOISE.assign(y=NOISE["a"] + RANDOM.normal(0, 0.3, 400))


def warnings_of(data):
    return "\n".join(note for note in data.notes if note.startswith("Warning: "))


@pytest.fixture
def warned(tmp_path):
    return lambda *arguments, **settings: warnings_of(prepared(tmp_path, *arguments, **settings))


@pytest.mark.parametrize(
    "table",
    [
        NOISE.assign(leak=NOISE["y"].map({"u": "closed", "v": "open"})),
        NOISE.assign(leak=(NOISE["y"] == "u") * 10 + NOISE["a"]),
        NOISE.assign(leak=np.where(NOISE["y"] == "u", "2024-05-17", "")),
        NOISE.assign(y=np.arange(400) % 40 == 0, leak=(np.arange(400) % 40 == 0) + NOISE["a"] / 100),
        NUMBERS.assign(leak=np.exp(NUMBERS["y"])),
    ],
    ids=["category", "number", "missing values", "rare class", "numeric target"],
)
def test_a_column_that_gives_the_target_away(warned, table):
    assert "Column leak alone gives the target away" in warned(table)


def test_test_labels_influence_nothing(tmp_path):
    table = visits().assign(leak=lambda rows: rows["y"] + "!")
    first, second = (
        prepared(tmp_path, table[:240], test_path=test, max_categories=5, group="none")
        for test in (table[240:], table[240:].assign(y="no"))
    )
    assert first.notes == second.notes and first.preprocessor == second.preprocessor


@pytest.fixture
def record(train, tmp_path):
    def record(table, *overrides):
        path = save(tmp_path / "t.csv", table.to_csv(index=False))
        return train(f"dataset=csv dataset.path={path} dataset.target=y", *overrides).folder.record()

    return record


@pytest.mark.slow
def test_a_warning_is_printed_and_stored(record, capsys):
    (warning,) = (
        note for note in record(NOISE.assign(leak=NOISE["y"]), "method=logistic")["data"]["notes"] if "Warning" in note
    )
    assert warning in capsys.readouterr().err


@pytest.mark.slow
def test_random_labels_of_people_cannot_be_learned_across_groups(record):
    pytest.importorskip("lightgbm")
    plain, grouped = (record(visits(300, 6), "method=lightgbm", setting) for setting in ("dataset.group=none", ""))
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
