import numpy as np
import pytest

from ensembles.core.errors import UserError
from tests.own_support import corpus, save
from tests.support import real_data, run

VALUES = [round(1000 + 37.25 * row, 2) for row in range(40)]


def table(tmp_path, cells, separator=",", x=str):
    lines = [f"x{separator}y", *(f"{x(row % 7)}{separator}{cell}" for row, cell in enumerate(cells))]
    return save(tmp_path / "a.csv", "\n".join(lines))


@pytest.mark.parametrize(
    "written",
    [str, "{:e}".format, '"${:,.2f}"'.format, "{} kg".format, lambda value: f'"{value}"'.replace(".", ",")],
    ids=["plain", "exponent", "money", "unit", "decimal comma"],
)
def test_a_continuous_target_means_regression_however_it_is_written(written, tmp_path):
    found = corpus("csv", table(tmp_path, map(written, VALUES)), target="y")
    assert (found.classes, found.labels.tolist()) == ((), pytest.approx(VALUES))
    assert any(note.startswith("regression (dataset.task)") for note in found.notes)


def test_an_unclear_target_takes_the_decimal_mark_of_the_other_columns_or_is_refused(tmp_path):
    cells = [f"1,{100 + row}" for row in range(40)]
    assert corpus("csv", table(tmp_path, cells, ";", "{},5".format), target="y").labels[0] == 1.1
    with pytest.raises(UserError, match=r"dataset\.decimal"):
        corpus("csv", table(tmp_path, cells, "\t"), target="y")


def test_few_whole_numbers_stay_classes_unless_the_task_is_named(tmp_path):
    path = table(tmp_path, [3 + row % 6 for row in range(60)])
    assert corpus("csv", path, target="y").classes == tuple("345678")
    assert corpus("csv", path, target="y", task="regression").labels[:2].tolist() == [3.0, 4.0]


def test_gaps_are_left_out_and_words_and_constants_are_refused(tmp_path):
    found = corpus("csv", table(tmp_path, ["n/a", "", *VALUES]), target="y")
    assert found.labels.tolist() == VALUES
    assert any("left out for want of a number to predict: 2" in note for note in found.notes)
    with pytest.raises(UserError, match=r"line 42: 'about 5' in column y is not a number"):
        corpus("csv", table(tmp_path, [*VALUES, "about 5"]), target="y")
    for task in ("auto", "regression"):
        with pytest.raises(UserError, match="nothing to predict"):
            corpus("csv", table(tmp_path, [2.5] * 30), target="y", task=task)


def test_targets_that_differ_after_the_point_are_other_data(tmp_path):
    first, second = (corpus("csv", table(tmp_path, np.add(VALUES, each)), target="y") for each in (0, 0.001))
    assert first.fingerprint != second.fingerprint


@pytest.mark.parametrize(("name", "seed", "first"), [("concrete", 0, [87, 751, 655]), ("yacht", 4, [173, 257, 87])])
def test_the_published_splits(name, seed, first):
    job = run(f"dataset={name} method=single data_dir={real_data('uci')}")
    rows = job.config.dataset.split(job.corpus, seed)
    assert rows["test"][:3].tolist() == first
    assert (len(rows["valid"]), len(rows["train"]) + len(rows["test"])) == (0, job.config.dataset.full_size)


def test_a_missing_value_in_a_published_file_is_refused(tmp_path):
    (tmp_path / "uci/yacht").mkdir(parents=True)
    (tmp_path / "uci/yacht/data.txt").write_text("1 2 3 4 5 6 7\n\n1 2 NaN 4 5 6 7\n")
    with pytest.raises(UserError, match="line 3 has a missing value"):
        _ = run(f"dataset=yacht method=single data_dir={tmp_path}").corpus
