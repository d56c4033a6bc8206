"""The table files against the papers."""

import json
import math
import re

import pytest

from ensembles.core.errors import UserError
from ensembles.experiments.records import Records
from ensembles.experiments.tables.cells import cells
from ensembles.experiments.tables.loading import load_budget, load_table, table_names
from ensembles.experiments.tables.spec import PUBLISHED
from ensembles.report.tables.claims import comparisons
from ensembles.report.tables.measured import FilledTable
from tests.support import config

# Subtotals of the papers' longer tables.
VGG19 = (93.21 + 93.80 + 92.87 + 93.29 + 94.53 + 94.45 + 94.91 + 95.04) + (
    73.13 + 73.81 + 70.46 + 74.53 + 74.60 + 74.94 + 77.64
)
RESNET18 = (95.07 + 94.46 + 94.80 + 95.72 + 96.04) + (77.16 + 77.22 + 77.32 + 79.40 + 79.12 + 81.10)
RESNET32 = (93.17 + 92.78 + 92.11 + 94.21 + 94.92) + (70.29 + 72.02 + 71.56 + 74.51 + 76.10)
IMDB = (87.03 + 81.93 + 87.30 + 87.67) + (91.99 + 90.63 + 92.91 + 92.75)
ROTTEN_AND_RCV1 = (81.75 + 82.67 + 85.01 + 82.57) + (87.18 + 80.27 + 89.16 + 90.01)
ABLATIONS = (91.99 + 89.84 + 92.06 + 92.38 + 92.91) + (91.93 + 92.20 + 92.21 + 92.32 + 92.37)
DIMENSIONS = (200 + 768 + 256) + (200 + 768 + 256) + (6 + 6 + 6) + (8 + 8 + 8)
DROPOUTS = 0.5 + (0.2 + 0.5 + 0.2) + (0.1 + 0.1) + 0.1
RECIPES = (0.1 + 0.1) + (0.0001 + 0.0001 + 0.0001) + (64 + 128 + 32) + (1.0 + 1.0 + 5.0)

PAPERS = {  # Our rows and columns, the published numbers among them, and their sum, from the papers' text.
    "sane_table1": (9, 4, 21, 83.53 + 85.73 + 78.84 + 80.06 + 83.06 + 80.70 + 84.53 + 80.48 + 84.21 + 1000.21),
    "sane_table2": (27, 2, 36, VGG19 + RESNET18 + RESNET32),
    "sane_table3": (6, 1, 0, 0),
    "sane_table4": (5, 2, 10, 314.49 + 272.24),
    "sane_table5": (9, 2, 17, VGG19 + 93.42 + 72.84),
    "sane_table6": (3, 2, 4, 94.00 + 94.60 + 74.20 + 74.82),
    "sane_figure1": (10, 2, 8, 2 * (81 + 81 + 71 + 100)),
    "sane_figure2": (9, 1, 0, 0),
    "sane_figure3": (2, 1, 0, 0),
    "sane_figure4": (6, 7, 0, 0),
    "sane_figure5": (2, 1, 0, 0),
    "sane_appendix_d": (2, 1, 2, 78.37 + 76.83),
    "singleens_table1": (16, 1, 16, IMDB + ROTTEN_AND_RCV1),
    "singleens_table2": (8, 1, 8, (91.93 + 91.65 + 92.37 + 92.86) + (96.42 + 95.67 + 96.56 + 96.67)),
    "singleens_table3": (5, 2, 10, ABLATIONS),
    "singleens_table4": (4, 2, 8, (91.99 + 92.91 + 90.68 + 92.64) + (91.93 + 92.37 + 92.45 + 92.19)),
    "singleens_table5": (16, 3, 30, DIMENSIONS + DROPOUTS + RECIPES),
    "singleens_table6": (8, 3, 15, (50 + 64 + 370) + (50 + 64 + 128) + (3 + 3 + 4) + (10 + 8 + 8) + 3 * 128),
    "singleens_table7": (5, 3, 1, 960),  # The other sizes are printed with a comma, and so stay text.
    "singleens_figure2": (3, 4, 3, 82.67 + 85.01 + 82.57),
    "singleens_figure3": (3, 4, 3, 91.65 + 92.37 + 92.86),
}


def paper_cells(name):
    """Without our other readings of a row, which repeat its published values."""
    return [cell for cell in cells(load_table(name), load_budget("paper")) if not cell.row.reading_of]


def test_the_regression_table_has_seven_sets_and_the_papers_three_methods_at_both_rates():
    found = [cell for cell in paper_cells("deep_ensembles_table1") if cell.published is not None]
    assert len(found) == 7 * 3 * 2 * 2
    assert {cell.dataset: len(cell.seeds) for cell in found if len(cell.seeds) != 20} == {"protein": 5}


def test_no_published_table_row_or_column_is_missing():
    assert set(table_names()) - {*PAPERS, "deep_ensembles_table1"} == {
        "fine_tuning",
        "sane_readings",
        "sane_reading_choice",
        "singleens_scale_choice",
    }
    for name, (rows, columns, published, total) in PAPERS.items():
        found = paper_cells(name)
        values = [cell.published for cell in found if cell.published is not None]
        assert (len(found), len(load_table(name).columns)) == (rows * columns, columns), name
        assert len(values) == published and math.isclose(sum(values), total), name
        marks = {match["mark"] for cell in found if (match := PUBLISHED.fullmatch(cell.printed or ""))}
        assert marks - {""} == set(load_table(name).marks), name


