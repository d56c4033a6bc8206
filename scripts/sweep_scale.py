"""Time a sweep whose 200 runs are all finished, and the listing of a store of 10,000 records."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ensembles.store.runs import list_records

RUNS = 200
RECORDS = 10_000
SWEEP = ["-m", "dataset=checkerboard", "method=single,sane", f"seed=range({RUNS // 2})", "budget=smoke"]


def sweep(runs_dir: Path) -> str:
    command = [sys.executable, "-m", "ensembles", "train", *SWEEP, f"runs_dir={runs_dir}"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        runs_dir = Path(scratch, "runs")
        store = Path(scratch, "store")
        sweep(runs_dir)
        started = time.monotonic()
        skipped = sweep(runs_dir).count("already finished")
        print(f"A sweep of {skipped} finished runs: {time.monotonic() - started:.1f} s", flush=True)

        record = next(runs_dir.glob("*/record.json"))
        for number in range(RECORDS):
            (store / str(number)).mkdir(parents=True)
            shutil.copy(record, store / str(number))
        started = time.monotonic()
        listed = len(list(list_records(store)))
        print(f"Listing {listed:,} records: {time.monotonic() - started:.1f} s")


if __name__ == "__main__":
    main()
