import json
import re
import shutil

import numpy as np
import pytest

from ensembles.commands import data
from ensembles.commands import reproduce as reproduce_command
from ensembles.core.errors import UserError
from ensembles.core.examples import Shape
from ensembles.experiments.records import Records
from ensembles.experiments.tables.loading import load_budget, load_table, table_names
from ensembles.experiments.tables.request import Request
from ensembles.experiments.tables.views import first_members
from ensembles.methods.logistic import Logistic
from ensembles.methods.search import LogUniform
from ensembles.report.tables import outputs
from ensembles.tasks import task_for
from tests.support import TINY

TABLE1 = "--budget smoke --tables sane_table1,sane_table3"


@pytest.fixture
def reproduce(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ours = ["sane_table1", "sane_table3", "singleens_table7"]
    monkeypatch.setattr(outputs, "table_names", lambda folder: table_names(folder) if folder else ours)
    monkeypatch.setattr("ensembles.experiments.estimate._time", lambda *_: 0.001)
    monkeypatch.setenv("ENSEMBLES_DATA", str(tmp_path / "data"))
    return lambda words, only="": reproduce_command.command([*words.split(), "--only", only, "device=cpu"])


def test_a_run_is_tuned_and_trained_once_however_many_tables_and_launches_ask(reproduce, tmp_path, capsys, monkeypatch):
    only = "dataset=blastchar method=sane"
    printed_only = Request.cells
    monkeypatch.setattr(Request, "cells", lambda *given: (c for c in printed_only(*given) if not c.row.reading_of))
    assert reproduce(f"{TABLE1} --dry-run", only) == 0
    assert re.search("each run once +1 +0", capsys.readouterr().out) and not (tmp_path / "results").exists()
    assert reproduce(f"{TABLE1} --tune 3", only) == reproduce(f"{TABLE1} --tune 3", only) == 0
    assert capsys.readouterr().err.count("Training sane") == 1 and not list(tmp_path.glob("runs/*/record.json"))

    (base,), (trials,) = (
        [
            json.loads(path.read_text())["trials"]
            for path in tmp_path.glob(f"runs/tuning/*-{method}-*/seed0*/trials.json")
        ]
        for method in ("single", "sane")
    )
    first, best = (min(stage, key=lambda trial: trial["valid"]["nll"]) for stage in (base, trials))
    entry = json.loads((tmp_path / "results/smoke/records/blastchar.jsonl").read_text())
    assert (len(trials), entry["tuning"]["chosen"]) == (3, first["settings"] | best["settings"])
    assert entry["scores"]["valid"]["nll"] == pytest.approx(best["valid"]["nll"], abs=1e-6)
    page = (tmp_path / "results/smoke/sane_table1.md").read_text()
    assert f"| {100 * entry['scores']['test']['accuracy']:.2f}" in page
    assert (
        "generated stand-in" in page
        and "3 tuning trials for the base model and then 3 for the gate inside each split" in page
    )


@pytest.mark.parametrize("flags", ["", "--missing"])
def test_a_cell_is_not_finished_once_its_search_space_or_its_revision_changes(flags, reproduce, capsys, monkeypatch):
    def finished():
        capsys.readouterr()
        reproduce(f"{TABLE1} --dry-run {flags}", only)
        return re.search("each run once +1 +1", capsys.readouterr().out)

    only = "dataset=blastchar method=logistic"
    reproduce(TABLE1, only)
    assert finished()
    for name, value in (("search_space", {"method.C": LogUniform(1, 2)}), ("revision", 99)):
        with monkeypatch.context() as patch:
            patch.setattr(Logistic, name, value)
            assert not finished()


def test_a_reduced_table_without_a_deep_ensemble_trains_one_as_its_positive_control(tmp_path):
    (tmp_path / "tables").mkdir()
    table = "title: T\ncolumns: [{name: A, run: dataset=digits}]\nclaims: [{text: B wins, row: B, than: [C]}]\n"
    table += "blocks: [{rows: [{name: B, run: method=sane}, {name: C, run: method=moe}]}]"
    (tmp_path / "tables/t.yaml").write_text(table)
    methods = {}
    for budget in ("paper", "cpu"):
        request = Request(load_budget(budget, tmp_path), [load_table("t", tmp_path)])
        methods[budget] = {wanted.example.settings["method"] for wanted in request.wanted.values()}
    assert methods == {"paper": {"sane", "moe"}, "cpu": {"sane", "moe", "single", "deep_ensemble"}}


@pytest.mark.slow
def test_an_interrupt_keeps_what_is_finished_and_a_failure_spares_the_rest(reproduce, tmp_path, monkeypatch):
    def stop(error):
        def fit(*_):
            raise error

        return fit

    only, page = "method=logistic,lightgbm dataset=higgs", tmp_path / "results/smoke/sane_table1.md"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Logistic, "fit", stop(KeyboardInterrupt))  # Its row comes after LightGBM's.
        reproduce(TABLE1, only)
    assert list(Records(page.parent / "records").stored) == ["dataset=higgs dataset.stand_in=true method=lightgbm"]
    assert page.exists()
    with monkeypatch.context() as patch:
        patch.setattr(Logistic, "fit", stop(ValueError))
        assert reproduce(f"{TABLE1} --tune 0", "method=logistic,lightgbm") == 1
    assert len(Records(page.parent / "records").stored) == 2 and "failed in training" in page.read_text()


