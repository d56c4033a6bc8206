"""Reading dates, and the inputs that they give."""

import datetime

import numpy as np
import pandas as pd
import pytest
import torch

from ensembles.core.errors import UserError
from ensembles.data.date_inputs import Calendar, as_seconds, fields
from ensembles.data.readers.dates import as_dates
from tests.own_support import corpus, save
from tests.table_support import opened

MOMENTS = pd.Series(pd.to_datetime(["2024-02-29 00:05:09", "1999-12-31 12:30:00", "2021-03-04 23:59:59"]))


def table(**columns):
    size = len(next(iter(columns.values())))
    return pd.DataFrame(columns).assign(x=np.arange(size) / 2, y=np.arange(size) % 2)


def read(tmp_path, cells, **settings):
    return opened(tmp_path, table(when=cells), **settings)[1]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f+02:00", "%Y/%m/%d %H:%M:%S UTC", "%Y年%m月%d日 %H:%M:%S"),
        *("%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d.%m.%Y, %H.%M.%S", "%d-%b-%y %H:%M:%S"),
        *("%a, %d %b %Y %H:%M:%S -0500", "%A, %B %d, %Y at %I:%M:%S%p", "%b. %dth %Y %H:%M:%S"),
    ],
)
def test_what_strftime_writes_is_read_back_on_the_wall_clock(form):
    dates = as_dates("t", MOMENTS.dt.strftime(form))
    assert dates.values(dates.clues.order(None, "")).tolist() == MOMENTS.tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    "typed",
    [MOMENTS, MOMENTS.dt.tz_localize("Asia/Tokyo"), MOMENTS.astype(object), MOMENTS.astype("timestamp[s][pyarrow]")],
    ids=["naive", "zoned", "objects", "arrow"],
)
def test_typed_dates_are_the_same_data_as_their_text(typed, tmp_path):
    assert as_dates("t", typed).values(None).tolist() == MOMENTS.tolist()
    stored = corpus("csv", save(tmp_path / "t.parquet", table(when=typed).to_parquet()), target="y")
    assert stored.raw.fingerprint == read(tmp_path, MOMENTS).raw.fingerprint


@pytest.mark.parametrize("cells", [["1.5", "2"], ["1 2 10", "3 4 11"], ["1.0.10", "2.0.11"], ["may", "june"], ["", ""]])
def test_other_cells_are_no_dates(cells):
    assert as_dates("t", pd.Series(cells)) is None


@pytest.mark.parametrize(
    ("cells", "settings", "first"),
    [
        (["01/02/2024", "13/02/2024"], {}, (2024, 2, 1)),
        (["01/02/2024", "02/13/2024"], {}, (2024, 1, 2)),
        (["01.02.2024", "03.04.2024"], {}, (2024, 2, 1)),
        (["01/02/03", "03/04/05"], {"date_order": "mdy"}, (2003, 1, 2)),
        (["01/02/03", "03/04/05"], {"date_order": "ymd"}, (2001, 2, 3)),
    ],
)
def test_the_order_of_day_and_month(tmp_path, cells, settings, first):
    assert read(tmp_path, cells, **settings).raw.values["when"][0] == datetime.datetime(*first)


def test_another_column_or_the_training_file_settles_the_order(tmp_path):
    unclear, clear = ["01/02/2024", "03/04/2024"], ["02/13/2024", "02/14/2024"]
    assert opened(tmp_path, table(when=unclear, other=clear))[1].raw.values["when"][0].month == 1
    assert read(tmp_path, clear, test_path=table(when=unclear)).raw.values["when"][2].month == 1


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            ["01/02/2024", "03/04/2024"],
            "line 2: '01/02/2024' in column when may have the day or the month first.*date_order",
        ),
        (["13/02/2024", "02/13/2024"], "line 2: '13/02/2024' in column when has the day first, but"),
    ],
)
def test_an_order_that_nothing_settles_is_refused(tmp_path, cells, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, cells)


def test_a_few_cells_that_are_no_dates_are_gaps(tmp_path):
    found = read(tmp_path, ["2023-02-29", "n/a", "soon", *["2024-02-29"] * 30])
    assert found.raw.values["when"].isna().tolist() == [True] * 3 + [False] * 30
    assert "no dates, and so read as missing: when (2, first line 2)" in found.notes


def test_the_calendar_agrees_with_pandas():
    moments = pd.Series(pd.date_range("1890-01-01", "2110-01-01", freq="83000s", unit="s"))
    found, parts = fields(torch.from_numpy(as_seconds(moments))), moments.dt
    seconds = 3600 * parts.hour + 60 * parts.minute + parts.second
    for name, expected in {
        "weekday": parts.day_of_week,
        "day": parts.day,
        "month": parts.month,
        "second": seconds,
    }.items():
        np.testing.assert_array_equal(found[name], expected)


def test_hours_with_the_same_sine_get_the_very_same_input():
    seconds = 3600 * np.arange(72.0)
    _, _, sine, cosine = Calendar.fit(seconds).inputs(torch.from_numpy(seconds))[0].T
    assert sine[[0, 2, 6, 10, 12]].tolist() == [0, 0.5, 1, 0.5, 0] and cosine[[4, 12, 20]].tolist() == [0.5, -1, 0.5]


def test_only_what_varies_in_training_is_an_input():
    days = as_seconds(pd.Series(pd.to_datetime(["2024-01-01", "2024-03-09", None])))  # A Monday and a Saturday.
    calendar = Calendar.fit(days)
    numbers, indicators = calendar.inputs(torch.from_numpy(days))
    assert (calendar.cycles, calendar.width) == (("month",), 5) and numbers[:, 0].tolist() == [-1, 1, 0]
    assert indicators.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1]] and not numbers[2].any()
    assert Calendar.fit(as_seconds(MOMENTS)).cycles == ("day", "month", "year")
    assert Calendar.fit(days[2:]).width == 2


@pytest.mark.parametrize(("days", "cycles", "weekdays", "months"), [(10, 0, 0, 0), (300, 1, 7, 0), (800, 2, 7, 12)])
def test_a_period_is_an_input_once_training_has_been_through_it_twice(days, cycles, weekdays, months):
    calendar = Calendar.fit(as_seconds(pd.Series(pd.date_range("2023-01-01", periods=days))))
    assert (len(calendar.cycles), len(calendar.weekdays), len(calendar.months)) == (cycles, weekdays, months)
