"""Each method's stored loss curves, which show that a change of the code has changed no result.

After a deliberate change, raise the class's `revision` and run: python -m tests.loss_curves
"""

import json
import tempfile
from pathlib import Path

import torch

from tests.support import TINY, methods_for, run

FILE = Path(__file__).with_suffix(".json")
CASES = [(method, kind) for kind in TINY for method in methods_for(kind)]


def short_run(method, kind, runs_dir):
    return run(TINY[kind], f"method={method} K=2 budget=smoke runs_dir={runs_dir}")


def curve(job):
    """A finished run's training and validation loss after every epoch of every stage, and then its test loss."""
    rows = map(json.loads, (job.folder.path / "history.jsonl").read_text().splitlines())
    losses = [loss for row in rows for loss in (row["train_loss"], row["valid"].get("nll")) if loss is not None]
    return [float(f"{loss:.6g}") for loss in (*losses, job.folder.record()["metrics"]["test"]["nll"])]


def stored(method, kind):
    return json.loads(FILE.read_text())[f"{method} {kind}"]


if __name__ == "__main__":
    torch.set_num_threads(1)
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for number, (method, kind) in enumerate(CASES):
            job = short_run(method, kind, f"{folder}/{number}")
            job.result()
            lines.append(f'"{method} {kind}": {curve(job)}')
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
