import importlib
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

import ensembles
from ensembles.store.runs import list_records
from tests.own_support import customers, save
from tests.support import ROOT, run

BLOCK = re.compile(r"^```(python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def test_importing_the_package_is_light():
    script = "import sys, ensembles; print(sorted({'torch', 'pandas', 'hydra', 'sklearn'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True).stdout == "[]\n"
    assert {"train", "load", "EnsembleClassifier"} <= set(dir(ensembles)) and not hasattr(ensembles, "trian")


def test_train_is_the_command_lines_run_whatever_the_names_hold(tmp_path):
    plain = save(tmp_path / "t.csv", customers())
    odd = save(tmp_path / "données (2), ${x}.csv", customers().replace("Churn", "left? [y/n]"))
    dataset = {"name": "csv", "path": odd, "target": "left? [y/n]"}
    trained = ensembles.train("loss.s_c=2", dataset=dataset, K=np.int64(2), train={"epochs": 2}, runs_dir=tmp_path)
    same = run(
        f"dataset=csv dataset.path={plain} dataset.target=Churn loss.s_c=2 K=2 train.epochs=2 runs_dir={tmp_path}"
    )
    assert trained.folder == same.folder.path and ensembles.load(trained).metrics == same.folder.record()["metrics"]
    for examples, message in (
        (np.zeros((2, 4)), "by name"),
        ("t.csv", "predict_file"),
        (pd.DataFrame(), "no examples"),
    ):
        with pytest.raises(ensembles.UserError, match=message):
            trained.predict(examples)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"method": "sain"}, "Did you mean sane"), ({"train": {"epoch": 2}}, "no setting train.epoch"), ({"K": 0}, "K=0")],
)
def test_wrong_settings(settings, message):
    with pytest.raises(ensembles.UserError, match=message):
        ensembles.train(**settings)


def test_the_classifier_on_a_frame_with_gaps_and_categories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"size": [1.0, np.nan, 3.0] * 20, "kind": pd.Categorical(["a", "b", None, "a"] * 15)})
    labels = np.where(table["kind"] == "a", 7, 5)
    model = pickle.loads(pickle.dumps(ensembles.EnsembleClassifier(K=2, epochs=8, batch_size=8).fit(table, labels)))
    assert model.classes_.tolist() == [5, 7] and model.predict(table).tolist() == labels.tolist()
    assert model.predict_members(table.assign(kind="new")).member_probs.shape == (60, 2, 2)
    assert not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match="feature names"):
        model.predict(table.iloc[:, ::-1])


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ["EnsembleClassifier", "EnsembleRegressor"])
def test_scikit_learns_own_checks(estimator):
    model = getattr(ensembles, estimator)("single", epochs=5, batch_size=32, lr=0.03)
    results = check_estimator(model, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}


def run_examples(page, folder, monkeypatch):
    """Run a page's Python in order. A block that starts with a file's name is saved under that name instead."""
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", [*sys.path])
    names = {}
    for language, code in BLOCK.findall((ROOT / "docs" / page).read_text(encoding="utf-8")):
        if file := re.match(r"# (\S+\.(?:py|yaml))\n", code):
            save(Path(file[1]), code[file.end() :])
        elif language == "python":
            exec(compile(code, page, "exec"), names)
    return names


def test_the_python_page(tmp_path, monkeypatch):
    names = run_examples("python.md", tmp_path, monkeypatch)
    assert names["prediction"].labels == ["setosa", "virginica"]
    assert names["scores"].min() > 0.85 and len(pd.read_csv(tmp_path / "predictions.csv")) == 150


@pytest.mark.slow
def test_the_extending_page(tmp_path, monkeypatch):
    trained = run_examples("extending.md", tmp_path, monkeypatch)["run"]
    assert trained.folder.name.startswith("checkerboard-mixup-sine-K2")
    assert trained.record["params"]["trainable"] == 2 * ((2 + 1) * 64 + (64 + 1) * 64 + (64 + 1) * 2)
    assert trained.metrics["test"]["accuracy"] > 0.8

    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    for name, arguments in re.findall(r"ensembles (reproduce|tables) (--config-dir mine [^#\n]*)", page):
        assert importlib.import_module(f"ensembles.commands.{name}").command(arguments.split()) == 0
    nll = {name: [] for name in ("negative", "single")}
    for _, record in list_records(tmp_path / "runs"):
        nll.get(record["config"]["method"]["name"], []).append(record["metrics"]["test"]["nll"])
    claims = pd.read_csv("my-results/claims.csv").set_index("comparison")
    line = claims.loc["NLL: Negative correlation − Single model"]
    assert (len(claims), line["n"]) == (4, 3) and claims["published"].isna().all()
    assert line["ours"] == pytest.approx(np.mean(nll["negative"]) - np.mean(nll["single"]), abs=1e-5)
    latex = Path("my-results/paper/moons.tex").read_text(encoding="utf-8")
    assert f"{np.mean(nll['single']):.4f}" in latex and line["verdict"] in latex and "Published" not in latex


@pytest.mark.slow
def test_the_predicting_page(tmp_path, monkeypatch):
    pytest.importorskip("onnxscript")
    path = save(tmp_path / "new.csv", customers().replace("None", "Bern"))
    trained = ensembles.train(
        dataset={"name": "csv", "path": path, "target": "Churn"}, budget="smoke", runs_dir=tmp_path
    )
    trained.export(tmp_path / "model.onnx")
    probs = run_examples("predicting.md", tmp_path, monkeypatch)["probs"]
    np.testing.assert_allclose(probs, trained.predict(pd.read_csv(path)).probs, atol=1e-5)