def test_published_effects_are_those_that_the_papers_state(tmp_path):
    def effects(name):
        found = comparisons(FilledTable(load_table(name), load_budget("paper"), Records(tmp_path)))
        return {comparison.place: comparison.effect for comparison in found}

    assert effects("sane_table2")["VGG-19, CIFAR-100: SANE, as printed − Diversified ensemble"] == 2.70
    assert list(effects("sane_appendix_d").values()) == [1.54, 1.54]
    text = effects("singleens_table1")
    assert [effect for place, effect in text.items() if place.endswith("− Single")] == [0.27, 0.92, 3.26, 1.98]
    assert [effect for place, effect in text.items() if place.endswith("− NormalEns")] == [0.16, 2.44]
    assert [effect for place, effect in effects("singleens_table2").items() if place.endswith("− Single")] == [
        0.44,
        0.14,
    ]


@pytest.mark.parametrize("name", table_names())
def test_every_claim_names_cells_of_its_table(name, tmp_path):
    budget = load_budget("cpu" if load_table(name).added else "paper")
    found = comparisons(FilledTable(load_table(name), budget, Records(tmp_path)))
    compared = {
        (comparison.claim, comparison.less.cell.row.reading_of or comparison.less.cell.place[1]) for comparison in found
    }
    assert compared == {(claim, than) for claim in load_table(name).claims for than in claim.than}


@pytest.mark.slow
def test_the_cells_compose_at_the_paper_budget():
    """Each way to train is composed on one of its data sets, and each data set with one of its ways."""
    trained = [name for name in table_names() if load_table(name).kind == "scores"]
    found = {
        key for name in trained for cell in cells(load_table(name), load_budget("paper")) for key in cell.experiments
    }
    ways = {re.sub(r"\bdataset=\w+", "", key): key for key in sorted(found)}
    data = {re.search(r"\bdataset=\w+", key)[0]: key for key in sorted(found)}
    for experiment in {*ways.values(), *data.values()}:
        assert f"method={config(experiment).method.name}" in experiment.split()


@pytest.mark.parametrize("budget", ["paper", "cpu", "smoke"])
def test_a_place_holds_one_experiment_and_an_experiment_has_one_place_in_a_column(budget, tmp_path):
    for name in table_names():
        sheet = FilledTable(load_table(name), load_budget(budget), Records(tmp_path))
        held = {(each.cell.place, each.cell.experiments) for each in sheet.as_published}
        assert len(held) == len(sheet.cells), name
        if sheet.table.has_scores:
            shown = {(each.cell.experiments, each.cell.view, each.cell.heading) for each in sheet.cells}
            assert len(shown) == len(sheet.cells), name


def test_no_label_names_a_network_that_the_cpu_budget_does_not_train():
    networks = set(load_budget("paper").networks.values())
    for table in map(load_table, table_names()):
        for cell in cells(table, load_budget("cpu")):
            text = " ".join((table.title, *cell.names, cell.row.name, cell.heading))
            assert all(name in cell.network for name in networks if name in text), (table.name, text)


GOOD = {
    "title": "T",
    "columns": [{"name": 1, "run": "dataset=digits"}],
    "blocks": [{"rows": [{"name": "A", "run": "method=single", "published": [80.5]}]}],
}


def rows(*given):
    return {"blocks": [{"rows": [{"name": "A", "run": "method=single"} | each for each in given]}]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"colums": []}, "mine.yaml, colums: there is no such key"),
        ({"columns": [{"run": "dataset=digits"}]}, "columns 1 name: it is missing"),
        (
            {"columns": [{"name": "B", "run": "dataset=digits", "metric": "acc"}]},
            "no metric acc. Choose from: accuracy",
        ),
        ({"columns": [{"name": "B"}]}, "A cell needs dataset=NAME"),
        ({"baseline": "Z"}, "there is no row Z. Choose from: A"),
        ({"claims": [{"text": "", "row": "A", "than": ["Z"]}]}, "there is no row Z"),
        ({"claims": [{"text": "", "row": "A", "than": "A"}]}, "claims 1 than: .*list in brackets"),
        ({"labels": ["a", "b"]}, "`labels` needs 1 headings"),
        (rows({}, {}), "two rows of a block have the same name, A"),
        (rows({"published": ["81.2 to 81.5"]}), "should be one number"),
        (rows({"published": [1, 2]}), "needs 1 published values"),
        (rows({"run": "method=single K=2,3"}), "K=2,3 lists several values"),
        (rows({"run": "method=single seed=1"}), "cannot set seed=1"),
        (rows({"run": "single"}), "Cannot parse single"),
    ],
)
def test_a_mistake_in_a_users_table_is_named(change, message, tmp_path):
    def read(content):
        (tmp_path / "tables/mine.yaml").write_text(json.dumps(content))
        return list(cells(load_table("mine", tmp_path), load_budget("paper", tmp_path)))

    (tmp_path / "tables").mkdir()
    assert [(cell.heading, cell.published) for cell in read(GOOD)] == [("1", 80.5)]
    with pytest.raises(UserError, match=message):
        read(GOOD | change)
