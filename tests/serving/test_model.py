import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from ensembles.core.errors import UserError
from ensembles.serving.model import load_model
from tests.support import TINY

PREDICT = """
import json, sys, pandas
from ensembles.serving.model import load_model
print(json.dumps(load_model("copy").predict(pandas.DataFrame(json.load(sys.stdin)))["probs"].tolist()))
"""


@pytest.mark.slow
def test_a_new_process_given_only_the_folder_gives_the_stored_probabilities(train, tmp_path):
    job = train("dataset=blastchar dataset.stand_in=true train.epochs=2")
    expected = job.folder.predictions()["probs"]
    shutil.move(job.folder.path, tmp_path / "copy")
    table = job.corpus.raw.take(job.config.dataset.split(job.corpus, 0)["test"]).values.iloc[:, ::-1]
    given = json.dumps(table.to_dict("list"))
    process = subprocess.run([sys.executable, "-c", PREDICT], input=given, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    np.testing.assert_allclose(json.loads(process.stdout), expected, atol=1e-6)


def test_other_pretrained_weights_are_refused(train):
    job = train("dataset=cifar10 dataset.stand_in=true backbone=resnet20 backbone.blocks=1 budget=smoke K=2")
    model, images = load_model(job.folder.path), job.corpus.raw.values[:3]
    assert model.predict(images)["weights"].shape == (3, 2)
    model.checksums["random"] = "other"
    with pytest.raises(UserError, match="not those that trained this run"):
        model.predict(images)


def test_unfinished_and_damaged_folders(train, tmp_path):
    with pytest.raises(UserError, match="not a finished run"):
        load_model(tmp_path)
    path = train(TINY["table"], "train.epochs=1").folder.path
    (path / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(UserError, match=r"Cannot read .*model\.safetensors"):
        load_model(path)
