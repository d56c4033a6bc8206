"""No cell is silently misread: a column gets its right values, or a refusal that names it and a remedy."""

import datetime

import numpy as np
import pandas as pd
import pytest

from ensembles.core.errors import UserError
from ensembles.data.readers.cells import TEXT, take_cells
from ensembles.data.readers.sentinels import sentinels_in
from tests.own_support import corpus, save
from tests.table_support import opened

ROWS = 60
STEPS = np.random.default_rng(0).permutation(ROWS)
DAYS = pd.Series(pd.Timestamp("2021-03-01") + pd.to_timedelta(STEPS * 11, "D"))
SECONDS = 3000 + 97 * STEPS
LENGTHS = pd.Series(pd.to_timedelta(SECONDS, "s"))


@pytest.fixture
def read(tmp_path):
    """The values of a column with these cells. `new` are those of a test file, whose values are then returned."""

    def table(cells, name):
        return pd.DataFrame({name: cells, "other": np.arange(len(cells)) / 7, "y": np.arange(len(cells)) % 2})

    def read(cells, new=None, name="x", **settings):
        if new is not None:
            settings["test_path"] = table(new, name)
        values = opened(tmp_path, table(cells, name), **settings)[1].raw.values[name].tolist()
        return values if new is None else values[len(cells) :]

    return read


@pytest.fixture
def target(tmp_path):
    def target(cells, name="y", **settings):
        return opened(tmp_path, {"x": np.arange(len(cells)) / 7, name: cells}, target=name, **settings)[1]

    return target


@pytest.mark.parametrize("codes", [["AA", "Aa", "aa"], ["mW", "MW"], ["AaBb", "AABB", "aabb"]])
def test_codes_that_differ_in_case_stay_apart(read, target, codes):
    assert read(codes * 4) == codes * 4
    assert sorted(target(codes * 4).classes) == sorted(codes)
    assert len(set(read(codes * 4, merge_spellings=True))) == 1


def test_words_and_slips_are_one_value_in_any_case(read):
    assert set(read(["Basic"] * 4 + ["BASIC", "basic "] * 3 + ["No"] * 4 + ["no"] * 3)) == {"Basic", "No"}
    assert set(read(["NY"] * 9 + ["ny"])) == {"NY"}


def test_a_flag_is_one_value_in_any_words(read):
    assert read([True, False] * 5, ["1", "0", "yes", "N", "1.0", "2"]) == ["True", "False"] * 2 + ["True", "2"]
    assert read(list("ACFNT") * 3, ["Y", "1"]) == ["Y", "1"]
    with pytest.raises(UserError, match="'yes' in column x is not a number"):
        read([1, 0] * 5, ["yes", "no"])


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([-12.5, 3, 30, -999], [-999]),
        ([600, 2000, -200, -200], [-200]),
        ([1, 2, 5, 99, 99, -9, -9], [-9, 99]),
        ([-3, 20, -99, -99, -999, -999], [-999, -99]),
        ([-3, 20, -9, -9, -999, -999], [-999]),
        ([5, 499, 999, 999], []),
        ([-150, 80, -200, -200], []),
        ([1, 2, -273, -273, 5000, 5000], []),
        ([99, 99], []),
        ([1, 2, 5, 98, 98, 99], [99, 98]),
        ([9, 19, 99, 99, 999, 999], [999]),
        ([-450, 450, -999, -999], [-999]),
        ([-900, 900, -999, -999], []),
        ([1, 2, 99_999_999, 99_999_999], [99_999_999]),
        ([-5, 2, 1e30, 1e30], [1e30]),
        ([*range(30), *[-1] * 5], [-1]),
        ([*range(-1, 30)] * 5, []),
        ([0, 1, *[-1] * 5], []),
    ],
)
def test_a_sentinel_is_a_code_far_from_the_other_values(values, codes):
    assert sentinels_in(np.array(values, float)) == codes


def test_a_sentinel_in_an_input_is_missing_even_if_training_had_none(read):
    np.testing.assert_equal(read([-3.5, 20, -200, -200]), [-3.5, 20, np.nan, np.nan])
    np.testing.assert_equal(read([-3.5, 20, 7], [-999, 7]), [np.nan, 7])
    assert read([-3.5, 20, -999], missing="none") == [-3.5, 20, -999]


