import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

import ensembles
from tests.own_support import customers, save
from tests.support import ROOT, run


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