def test_missing_data_skips_only_its_cells(reproduce, tmp_path, capsys):
    (tmp_path / "data/rotten").mkdir(parents=True)
    for name in ("pos", "neg"):
        (tmp_path / f"data/rotten/rt-polarity.{name}").write_text("".join(f"{name} film {i}\n" for i in range(50)))
    assert reproduce("--budget paper --tables singleens_table7", "dataset=rotten,rcv1") == 0
    assert "skipped for want of data:\n  rcv1/" in capsys.readouterr().err
    page = (tmp_path / "results/paper/singleens_table7.md").read_text()
    assert "| Rotten | 8,636 | 81 | 960 | 9 | 1,066 | 10 |" in page and "rotten is a subset" in page
    assert "lacks rcv1/" in page and str(tmp_path) not in page


def test_the_plan_and_the_survey_download_nothing(reproduce, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("ensembles.store.resources._download", lambda *_: pytest.fail("a download"))
    assert reproduce("--tables sane_table1 --dry-run", "dataset=higgs method=single") == 0
    out, err = capsys.readouterr()
    assert "The budget is cpu" in err and f"Put HIGGS.csv.gz in {tmp_path / 'data/higgs'}" in out
    assert data.command(["higgs", "--check"]) == 1
    assert "missing, can be downloaded" in capsys.readouterr().out
    assert not Records(tmp_path / "results/cpu/records").stored


@pytest.mark.parametrize(
    ("words", "only", "message"),
    [
        ("--tables sane_table9", "", "no table sane_table9. Choose from: sane_table1"),
        ("train.epochs=1", "", "The tables decide train.epochs"),
        ("--tune -1", "", "0 or more"),
        ("--seeds 0", "", "1 or more"),
        ("", "higgs", "should be a filter"),
        ("", "dataset=hggs", "No cell is chosen"),
        ("--budget cpu", "dataset=higgs seed=77", "none of these seeds"),
        ("--shard 0/2", "", "such as 2/4"),
        ("--shard 3/2", "", "such as 2/4"),
        ("--time-limit soon", "", "a duration such as"),
        ("--exact", "", "needs the experiment's overrides"),
    ],
)
def test_impossible_requests_are_refused(reproduce, words, only, message):
    with pytest.raises(UserError, match=message):
        reproduce(words, only)


@pytest.mark.parametrize("kind", ["text", "tags"])
def test_the_first_members_of_a_stored_run_predict_as_the_smaller_ensemble(kind, train):
    small, large = (train(TINY[kind], f"method=deep_ensemble K={k} train.epochs=1 force=true") for k in (2, 3))
    stored = {name: array for name, array in large.folder.predictions().items() if not name.startswith("valid_")}
    found = first_members(stored, 2, task_for(Shape(kind=kind, classes=large.corpus.classes)))
    for name, array in found.items():
        np.testing.assert_allclose(array, small.folder.predictions()[name], atol=1e-6, err_msg=name)


def test_the_run_folders_are_the_only_cache(reproduce, tmp_path, capsys):
    (tmp_path / "mine/tables").mkdir(parents=True)
    table = "title: T\nseeds: 2\ncolumns: [{name: A, run: dataset=checkerboard}]\n"
    (tmp_path / "mine/tables/t.yaml").write_text(table + "blocks: [{rows: [{name: B, run: method=logistic}]}]")

    def trained(flags=""):
        assert reproduce(f"--config-dir mine --results out {flags}") == 0
        return capsys.readouterr().err.count("Training logistic")

    assert (trained(), trained()) == (2, 0)
    shutil.rmtree(tmp_path / "out")
    assert trained() == 0 and len((tmp_path / "out/paper/records/checkerboard.jsonl").read_text().splitlines()) == 2
    shutil.rmtree(next(tmp_path.glob("runs/*-seed1-*")))
    assert (trained("--missing"), trained()) == (0, 1)


def test_seeds_trains_the_first_ones_and_a_later_command_adds_to_them(reproduce, tmp_path, capsys):
    (tmp_path / "mine/tables").mkdir(parents=True)
    table = "title: T\nseeds: 3\ncolumns: [{name: A, run: dataset=checkerboard}]\n"
    (tmp_path / "mine/tables/t.yaml").write_text(table + "blocks: [{rows: [{name: B, run: method=logistic}]}]")
    for most, trained, recorded in ((2, 2, [0, 1]), (9, 1, [0, 1, 2])):
        assert reproduce(f"--config-dir mine --seeds {most}") == 0
        (seeds,) = Records(tmp_path / "mine/results/paper/records").stored.values()
        assert (capsys.readouterr().err.count("Training logistic"), sorted(seeds)) == (trained, recorded)


def test_it_ends_with_the_verdicts_and_the_page_to_open(reproduce, tmp_path, capsys):
    (tmp_path / "mine/tables").mkdir(parents=True)
    table = "title: T\nseeds: 2\ncolumns: [{name: A, run: dataset=checkerboard}]\n"
    table += "blocks: [{rows: [{name: B, run: method=logistic}, {name: C, run: method=logistic method.C=0.1}]}]\n"
    (tmp_path / "mine/tables/t.yaml").write_text(table + "claims: [{text: B wins, row: B, than: [C]}]")
    assert reproduce("--config-dir mine") == 0
    out, err = capsys.readouterr()
    assert "Pooled over Checkerboard: B − C  too few seeds" in out
    assert err.splitlines()[-1].startswith("Open mine/results/index.html.")
    assert (tmp_path / "mine/results/index.html").exists()


def test_a_users_table_shows_tuned_and_untuned_runs_apart_and_replaces_no_file_of_theirs(reproduce, tmp_path):
    (tmp_path / "mine/tables").mkdir(parents=True)
    table = "title: T\nseeds: 1\nrun: dataset=checkerboard\ncolumns: [{name: Plain}, {name: Tuned, tune: 2}]\n"
    table += "blocks: [{names: [Small], rows: [{name: λ, run: method=logistic}]}]\nlabels: [Size, Method]\n"
    (tmp_path / "mine/tables/t.yaml").write_text(table, encoding="utf-8")
    assert reproduce("--config-dir mine") == 0
    stored = Records(tmp_path / "mine/results/paper/records").stored
    assert sorted(bool(seeds[0]["tuning"]) for seeds in stored.values()) == [False, True]
    assert r"Small & $\lambda$ &" in (tmp_path / "mine/results/paper/t.tex").read_text(encoding="utf-8")

    (tmp_path / "README.md").write_text("Mine.")
    with pytest.raises(UserError, match=r"README\.md that would be replaced"):
        reproduce("--config-dir mine --results .")
    (tmp_path / "mine/tables/t.yaml").write_text(
        table + "claims: [{text: C, row: λ, than: [λ], blocks: [small]}]", "utf-8"
    )
    with pytest.raises(UserError, match="compares nothing"):
        reproduce("--config-dir mine")


def test_a_users_csv_gets_nested_members_and_its_warning_on_the_pages(reproduce, tmp_path):
    lines = ["noise,copy,y", *(f"{row * 7 % 31},{'ab'[row % 2]},{row % 2}" for row in range(120))]
    (tmp_path / "data.csv").write_text("\n".join(lines))
    (tmp_path / "mine/tables").mkdir(parents=True)
    (tmp_path / "mine/tables/t.yaml").write_text(
        "title: T\nseeds: 1\nrun: dataset=csv dataset.path=data.csv dataset.target=y train.epochs=1\n"
        "columns: [{name: One, members: 1}, {name: Two, members: 2}, {name: Four, members: 4}]\n"
        "blocks: [{rows: [{name: Deep ensemble, run: method=deep_ensemble K=4, nested: true}]}]"
    )
    assert reproduce("--config-dir mine") == 0
    (filled,) = outputs.Results(tmp_path / "mine/results", tmp_path / "mine").tables("paper")
    assert [len(measured.values) for measured in filled.cells] == [1, 1, 1]
    assert filled.cells[2].mean == pytest.approx(100 * filled.cells[2].first["scores"]["test"]["accuracy"])
    for name in ("index.html", "README.md", "paper/t.md", "paper/t.tex", "paper/t.csv"):
        assert re.search("Warning: .*copy", (tmp_path / "mine/results" / name).read_text(encoding="utf-8")), name


def test_a_table_whose_runs_give_no_figure_is_written_without_it(reproduce, tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "table_names", lambda folder: ["sane_figure1"])
    assert reproduce("--budget smoke --tables sane_figure1", "method=single") == 0
    assert sorted(path.suffix for path in tmp_path.glob("results/smoke/sane_figure1.*")) == [".csv", ".md", ".tex"]