def test_a_sentinel_in_the_target_is_refused_until_the_user_says_what_it_is(target):
    cells = [*(STEPS / 4), -200, -200]
    with pytest.raises(UserError, match=r"line 62: '-200.0' in column y .*dataset.missing=\[-200\]"):
        target(cells)
    assert target(cells, missing=[-200]).labels.tolist() == cells[:ROWS]
    assert target(cells, missing="none").labels.tolist() == cells


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("{}0 g", "1.{} kg", "k?g and numbers with k?g"),
        ("{}", "{}cm", "cm"),
        ("{}k", "{}M", "[kM] and numbers with [kM]"),
        ("{}.5%", "{}.5", "% and numbers with no unit"),
        ("${}", "{} EUR", r"\$ and numbers with €"),
    ],
)
def test_mixed_units_are_refused(read, target, first, second, message):
    cells = [(first, second)[row % 2].format(step) for row, step in enumerate(STEPS)]
    with pytest.raises(UserError, match=f"column x has numbers with .*{message}"):
        read(cells)
    with pytest.raises(UserError, match=f"column y has numbers with .*{message}"):
        target(cells)


def test_a_plural_is_no_other_unit_and_a_seat_has_none(read):
    assert read([f"{step} year{'s' * int(step != 1)}" for step in STEPS]) == STEPS.tolist()
    seats = [f"{step % 9}{'ABC'[step // 20]}" for step in STEPS] * 2
    assert read(seats) == seats


@pytest.mark.parametrize(("trained", "new"), [("12%", "12"), ("12", "12%"), ("$12", "€12")])
def test_another_notation_in_a_new_file_is_refused(read, trained, new):
    with pytest.raises(UserError, match=r"column x has .*where training had"):
        read([trained] * 4, [new])


@pytest.mark.parametrize(
    "written",
    [
        str,
        lambda length: str(length.to_pytimedelta()),
        lambda length: length.isoformat(),
        lambda length: f"{length.components.hours}h {length.components.minutes}m {length.components.seconds}s",
        lambda length: f"{length.seconds // 60} mins {length.components.seconds} secs",
        lambda length: f"0.{length.to_pytimedelta()}",
        lambda length: str(length.to_pytimedelta()).removeprefix("0:"),
        lambda length: (datetime.datetime.min + length.to_pytimedelta()).strftime("%I:%M:%S %p"),
    ],
    ids=["pandas", "clock", "ISO", "words", "plurals", ".NET", "stopwatch", "time of day"],
)
def test_a_duration_is_its_seconds(read, target, written):
    cells = [written(length) for length in LENGTHS]
    assert read(cells) == SECONDS.tolist() == target(cells).labels.tolist()


def test_typed_durations_long_ones_and_hours_with_minutes(read, tmp_path):
    table = pd.DataFrame({"x": LENGTHS, "y": STEPS % 2})
    found = corpus("csv", save(tmp_path / "t.parquet", table.to_parquet()), target="y")
    assert found.raw.values["x"].tolist() == SECONDS.tolist()
    assert read(LENGTHS, ["2 days, 0:00:01", "36:00:00", "1:30"]) == [172_801, 129_600, 5400]
    with pytest.raises(UserError, match="'90' in column x is no length of time"):
        read(LENGTHS, ["90"])


def test_compact_and_serial_dates(read):
    serials = (DAYS - pd.Timestamp("1900-01-01")).dt.days + 2  # A spreadsheet counts from 1, and has 29 February 1900.
    assert read(DAYS.dt.strftime("%Y%m%d")) == DAYS.tolist()
    assert read(serials, name="order_date") == read(serials, dates=["x"]) == DAYS.tolist()
    assert read(serials, name="salary") == serials.tolist()
    assert read(DAYS, ["20240131T140500", "45322.5"]) == [pd.Timestamp(f"2024-01-31 {at}") for at in ("14:05", "12:00")]
    amounts = (20_000_000 + 7919 * STEPS).tolist()
    assert read(amounts) == amounts


