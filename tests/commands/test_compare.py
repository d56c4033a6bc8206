import json

import numpy as np
import pytest

from ensembles.commands import compare as compare_command
from ensembles.core.calibration import fit_temperature
from ensembles.core.errors import UserError
from ensembles.experiments.comparison import EXTRAS, comparison
from ensembles.report.catalogue import table
from ensembles.store.runs import list_records
from tests.support import ROOT, TINY


def compare(tmp_path, *arguments):
    """The exit code, and the leaderboard's JSON."""
    code = compare_command.command(
        [*" ".join(arguments).split(), "device=cpu", f"runs_dir={tmp_path}/runs", f"--out={tmp_path}/out"]
    )
    return code, json.loads((tmp_path / "out" / "leaderboard.json").read_text(encoding="utf-8"))


def test_the_manual_holds_the_current_table_of_methods():
    manual = (ROOT / "docs" / "methods.md").read_text(encoding="utf-8")
    assert f"\n{table().markdown()}\n" in manual, "paste the output of: python -m ensembles.report.catalogue"


def test_a_csv_file_gives_a_leaderboard_that_matches_its_runs_and_names_no_path(tmp_path, capsys):
    x = np.random.default_rng(0).normal(size=(150, 3))
    (tmp_path / "my.csv").write_text("a,b,y\n" + "".join(f"{a:.3f},{b:.3f},{a + c > 0}\n" for a, b, c in x))
    data = f"dataset=csv dataset.path={tmp_path}/my.csv dataset.target=y"
    code, board = compare(tmp_path, data, "train.epochs=2 method=single,deep_ensemble,logistic seed=4,0,2")
    assert code == 0 and "has the best mean validation NLL" in capsys.readouterr().out
    assert board["command"].startswith("ensembles compare dataset=csv dataset.path=my.csv dataset.target=y train")
    assert board["reductions"] == ["single, deep_ensemble: train.epochs 200 → 2"]
    assert board["test_per_train"] == pytest.approx(30 / 105) and board["left_out"]["sane"] == "not asked for"

    runs = {record["id"]: (folder, record) for folder, record in list_records(tmp_path / "runs")}
    majority = board["rows"].pop()
    assert (majority["name"], majority["balanced_accuracy"]) == ("majority", [0.5] * 3)
    means = [np.mean(row["nll"]) for row in board["rows"]]
    assert len(runs) == 9 and len(means) == 3 and means == sorted(means)
    for row in board["rows"]:
        assert ("flops" in row) == (row["method"] != "logistic") and row["predict_seconds"][0] > 0
        for number, (folder, record) in enumerate(runs[run] for run in row["runs"]):
            assert (record["config"]["method"]["name"], record["config"]["seed"]) == (row["method"], (4, 0, 2)[number])
            assert row["nll"][number] == pytest.approx(record["metrics"]["test"]["nll"], rel=1e-5)
            arrays = folder.predictions()
            sharpened = arrays["probs"] ** (1 / fit_temperature(arrays["valid_probs"], arrays["valid_labels"]))
            true = sharpened[np.arange(30), arrays["labels"]] / sharpened.sum(1)
            assert row["nll_scaled"][number] == pytest.approx(-np.log(true).mean(), rel=1e-3)

    valid = {
        row["runs"][1]: np.mean([runs[run][1]["metrics"]["valid"]["nll"] for run in row["runs"]])
        for row in board["rows"]
    }
    assert json.loads((tmp_path / "out/best/seed0/record.json").read_text())["id"] == min(valid, key=valid.get)

    written = {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir() if file.is_file()}
    assert len(written) == 8 and sum(map(len, written.values())) < 500_000
    assert not [name for name, content in written.items() if tmp_path.name.encode() in content]
    assert "NLL − deep_ensemble" in written["leaderboard.md"].decode()


def test_the_default_on_sequences_is_small_and_says_what_it_leaves_out():
    asked = comparison(["dataset=toy_tags"])
    assert [cell.overrides for cell in asked.cells[:2]] == [
        ("dataset=toy_tags", "budget=cpu", "K=3", f"method={name}") for name in ("single", "deep_ensemble")
    ]
    assert asked.cells[0].seeds == (0, 1, 2) and asked.left_out["one_kth_ensemble"] == "a control for single_ens"


