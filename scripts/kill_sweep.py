"""Kill a sweep with SIGKILL at random moments, and check that it ends as an undisturbed one does."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from ensembles.store.runs import list_records

SWEEP = ["-m", "dataset=checkerboard", "method=deep_ensemble,sane,snapshot,swa,meal", "seed=0,1", "train.epochs=15"]
RUNS = 10
SETTINGS = ["device=cpu", "threads=1", "checkpoint_seconds=0.05"]


def start(runs_dir: Path) -> subprocess.Popen[bytes]:
    """Start the sweep, and return when it has begun to write checkpoints: a kill during imports would prove nothing."""
    started = time.time()
    command = [sys.executable, "-m", "ensembles", "train", *SWEEP, *SETTINGS, f"runs_dir={runs_dir}"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(FileNotFoundError):  # The sweep may delete a checkpoint at any moment.
            checkpoints = runs_dir.glob("*/partial/checkpoints/*.pt")
            if any(file.stat().st_mtime > started for file in checkpoints):
                break
        time.sleep(0.02)
    return process


def contents(runs_dir: Path) -> dict[str, object]:
    """Every run's metrics, and every file in a run's folder, with its bytes where they must repeat."""
    found: dict[str, object] = {folder.path.name: record["metrics"] for folder, record in list_records(runs_dir)}
    for file in runs_dir.glob("[!.]*/**/*"):  # Hidden folders are no runs.
        name = str(file.relative_to(runs_dir))
        must_repeat = file.suffix in (".safetensors", ".jsonl")
        found[name] = file.read_bytes() if must_repeat else None
    return found


def finished_runs(runs_dir: Path) -> int:
    return len(list(list_records(runs_dir)))


def differences(expected: dict[str, object], found: dict[str, object]) -> list[str]:
    on_one_side = expected.keys() ^ found.keys()
    changed = {name for name in expected.keys() & found.keys() if expected[name] != found[name]}
    return sorted(on_one_side | changed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    moments = random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as scratch:
        calm = Path(scratch, "calm")
        killed = Path(scratch, "killed")
        process = start(calm)
        began = time.monotonic()
        if process.wait() != 0:
            sys.exit("The undisturbed sweep failed.")
        seconds = time.monotonic() - began

        for kill in range(1, arguments.kills + 1):
            process = start(killed)
            # Each kill comes early enough to leave work for those after it.
            runs_left = RUNS - finished_runs(killed) - 1  # Leaving out the run under way.
            seconds_left = seconds * runs_left / RUNS
            kills_left = arguments.kills - kill + 1
            time.sleep(moments.uniform(0, seconds_left / (kills_left + 1)))
            if process.poll() is not None:
                sys.exit(f"The sweep ended with code {process.returncode} before kill {kill}.")
            process.kill()
            process.wait()
            print(f"Kill {kill}: {finished_runs(killed)} runs finished", flush=True)
        if start(killed).wait() != 0:
            sys.exit("The sweep failed after its last restart.")

        differing = differences(contents(calm), contents(killed))
        if differing:
            sys.exit(f"These differ from the undisturbed sweep's: {', '.join(differing)}")
        print(f"After {arguments.kills} kills, all {finished_runs(killed)} runs equal the undisturbed sweep's.")


if __name__ == "__main__":
    main()
