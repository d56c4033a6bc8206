"""Without any setting, copies and repeated ids stay in one split, and a series is split by time."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ensembles.core.errors import UserError
from ensembles.data.own.splitting.splits import Splitter
from ensembles.store.resources import Resources
from tests.own_support import dataset, encoded, save
from tests.support import real_data
from tests.table_support import opened, visits

RANDOM = np.random.default_rng(0)
NOISE = pd.DataFrame(RANDOM.normal(size=(400, 3)).round(3), columns=[*"abc"]).assign(y=RANDOM.choice([*"uv"], 400))
COPIES = pd.concat([NOISE[:100]] * 4, ignore_index=True)
ORIGINAL = np.arange(400) % 100
VISITS = visits()
PERSON = np.tile(np.arange(60), 5)
DAYS = pd.date_range("2021-01-01", periods=400)
WALK = NOISE.assign(day=DAYS, y=RANDOM.normal(size=400).cumsum())


def split(folder, table, kind="csv", **settings):
    own, corpus = opened(folder, table, kind, **settings)
    return own.split(corpus, 0), corpus


def apart(values, rows):
    values = np.asarray(values)
    return all(not set(values[first]) & set(values[second]) for first, second in combinations(rows.values(), 2))


@pytest.mark.parametrize("kind", ["csv", "text"])
def test_copies_stay_in_one_split_unless_the_user_parts_them(tmp_path, kind):
    table = COPIES
    if kind == "text":
        table = pd.DataFrame(
            {
                "text": np.repeat(["Take ", "take  "], 200).astype(object) + ORIGINAL.astype(str).astype(object),
                "y": COPIES["y"],
            }
        )
    rows, _ = split(tmp_path, table, kind)
    assert apart(ORIGINAL, rows) and [len(part) for part in rows.values()] == pytest.approx([280, 40, 80], abs=4)
    assert not apart(ORIGINAL, split(tmp_path, table, kind, group="none")[0])


def test_copies_of_an_image_stay_in_one_split(tmp_path):
    for number, pixels in enumerate(RANDOM.integers(256, size=(20, 8, 8), dtype=np.uint8)):
        for name in "abc":
            save(tmp_path / str(number % 2) / f"{name}{number}.png", encoded(Image.fromarray(pixels)))
    own = dataset("image_folder", tmp_path)
    corpus = own.corpus(Resources(tmp_path))
    rows = own.split(corpus, 0)
    assert apart([image.tobytes().hex() for image in corpus.raw.values], rows) and len(rows["test"]) == 12


def test_rows_that_repeat_by_chance_are_no_copies(tmp_path):
    coarse = NOISE.assign(a=NOISE["a"] > 0, b=NOISE["b"].round(), c=NOISE["c"].round())
    assert opened(tmp_path, coarse)[1].groups is None


def test_copies_join_the_users_groups(tmp_path):
    table = COPIES[:200].assign(batch=np.arange(200) // 2)
    rows, _ = split(tmp_path, table, group="batch")
    assert apart(ORIGINAL, rows) and apart(table["batch"], rows)


def test_training_loses_its_copies_of_the_users_test_rows(tmp_path):
    rows, _ = split(tmp_path, NOISE, test_path=NOISE[:50])
    assert rows["test"].tolist() == list(range(400, 450))
    assert sorted([*rows["train"], *rows["valid"]]) == list(range(50, 400))
    with pytest.raises(UserError, match=r"only copies .* dataset\.group=none"):
        split(tmp_path, NOISE, test_path=NOISE)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("person", PERSON),
        ("who", VISITS["person"]),
        ("mrn", RANDOM.choice(10**6, 60, replace=False)[PERSON]),
        ("guest", np.array([f"{first}a {last}son" for first in "ABCDEF" for last in "GHJKLMNPRS"])[PERSON]),
    ],
)
def test_a_repeated_id_groups_the_split_whatever_its_name(tmp_path, name, values):
    table = VISITS.drop(columns="person").assign(**{name: values})
    rows, corpus = split(tmp_path, table)
    assert apart(PERSON, rows) and list(corpus.raw.values) == ["height", "weight"]
    assert f"column {name} holds repeated ids" in "".join(corpus.notes)
    assert corpus.fingerprint == opened(tmp_path, table, group=name)[1].fingerprint


def test_an_id_beside_texts_groups_them(tmp_path):
    table = VISITS.assign(text=[f"a story of {number} words" for number in range(300)])
    assert apart(PERSON, split(tmp_path, table, "text")[0])


@pytest.mark.parametrize("settings", [{"group": "none"}, {"categories": ["person"]}])
def test_the_user_keeps_an_id_as_an_input(tmp_path, settings):
    rows, corpus = split(tmp_path, VISITS, **settings)
    assert not apart(PERSON, rows) and "person" in corpus.raw.values


def test_measurements_and_categories_are_no_ids(tmp_path):
    level = np.arange(400) % 40
    effect = RANDOM.normal(size=40)[level]
    for table in (
        NOISE.assign(dose=level, y=level + NOISE["a"] / 100),
        NOISE.assign(town=[f"T{number}" for number in level], y=effect + NOISE["a"] / 10),
        NOISE.assign(shelf=[f"S{number}" for number in level]),
        NOISE.assign(type_id=level % 8, y=effect[level % 8] + 2 * NOISE["a"]),
    ):
        corpus = opened(tmp_path, table)[1]
        assert corpus.groups is None and corpus.raw.values.shape[1] == 4


@pytest.mark.parametrize(
    ("table", "kind"),
    [
        (WALK.sample(frac=1, random_state=0), "csv"),
        (WALK.assign(y=WALK["y"] > WALK["y"].median()), "csv"),
        (WALK.assign(day=np.arange(400)), "csv"),
        (WALK.assign(day=pd.period_range("1990-01", periods=400, freq="M").astype(str)), "csv"),
        (WALK.assign(day=pd.period_range("1990-01", periods=400, freq="M").strftime("%b %Y")), "csv"),
        (
            WALK.drop(columns="day").assign(term=pd.period_range("1900-01", periods=400, freq="Q").strftime("Q%q %Y")),
            "csv",
        ),
        (WALK.drop(columns="day").assign(ts=1_600_000_000 + 3600 * np.arange(400))[::-1], "csv"),
        (WALK.drop(columns="day").assign(time=[f"{minute // 60}:{minute % 60:02}" for minute in range(400)]), "csv"),
        (WALK.assign(day=DAYS.day, Month=DAYS.month_name(), Year=DAYS.year), "csv"),
        (WALK.assign(text="the news of some day"), "text"),
    ],
    ids=["shuffled", "classes", "numbers", "months", "month names", "quarters", "Unix", "clock", "parts", "texts"],
)
def test_a_series_is_split_by_time(tmp_path, table, kind):
    rows, _ = split(tmp_path, table, kind)
    assert [sorted(table.index[part]) for part in rows.values()] == [
        list(range(280)),
        list(range(280, 320)),
        list(range(320, 400)),
    ]


def test_dates_make_no_series_without_a_drift_or_if_the_user_says_so(tmp_path):
    for table, settings in (
        (NOISE.assign(day=DAYS), {}),
        (NOISE.assign(day=DAYS, y=DAYS.day_of_week > 4), {}),
        (WALK.rename(columns={"day": "date of birth"}), {}),
        (WALK, {"time": "None"}),
    ):
        assert opened(tmp_path, table, **settings)[1].times is None


def test_a_panel_is_split_by_time_and_its_ids_are_no_inputs(tmp_path):
    panel = pd.concat(WALK[:60].assign(store_id=store, a=RANDOM.normal(size=60)) for store in range(25))
    for table in (panel, panel.drop(columns="day").assign(year=np.tile(np.arange(1960, 2020), 25))):
        rows, corpus = split(tmp_path, table)
        assert set(table.index[rows["test"]]) == set(range(48, 60)) and "store_id" not in corpus.raw.values


def test_ids_that_span_a_series_need_the_users_word(tmp_path):
    table = WALK.assign(mrn=np.arange(400) % 40, y=WALK["y"] + 30 * RANDOM.normal(size=40)[np.arange(400) % 40])
    with pytest.raises(UserError, match=r"mrn .* early and late in day.*group=mrn.*categories=\[mrn\]"):
        opened(tmp_path, table, time="day")
    assert "mrn" in opened(tmp_path, table, time="day", categories=["mrn"])[1].raw.values
    with pytest.raises(UserError, match=r"mrn .* early and late in day"):
        opened(tmp_path, table[["day", "mrn", "y"]].assign(height=NOISE["a"][table["mrn"]].to_numpy()), time="day")
    rows, _ = split(tmp_path, table, time="day", group="mrn")
    assert apart(table["mrn"], rows) and rows["train"].max() < rows["test"].min()
    with pytest.raises(UserError, match=r"drifts with column day.*dataset\.time=day.*dataset\.time=none"):
        opened(tmp_path, table.assign(y=WALK["y"]), group="mrn")


def test_a_series_with_many_missing_times_needs_the_users_word(tmp_path):
    with pytest.raises(UserError, match=r"day, which 80 rows lack.*dataset\.time=day.*dataset\.time=none"):
        opened(tmp_path, WALK.assign(day=WALK["day"].mask(WALK.index % 5 == 0)))


@pytest.mark.parametrize(("name", "count"), [("who", 80), ("store_id", 10)])
def test_what_may_be_an_id_or_a_category_needs_the_users_word(tmp_path, name, count):
    level = np.arange(400) % count
    table = NOISE.assign(y=level * 7 % 10 / 3 + NOISE["a"], **{name: [f"S{number}" for number in level]})
    with pytest.raises(UserError, match=rf"dataset\.group={name}\..*dataset\.categories=\[{name}\]"):
        opened(tmp_path, table)
    assert apart(level, split(tmp_path, table, group=name)[0])


@pytest.mark.parametrize("settings", [{}, {"group": "person"}])
def test_further_ids_are_no_inputs_but_a_persons_income_is(tmp_path, settings):
    rows = np.arange(300)
    table = VISITS.assign(
        income=np.random.default_rng(1).choice(10**5, 60, replace=False)[PERSON],
        doctor_id=[f"D{number}" for number in rows % 7],
        surname=[f"{'ABCDE'[number % 5]}{'aeiouyr'[number % 7]}son" for number in rows],
    )
    _, corpus = split(tmp_path, table, **settings)
    assert corpus.about["group"] == "person" and list(corpus.raw.values) == ["height", "income", "weight"]


def test_of_nested_ids_the_outer_one_groups_the_split(tmp_path):
    visit = np.arange(400) // 4
    patient = visit // 2
    random = np.random.default_rng(1)
    y = random.normal(size=50)[patient] + 0.7 * random.normal(size=100)[visit]
    assert apart(patient, split(tmp_path, NOISE.assign(visit_id=visit, patient_id=patient, y=y))[0])


def test_copies_that_differ_in_their_date_stay_in_one_split(tmp_path):
    assert apart(ORIGINAL, split(tmp_path, COPIES.assign(loaded=DAYS))[0])


def test_the_users_own_split_is_refused_if_it_would_flatter(tmp_path):
    with pytest.raises(UserError, match=r"dataset\.group=none"):
        split(tmp_path, VISITS[:240], test_path=VISITS[240:])
    with pytest.raises(UserError, match=r"dataset\.time=none"):
        split(tmp_path, WALK[::2], test_path=WALK[1::2])


def test_groups_of_very_unequal_size_give_splits_near_their_shares():
    groups = np.repeat(np.arange(100), [300, 150, 90, 60, *[10] * 20, *[3] * 48, *[2] * 28])
    splitter = Splitter(RANDOM.integers(2, size=1000), groups, None)
    drawn = [splitter.hold_out(np.arange(1000), 0.2, 2, seed)[1] for seed in range(20)]
    assert all(190 <= len(rows) <= 210 for rows in drawn)
    assert set(groups[np.concatenate(drawn)]) > {2, 3}
    folds = [splitter.fold(np.arange(1000), 3, seed)[1] for seed in range(3)]
    assert all(300 <= len(rows) <= 370 for rows in folds)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["coupon", "credit_g", "maternal_health", "polish_bankruptcy", "splice"])
def test_public_tables_have_no_id_and_no_series(name, tmp_path):
    path = real_data("tables") / "tables" / f"{name}.csv.gz"
    corpus = dataset("csv", path, target=pd.read_csv(path, nrows=1).columns[-1]).corpus(Resources(tmp_path))
    assert not {"group", "time"} & corpus.about.keys()
    assert (corpus.groups is None) == (name == "credit_g")