def test_unix_times_months_and_the_forms_of_other_programs_are_dates(read):
    seconds = (DAYS - pd.Timestamp("1970-01-01")).dt.days * 86_400
    assert read(seconds, name="timestamp") == read(1000 * seconds, name="created_at") == DAYS.tolist()
    assert read(seconds, name="start") == seconds.tolist()
    assert read(DAYS.dt.strftime("%d%b%Y")) == DAYS.tolist()
    moments = ["31JAN2024:14:05:00", "31/Jan/2024:14:05:00", "Wed Jan 31 14:05:00 2024"]
    months = ["Feb 2024", "02/2024", "2024-02"]
    assert read(DAYS, moments + months) == [pd.Timestamp(2024, 1, 31, 14, 5)] * 3 + [pd.Timestamp(2024, 2, 1)] * 3


@pytest.mark.parametrize("form", ["%d%m%Y", "%y%m%d", "%d/%m", "Tag %j in %Y"])
def test_a_column_called_date_is_read_as_one_or_refused(read, form):
    with pytest.raises(UserError, match=r"column date .*2024-01-31.*dataset\.drop"):
        read(DAYS.dt.strftime(form), name="date")


@pytest.mark.parametrize("code", ["-999", "NA", "?"])
def test_a_class_that_looks_like_a_missing_label_is_refused_until_the_user_says(target, code):
    cells = ["0", "1", code] * 4
    with pytest.raises(UserError, match=r"line 4: .* in column y looks like a code.*dataset\.classes=all"):
        target(cells)
    assert target(cells, missing=[code]).labels.tolist() == [0, 1] * 4
    assert code in target(cells, classes="all").classes


def test_a_last_label_that_is_the_total_of_the_others_is_left_out(target):
    assert target([*(STEPS / 4), STEPS.sum() / 4]).labels.tolist() == (STEPS / 4).tolist()
    assert target([0, 1] * 8 + [8]).classes == ("0", "1")
    assert target(["a", "b"] * 8 + ["Total"]).classes == ("a", "b")
    assert target(["partial", "total"] * 8).labels.tolist() == [0, 1] * 8


def test_dates_that_cannot_be_read_are_refused_and_not_dropped(read):
    with pytest.raises(UserError, match=r"in column x cannot be read as a date.*dataset\.drop"):
        read(DAYS.dt.strftime("%Y-%m-%d at teatime"))


def test_the_same_moment_at_another_offset_is_the_same_value(read):
    tokyo = ["2024-02-24T15:13:00+09:00"] * 4
    new = ["2024-02-24T06:13:00Z", "2024-02-24 01:13 -05:00", "2024-02-24 15:13"]
    assert read(tokyo, [*new, "2024-02-24 01:13 EST"]) == [pd.Timestamp("2024-02-24 15:13")] * 4


def test_summer_time_stays_on_the_wall_clock_and_several_zones_need_a_setting(read):
    berlin, noon = ["2024-01-05T12:00+01:00", "2024-07-05T12:00+02:00"], ["2024-07-05T10:00Z"]
    assert [moment.hour for moment in read(berlin)] == [12, 12]
    assert read(berlin, noon, time_zone="Europe/Berlin")[0].hour == 12
    for cells, new in ((berlin, noon), (berlin + noon, None)):
        with pytest.raises(UserError, match=r"column x .*dataset\.time_zone"):
            read(cells, new)
    assert [moment.hour for moment in read(berlin + noon, time_zone="UTC")] == [11, 10, 10]
    assert [moment.hour for moment in read(berlin + noon, time_zone="local")] == [12, 12, 10]


def test_a_count_or_a_rating_is_never_taken_for_classes(target):
    counts = list(range(15)) * 4
    with pytest.raises(UserError, match=r"y has 15 different whole numbers.*dataset\.task=regression"):
        target(counts)
    assert target(counts, task="regression").labels.tolist() == counts
    assert len(target(counts, task="classification").classes) == len(target(counts, name="class_id").classes) == 15
    with pytest.raises(UserError, match="y has 15 different whole numbers"):
        target([f"${count}" for count in counts])
    stars = [1, 1.5, 2, 3, 4.5, 5] * 9
    assert target(stars).labels.tolist() == stars


def test_cells_are_taken_from_a_column_of_several_blocks_as_pandas_takes_them():
    column = pd.concat([pd.Series(block, block, TEXT, "x") for block in np.split(STEPS.astype(str), [7, 7, 40])])
    rows = np.array([59, 0, 7, 7, 41, 6])
    pd.testing.assert_series_equal(take_cells(column, rows), column.iloc[rows])
