"""A user's claim gets every answer that their table holds, and no two problems are taken for one."""

import csv
import json

import pytest

from ensembles.core.errors import UserError
from ensembles.experiments.tables.loading import load_budget, load_table
from ensembles.experiments.tables.request import Request
from ensembles.report.tables import budget_files, verdicts
from ensembles.report.tables.answer import opening_lines
from ensembles.report.tables.merged import MergedTable
from ensembles.report.tables.outputs import Results
from tests.report.made_up import entries

ROWS = [{"name": "A", "run": "method=sane"}, {"name": "B", "run": "method=single"}]
CLAIM = {"text": "A wins", "row": "A", "than": ["B"]}


@pytest.fixture
def judge(tmp_path):
    """Fill a table's runs with 0.5 and a little noise in every metric, plus what `gain` gives for the run's key."""

    def judge(columns, gain, budget="paper", rows=ROWS, claim=CLAIM):
        (tmp_path / "tables").mkdir(exist_ok=True)
        table = {"title": "T", "columns": columns, "blocks": [{"rows": rows}], "claims": [claim]}
        (tmp_path / "tables/t.yaml").write_text(json.dumps(table))
        results = Results(tmp_path / "results", tmp_path)
        for key in Request(load_budget(budget, tmp_path), [load_table("t", tmp_path)]).wanted:
            runs = entries(key, [0.5 + gain(key) * factor for factor in (0.9, 1, 1.1)])
            for run in runs:
                run["scores"]["test"] = dict.fromkeys(("accuracy", "nll", "rmse"), run["scores"]["test"]["accuracy"])
            results.records(budget).update(runs)
        (subject,) = results.front_page().subjects
        return subject

    return judge


def outcomes(subject):
    lines = csv.DictReader(verdicts.as_csv([subject]).splitlines())
    pooled = [line for line in lines if line["comparison"].startswith("Pooled over ")]
    return {line["comparison"][12:].removesuffix(" (seed noise only)"): line["verdict"] for line in pooled}


def test_each_metric_and_tuning_has_its_own_answer(judge, tmp_path):
    columns = [{"name": "U", "metric": "auc"}, {"name": "P"}, {"name": "N", "metric": "nll"}, {"name": "T", "tune": 2}]
    columns = [column | {"run": "dataset=digits"} for column in columns]
    subject = judge(columns, lambda key: ("sane" in key) * (-0.02 if "tune" in key else 0.1))
    assert outcomes(subject) == {
        "digits: A − B, accuracy": "supported",
        "digits: A − B, NLL": "contradicted",
        "digits: A − B, tuned, accuracy": "contradicted",
    }
    assert "A wins (A − B, NLL): no, the reverse." in "".join(opening_lines([subject])[0].pieces)
    files = budget_files.budget_files([MergedTable(subject.tables, subject.tables[0])], [subject], tmp_path)
    assert all(files[name].count(b"Pooled over") == 3 for name in ("t.md", "t.tex", "report.html"))


def test_files_of_one_name_and_targets_of_one_file_are_different_data_sets(judge):
    problems = (
        "churn/train.csv dataset.target=y",
        "fraud/train.csv dataset.target=y",
        "fraud/train.csv dataset.target=z",
    )
    columns = [{"name": problem, "run": f"dataset=csv dataset.path={problem}"} for problem in problems]
    assert list(outcomes(judge(columns, lambda key: 0.1 * ("sane" in key)))) == [
        "churn/train.csv (y), fraud/train.csv (y) and fraud/train.csv (z): A − B"
    ]


def test_an_rmse_on_reduced_data_goes_by_its_own_control(judge):
    runs = ("dataset=yacht", "dataset=wine dataset.limit=200", "dataset=energy dataset.limit=200")
    columns = [{"name": run, "run": run, "metric": "rmse"} for run in runs]
    found = outcomes(judge(columns, lambda key: -0.1 * ("sane" in key or ("deep" in key and "energy" in key))))
    assert [found[f"{name}: A − B, RMSE"] for name in ("yacht", "wine", "energy")] == [
        "supported",
        "cannot test",
        "supported",
    ]


def test_a_side_question_alone_gets_its_control_on_the_network_of_its_row(judge):
    rows = [row | {"run": f"{row['run']} backbone=resnet20"} for row in ROWS]
    subject = judge(
        [{"name": "P", "run": "dataset=digits"}],
        lambda key: 0.1 * ("resnet20" in key and "single" not in key),
        "cpu",
        rows,
        CLAIM | {"family": "extensions"},
    )
    assert list(outcomes(subject).values()) == ["supported", "supported"]


def test_a_pool_that_names_no_data_set_of_its_tables_is_refused(judge, tmp_path):
    (tmp_path / "tables/pools").mkdir(parents=True)
    (tmp_path / "tables/pools/p.yaml").write_text("{title: P, tables: [t], datasets: {digit: 5}}")
    with pytest.raises(UserError, match=r"no data set digit\. Choose from: digits"):
        judge([{"name": "P", "run": "dataset=digits"}], lambda key: 0)
