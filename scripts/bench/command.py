"""The command behind `make bench`, which times the chosen cases and prints them against their targets."""

import argparse
import os
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

from bench.cases import CASES
from bench.harness import Sample, Timing
from ensembles.core.console import say, warn
from ensembles.core.errors import MissingData, UserError
from ensembles.report.grid import Grid
from ensembles.store import environment
from ensembles.store.atomic import write_json
from ensembles.training.devices import resolve_device


def command(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("benchmark.py", description="Time training against its peers, side by side.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: all of {', '.join(CASES)}")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows to this file, as they come")
    parser.add_argument("--device", default="auto", help="as for train.py")
    options = parser.parse_args(arguments)
    unknown = [name for name in options.cases if name not in CASES]
    if unknown:
        raise UserError(f"There is no case {unknown[0]}. Choose from: {', '.join(CASES)}.")
    device = resolve_device(options.device)
    machine = environment.describe(device, environment.source_digest())
    rows: list[Timing] = []
    # With an empty cache of its own, the compiler takes as long as it does for a new user.
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=cache):
        for name in options.cases or CASES:
            say(f"Timing {name}")
            try:
                rows += CASES[name](options.device)
            except MissingData as error:
                warn(f"Skipping {name}: {error}")
            if options.json:
                listed = [asdict(row) | {"ratio": row.ratio, "met": row.met} for row in rows]
                write_json(options.json, {"environment": machine, "rows": listed})
    print(f"\n{machine['hardware']}, {machine['threads']} threads, torch {machine['versions']['torch']}\n")
    print(table(rows).markdown())
    return 0


def table(rows: Sequence[Timing]) -> Grid:
    lines = []
    for row in rows:
        first, second = row.samples
        line = [
            row.work,
            f"{row.first}: {_shown(first)}",
            f"{row.second}: {_shown(second)}",
            f"{row.ratio:.2f}",
            f"{row.bound} {row.target:g}",
            "yes" if row.met else "no",
        ]
        lines.append(line)
    return Grid(["Work", "A", "B", "Time A / B", "Target", "Met"], lines, labels=3)


def _shown(sample: Sample) -> str:
    if sample.seconds >= 0.1:
        parts = [f"{sample.seconds:.2f} s"]
    else:
        parts = [f"{1000 * sample.seconds:.1f} ms"]
    if sample.accuracy is not None:
        parts.append(f"accuracy {sample.accuracy:.3f}")
    if sample.megabytes is not None:
        parts.append(f"{sample.megabytes:.0f} MB")
    if sample.compiling is not None:
        parts.append(f"after {sample.compiling:.0f} s of compiling")
    return ", ".join(parts)
