"""One sweep under every launcher. All servers listen on loopback only."""

import functools
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from ensembles.store.runs import list_records
from tests.support import ROOT, command_line, train_py

pytestmark = pytest.mark.slow

SWEEP = "-m dataset=checkerboard method=sane,deep_ensemble seed=0,1 train.epochs=2 threads=1 device=cpu"

HISTORIES = "runs/*/partial/result/history.jsonl"


def metrics(folder):
    return {run.path.name: record["metrics"] for run, record in list_records(folder / "runs")}


def sweep(folder, *overrides, **environment):
    process = train_py(SWEEP, *overrides, cwd=folder, **environment)
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("±") > 2
    return metrics(folder)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    found = sweep(tmp_path_factory.mktemp("default"))
    assert len(found) == 4
    return found


@pytest.mark.parametrize("launcher", ["joblib hydra.launcher.n_jobs=2", "submitit_local"])
def test_same_metrics(launcher, expected, tmp_path):
    assert sweep(tmp_path, f"launcher={launcher}") == expected


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)


RAY_CLUSTER = """
from ray.cluster_utils import Cluster

cluster = Cluster()
for _ in range(2):
    cluster.add_node(num_cpus=1, num_gpus=0, include_dashboard=False, dashboard_agent_listen_port=0)
print(cluster.address, flush=True)
input()
cluster.shutdown()
"""


@pytest.fixture
def ray_cluster():
    """Two nodes with one CPU each. Yields the environment of a client."""
    pytest.importorskip("hydra_plugins.hydra_ray_launcher", reason='needs pip install ".[ray]"')
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:  # A short path, for Ray's sockets.
        # Without this file, Ray asks cloud metadata services where it runs, even with usage reporting off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        environment = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",  # Ray reports even that reporting is off.
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this keeps Ray to loopback.
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [sys.executable, "-c", RAY_CLUSTER], cwd=home, env=os.environ | environment, **pipes
        ) as nodes:
            address = nodes.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield environment | {"RAY_ADDRESS": address}
            nodes.communicate("\n")


def test_same_metrics_on_two_ray_nodes(expected, ray_cluster, tmp_path):
    resources = "hydra.launcher.ray.remote.num_cpus=1 hydra.launcher.ray.remote.num_gpus=0"
    assert sweep(tmp_path, "launcher=ray", resources, **ray_cluster) == expected
    logs = [log.read_text() for log in Path(ray_cluster["HOME"]).glob("ray/session_2*/logs/worker-*.err")]
    assert sum("Training" in log for log in logs) >= 2  # a node has one CPU, and so one worker


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_failures_show_in_the_launching_process(launcher, tmp_path):
    arguments = f"-m dataset=checkerboard train.epochs=1 K=0,2 launcher={launcher}"
    process = train_py(arguments, cwd=tmp_path)
    assert process.returncode == 1 and "1 of 2 jobs failed" in process.stderr and "Error in" in process.stderr
    assert len(metrics(tmp_path)) == 1


DIES_ON_SEED_0 = """
import os, signal
from ensembles.methods.single import Single

class Dies(Single):
    def fit(self, ensemble, training):
        if training.setup.seed == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        super().fit(ensemble, training)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="jobs get their own process on Linux only")
def test_a_killed_joblib_job_leaves_the_others_to_finish(tmp_path):
    (tmp_path / "dies.py").write_text(DIES_ON_SEED_0)
    arguments = "dataset=checkerboard method=single method._target_=dies.Dies seed=0,1,2 launcher=joblib"
    process = train_py(arguments, "hydra.launcher.n_jobs=2", cwd=tmp_path, PYTHONPATH=str(tmp_path))
    assert process.returncode == 1 and "1 of 3 jobs failed" in process.stderr and "code -9" in process.stderr
    assert len(metrics(tmp_path)) == 2


def test_a_pool_of_one_inherits_nothing_from_the_process_that_planned(command, tmp_path, monkeypatch):
    """A patch stands for the CUDA context, which a forked job would inherit and could not use."""
    monkeypatch.setattr("ensembles.methods.logistic.Logistic.fit", None)
    arguments = "dataset=checkerboard method=logistic seed=0,1 launcher=joblib hydra.launcher.n_jobs=1"
    assert command("compare", arguments)[0] == 0 and len(metrics(tmp_path)) == 2


@pytest.mark.parametrize("pool", [1, 2])
def test_ctrl_c_under_joblib_leaves_checkpoints(pool, tmp_path):
    arguments = "dataset=checkerboard train.epochs=10000 compile=false seed=0,1 launcher=joblib"
    arguments += f" hydra.launcher.n_jobs={pool}"
    reset = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background shell ignores SIGINT.
    with subprocess.Popen(command_line(arguments), cwd=tmp_path, start_new_session=True, preexec_fn=reset) as launcher:
        try:
            wait_for(lambda: sum(file.stat().st_size > 0 for file in tmp_path.glob(HISTORIES)) == pool)
        finally:
            os.killpg(launcher.pid, signal.SIGINT)
    assert launcher.returncode == 130
    assert len(list(tmp_path.glob("runs/*/partial/checkpoints/joint.latest.pt"))) == pool


def test_submitit_requeues_on_its_signal_and_the_job_resumes(tmp_path):
    job = "-m dataset=checkerboard train.epochs=100 threads=1"
    (calm := tmp_path / "calm").mkdir()
    assert train_py(job, cwd=calm).returncode == 0
    with subprocess.Popen(command_line(job, "launcher=submitit_local"), cwd=tmp_path) as launcher:
        wait_for(lambda: any(file.stat().st_size for file in tmp_path.glob(HISTORIES)))
        (log,) = tmp_path.glob("runs/.sweeps/*/.submitit/*/*_log.err")
        controller = psutil.Process(int(log.parent.name))  # The local executor's job id is this pid.
        controller.children()[0].send_signal(signal.SIGUSR2)
    assert launcher.returncode == 0
    assert "Resuming joint at step" in log.read_text()
    assert metrics(tmp_path) == metrics(calm)


def test_a_sweep_that_is_killed_again_and_again_ends_as_an_undisturbed_one(tmp_path):
    process = subprocess.run(
        [sys.executable, ROOT / "scripts" / "kill_sweep.py", "--kills=3"], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert "After 3 kills, all 10 runs" in process.stdout
