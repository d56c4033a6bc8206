"""One sweep under every launcher. All servers listen on loopback only."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from ensembles.store.runs import list_records
from tests.support import ROOT, command_line, train_py

pytestmark = pytest.mark.slow

SWEEP = "-m dataset=checkerboard method=sane,deep_ensemble seed=0,1,2,3 train.epochs=5 threads=1 device=cpu"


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
    assert len(found) == 8
    return found


@pytest.mark.parametrize("launcher", ["joblib hydra.launcher.n_jobs=2", "submitit_local"])
def test_same_metrics(launcher, expected, tmp_path):
    assert sweep(tmp_path, f"hydra/launcher={launcher}") == expected


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def ray_cluster():
    """Two nodes with one CPU each. Yields the environment of a client."""
    pytest.importorskip("hydra_plugins.hydra_ray_launcher", reason='needs pip install ".[ray]"')
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))  # short, for sockets
        # Without this file, Ray asks cloud metadata services where it runs, even with usage reporting off.
        (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        port = free_port()
        environment = {
            "HOME": str(home),
            "RAY_TMPDIR": str(home),
            "RAY_ADDRESS": f"127.0.0.1:{port}",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: keep to loopback
        }

        def start(log, *arguments):
            command = [Path(sys.executable).with_name("ray"), "start", "--block", "--disable-usage-stats", *arguments]
            command += [
                "--node-ip-address=127.0.0.1",
                "--num-cpus=1",
                "--num-gpus=0",
                "--object-store-memory=100000000",
            ]
            command += ["--dashboard-agent-listen-port=0"]
            node = subprocess.Popen(
                command,
                cwd=home,
                env=os.environ | environment | {"PYTHONUNBUFFERED": "1"},
                stdout=stack.enter_context(log.open("w")),
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            stack.callback(stop, node)
            wait_for(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None)
            assert node.poll() is None, log.read_text()

        start(home / "head.log", "--head", f"--port={port}", "--include-dashboard=false")
        start(home / "worker.log", f"--address=127.0.0.1:{port}")
        yield environment


def stop(node):
    node.terminate()
    with suppress(subprocess.TimeoutExpired):
        node.wait(20)
    with suppress(ProcessLookupError):
        os.killpg(node.pid, signal.SIGKILL)


def test_same_metrics_on_two_ray_nodes(expected, ray_cluster, tmp_path):
    resources = "hydra.launcher.ray.remote.num_cpus=1 hydra.launcher.ray.remote.num_gpus=0"
    assert sweep(tmp_path, "hydra/launcher=ray", resources, **ray_cluster) == expected
    logs = [log.read_text() for log in Path(ray_cluster["HOME"]).glob("ray/session_2*/logs/worker-*.err")]
    assert sum("Training" in log for log in logs) >= 2  # a node has one CPU, and so one worker


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_failures_show_in_the_launching_process(launcher, tmp_path):
    arguments = f"-m dataset=checkerboard train.epochs=1 K=0,2 hydra/launcher={launcher}"
    process = train_py(arguments, cwd=tmp_path)
    assert process.returncode == 1 and "1 of 2 jobs failed" in process.stderr and "Error in" in process.stderr
    assert len(metrics(tmp_path)) == 1


def test_submitit_requeues_on_its_signal_and_the_job_resumes(tmp_path):
    job = "-m dataset=checkerboard train.epochs=100 threads=1"
    (calm := tmp_path / "calm").mkdir()
    assert train_py(job, cwd=calm).returncode == 0
    with subprocess.Popen(command_line(job, "hydra/launcher=submitit_local"), cwd=tmp_path) as launcher:
        wait_for(lambda: any(file.stat().st_size for file in tmp_path.glob("runs/*/partial/result/history.jsonl")))
        (log,) = tmp_path.glob("runs/.sweeps/*/.submitit/*/*_log.err")
        os.kill(int(log.parent.name), signal.SIGUSR2)  # The local executor's job id is the pid of its controller.
    assert launcher.returncode == 0
    assert "Resuming joint at step" in log.read_text()
    assert metrics(tmp_path) == metrics(calm)


def test_a_sweep_that_is_killed_20_times_ends_as_an_undisturbed_one(tmp_path):
    process = subprocess.run(
        [sys.executable, ROOT / "scripts" / "kill_sweep.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert "After 20 kills, all 10 runs" in process.stdout
