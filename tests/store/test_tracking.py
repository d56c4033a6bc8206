import json
import struct
from unittest.mock import Mock

import pytest
from wandb.proto.wandb_internal_pb2 import Record

from ensembles.store.runs import list_records
from ensembles.store.tracking import Tracker
from tests.support import TINY, train_py

SWEEP = f"-m {TINY['table']} method=deep_ensemble K=2 train.epochs=2"
FAIL_ON_SEED_1 = """
import os
from ensembles.methods.deep_ensemble import DeepEnsemble
from ensembles.methods.single import train_alone

class Flaky(DeepEnsemble):
    def fit(self, ensemble, training):
        if training.setup.seed == 1 and os.environ["FAIL"]:
            train_alone(ensemble.members[0], 0, training)
            raise RuntimeError("flaky")
        super().fit(ensemble, training)
"""


def records(log):
    """A .wandb file is a LevelDB log: blocks of 32 KiB, filled with pieces of records that have 7-byte headers."""
    at, data = 7, b""
    while at + 7 <= len(log):
        if (room := -at % 32768) and room < 7:
            at += room
            continue
        _, length, kind = struct.unpack_from("<IHB", log, at)
        data, at = data + log[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):  # a whole record, or the last piece of one
            yield Record.FromString(data)
            data = b""


def wandb_runs(runs_dir):
    """What wandb's own files say, in the order in which the runs started."""
    runs = []
    for path in runs_dir.glob("wandb/*run-*/*.wandb"):
        run = {"history": [], "summary": {}}
        for record in records(path.read_bytes()):
            kind = record.WhichOneof("record_type")
            if kind == "run":
                run |= {"id": record.run.run_id, "group": record.run.run_group, "type": record.run.job_type}
                run |= {"config": values(record.run.config.update), "start": record.run.start_time.ToNanoseconds()}
            elif kind == "history":
                run["history"].append(values(record.history.item))
            elif kind == "summary":
                run["summary"] |= values(record.summary.update)
            elif kind == "exit":
                run["exit_code"] = record.exit.exit_code
        runs.append(run)
    return sorted(runs, key=lambda run: run["start"])


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def home(tmp_path):
    folders = ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "HOME")
    return dict.fromkeys(folders, str(tmp_path)) | {"WANDB_API_KEY": "", "PYTHONPATH": str(tmp_path)}


@pytest.mark.slow
def test_one_run_per_job_with_failures_marked_and_resumed(tmp_path):
    (tmp_path / "flaky.py").write_text(FAIL_ON_SEED_1)
    arguments = (SWEEP, "method._target_=flaky.Flaky seed=0,1,2 plain=true wandb.mode=offline")
    assert train_py(*arguments, cwd=tmp_path, FAIL="yes", **home(tmp_path)).returncode == 1
    *jobs, table = wandb_runs(tmp_path / "runs")
    assert [(job["config"]["seed"], job["exit_code"]) for job in jobs] == [(0, 0), (1, 1), (2, 0)]
    assert len({job["id"] for job in jobs}) == 3 and len({job["group"] for job in jobs}) == 1
    _, record = next(list_records(tmp_path / "runs"))
    assert jobs[0]["summary"]["test/accuracy"] == record["metrics"]["test"]["accuracy"]
    assert [row["_step"] for row in jobs[0]["history"]] == [0, 1, 2, 3]
    assert [row.get("member1/step") for row in jobs[0]["history"]] == [None, None, 4, 8]
    assert table["type"] == "summary" and table["history"][0]["summary.nrows"] == 1

    assert train_py(*arguments, cwd=tmp_path, FAIL="", **home(tmp_path)).returncode == 0
    resumed, _ = wandb_runs(tmp_path / "runs")[4:]
    assert (resumed["id"], resumed["exit_code"]) == (jobs[1]["id"], 0)
    steps = [(row.get("member0/step"), row.get("member1/step")) for row in resumed["history"]]
    assert steps == [(4, None), (8, None), (None, 4), (None, 8)]


@pytest.mark.parametrize(("resumed", "steps"), [(False, [1, 2]), (True, [2])])
def test_restored_rows_are_logged_again_unless_wandb_has_them(resumed, steps):
    tracker = Tracker(Mock(), run := Mock(resumed=resumed))
    for step in (1, 2):
        tracker.log({"stage": "a", "epoch": step, "step": step, "lr": 1, "train_loss": 1, "valid": {}}, step == 1)
    assert [call.args[0]["a/step"] for call in run.log.call_args_list] == steps


@pytest.mark.slow
def test_a_missing_key_costs_no_run(tmp_path):
    process = train_py(SWEEP, "wandb.mode=online", cwd=tmp_path, **home(tmp_path))
    assert process.returncode == 0 and "Logging offline instead" in process.stderr
    assert wandb_runs(tmp_path / "runs")[0]["summary"]["test/accuracy"] > 0
