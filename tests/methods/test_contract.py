"""What every shipped method must do on every kind of data that it supports. A new method is covered at once."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from ensembles.core.errors import UserError
from ensembles.serving.model import load_model
from tests.loss_curves import CASES, curve, short_run, stored

MODEL_FILES_ASIDE = {"record.json", "predictions.npz"}


@pytest.mark.parametrize(("method", "kind"), CASES)
def test_contract(method, kind, tmp_path):
    job = short_run(method, kind, tmp_path)
    record = job.result()
    # Processors differ in their rounding. One of hyper_deep's losses on images moves by 0.27% between two of them.
    rounding = 5e-3 if (method, kind) == ("hyper_deep", "image") else 2e-3
    assert curve(job) == pytest.approx(stored(method, kind), rel=rounding)
    check_folder(job, record)
    check_predictions(job.folder.predictions(), record, per_token=kind == "tags", weighted_mean=method != "moe")
    check_reloading(job, tmp_path / "copy")
    check_other_test_labels_give_the_same_bits(job)


def check_folder(job, record):
    path = job.folder.path
    assert json.loads((path / "record.json").read_text()) == json.loads(json.dumps(record))
    assert not {"=", ","} & set(path.name)
    assert not [file for file in path.iterdir() if file.is_dir() or file.suffix in (".pt", ".pkl")]
    assert record["format"] == 2
    assert record["data"]["sizes"] == dict.fromkeys(("train", "valid", "test"), job.config.dataset.limit)
    history = [json.loads(line) for line in (path / "history.jsonl").read_text().splitlines()]
    assert history and all(row["valid"] for row in history)
    if job.config.method.neural:
        assert min(record["params"]["trainable"], record["cost"]["steps"], record["cost"]["flops"]) > 0


def check_predictions(arrays, record, per_token, weighted_mean):
    for part, prefix in (("test", ""), ("valid", "valid_")):
        labels, probs, members, weights = (
            arrays[prefix + key] for key in ("labels", "probs", "member_probs", "weights")
        )
        assert len(labels) == (arrays[prefix + "lengths"].sum() if per_token else record["data"]["sizes"][part])
        assert members.shape == (len(labels), weights.shape[1], probs.shape[1])
        for shares in (probs, members, weights):
            np.testing.assert_allclose(shares.sum(-1), 1, atol=1e-4)
        if weighted_mean:
            np.testing.assert_allclose(probs, np.einsum("nk,nkc->nc", weights, members), atol=1e-5)
        metrics = record["metrics"][part]
        true = np.maximum(probs[np.arange(len(labels)), labels], 1e-12)
        assert metrics["nll"] == pytest.approx(-np.log(true).mean(), abs=1e-4)
        assert {"accuracy", "f1", "brier", "ece"} <= set(metrics)
        assert ("disagreement" in metrics) == (members.shape[1] > 1)


def check_reloading(job, copy):
    model = load_model(shutil.copytree(job.folder.path, copy))
    data = job.config.dataset.prepare(job.corpus, job.config.seed, job.resources.device)
    examples = data.raw.take(data.splits["test"].rows).values
    if "oracle" in job.config.method.marks:
        with pytest.raises(UserError, match="oracle"):
            model.predict(examples)
    else:
        np.testing.assert_allclose(model.predict(examples)["probs"], job.folder.predictions()["probs"], atol=1e-5)


def check_other_test_labels_give_the_same_bits(job):
    labels, rows = job.corpus.labels.copy(), job.config.dataset.split(job.corpus, job.config.seed)["test"]
    labels[rows] = np.where(labels[rows] >= 0, (labels[rows] + 1) % len(job.corpus.classes), labels[rows])
    other = replace(job, corpus=replace(job.corpus, labels=labels))
    other.result()
    assert other.folder != job.folder
    for file in job.folder.path.iterdir():
        if file.name not in MODEL_FILES_ASIDE:
            assert file.read_bytes() == (other.folder.path / file.name).read_bytes(), file.name
    np.testing.assert_array_equal(job.folder.predictions()["valid_probs"], other.folder.predictions()["valid_probs"])