@pytest.mark.slow
def test_any_sweep_is_compared_with_any_reference_and_the_pages_command_repeats_it(command, tmp_path):
    def rows(folder):
        board = json.loads((tmp_path / folder / "leaderboard.json").read_text(encoding="utf-8"))
        return board, {row["name"]: row["runs"] for row in board["rows"]}

    (tmp_path / "my configs/method").mkdir(parents=True)
    (tmp_path / "my configs/method/trio.yaml").write_text("defaults: [deep_ensemble, _self_]\nname: trio\n")
    (tmp_path / "a, b.csv").write_text("x,row_id,y\n" + "".join(f"{n % 7 / 3},{n},{n % 7 > 2}\n" for n in range(60)))
    data = f"dataset=csv 'dataset.path={tmp_path}/a, b.csv' dataset.target=y train.epochs=1"
    flags = f"--config-dir '{tmp_path}/my configs' --against logistic --against 'trio K=2' --out first"
    assert command("compare", data, "method=trio K=2,3 'seed=range(3)'", flags)[0] == 0
    board, runs = rows("first")
    assert (
        sorted(runs) == ["logistic", "majority", "trio K=2", "trio K=3"]
        and len(list(tmp_path.glob("runs/*/record.json"))) == 9
    )
    page = (tmp_path / "first/leaderboard.md").read_text(encoding="utf-8")
    assert "| method | NLL − logistic | verdict | NLL − trio K=2 | verdict |" in page
    assert "row_id" in page and str(tmp_path) not in page

    code, _, errors = command(board["command"].removeprefix("ensembles "), "--out second")
    assert code == 0 and "0 to train" in errors and rows("second")[1] == runs


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("method=single --against K=7", "matches nothing in this sweep"),
        ("method=single --against sain", "Did you mean sane"),
        ("seed=a", "should be a list of seeds"),
        ("method=sain", "Did you mean sane"),
        ("method=single,tabm", "Choose from: mlp"),
        ("method.scale=3", "With method=single: There is no setting method.scale"),
        ("method=oracle_specialists", "not ranked"),
        ("method=single --metric auc", "needs two classes, and there are 10"),
    ],
)
def test_what_cannot_work_is_refused_before_any_training(arguments, message, tmp_path):
    with pytest.raises(UserError, match=message):
        compare(tmp_path, arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_default_on_images_accounts_for_every_method_and_all_adds_the_slow_ones(monkeypatch):
    default = comparison(["backbone=vgg19"])
    compared = [cell.overrides[-1].removeprefix("method=") for cell in default.cells]
    assert default.left_out["packed"] == "not for backbone=vgg19" and "sane" in compared and default.blend == []
    for_images = [name for inputs, _, names in table().rows if "images" in inputs for name in names.split(", ")]
    assert sorted([*compared, "blend", *default.left_out]) == sorted(for_images)
    monkeypatch.setitem(EXTRAS, "xgboost", ("a_missing_module", "trees"))
    assert comparison(["dataset=checkerboard", "method=all"]).left_out == {
        "oracle_specialists": "reads the test labels",
        "xgboost": "needs the trees extra",
    }


@pytest.mark.slow
def test_a_failed_method_is_left_out_and_an_oracle_comes_last(tmp_path, monkeypatch):
    monkeypatch.setattr("ensembles.methods.packed.PackedLoss.loss", lambda *_: 1 / 0)
    methods = "method=oracle_specialists,packed,single"
    code, board = compare(tmp_path, TINY["table"], methods, "seed=0,1 train.epochs=3 --metric auc --against packed")
    assert code == 1 and board["left_out"]["packed"] == "a run failed" and board["metric"] == "auc"
    assert [row["method"] for row in board["rows"]] == ["single", "oracle_specialists", "majority"]


@pytest.mark.slow
def test_tags_are_ranked_by_span_f1_even_with_one_seed_and_no_reference(tmp_path):
    code, board = compare(tmp_path, TINY["tags"], "method=single_ens seed=0 train.epochs=2")
    assert (code, board["metric"], board["rows"][0]["K"], board["test_per_train"]) == (0, "f1", 9, 0)
    assert "Paired" not in (tmp_path / "out" / "leaderboard.md").read_text(encoding="utf-8")
