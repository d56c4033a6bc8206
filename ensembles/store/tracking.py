"""A run's curves and results: always to its history file, and to wandb if asked. wandb can never fail a run."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from ensembles.core.component import Options
from ensembles.core.console import warn
from ensembles.store.runs import RunFolder, RunRecord

CONNECT_SECONDS = 20
LONGEST_TAG = 64
"""wandb refuses a longer one."""


class WandbSettings(Options):
    mode: Literal["disabled", "offline", "online"]
    project: str
    entity: str | None


class Tracker:
    def __init__(self, folder: RunFolder, run: Any) -> None:
        self.folder = folder
        self.run = run
        """This is wandb's run. It is None if wandb is disabled, or could not start."""
        self._stages: set[str] = set()

    def log(self, row: dict[str, Any], restored: bool) -> None:
        """Add a row to the history file and to wandb.

        A `restored` row comes from a checkpoint. If wandb has resumed its run, it has that row already. Offline, wandb
        cannot resume, and a later start's upload replaces the earlier ones, so there every start logs all the rows.
        """
        self.folder.add_history(row)
        if self.run is None or (restored and self.run.resumed):
            return
        stage = row["stage"]
        values = {name: row[name] for name in ("epoch", "step", "lr", "train_loss")}
        values |= {f"valid_{name}": value for name, value in row["valid"].items()}
        with _harmless("log to"):
            # Each stage has its own x axis, so wandb's step never has to go backwards.
            if stage not in self._stages:
                self._stages.add(stage)
                self.run.define_metric(f"{stage}/*", step_metric=f"{stage}/step")
            self.run.log({f"{stage}/{name}": value for name, value in values.items()})

    def finish(self, record: RunRecord) -> None:
        if self.run is None:
            return
        summary: dict[str, Any] = {}
        for split, metrics in record["metrics"].items():
            for name, value in metrics.items():
                summary[f"{split}/{name}"] = value
        summary |= {"params": record["params"], "cost": record["cost"], "marks": record["marks"]}
        with _harmless("log to"):
            self.run.summary.update(summary)


@contextmanager
def tracking(
    config: dict[str, Any], marks: Sequence[str], folder: RunFolder, group: str, attempt: str
) -> Iterator[Tracker]:
    """Open one wandb run per job, grouped over seeds. A resumed job has the same `attempt`, and continues its run."""
    names = [config["method"]["name"], config["dataset"]["name"], *marks]
    tags = [name[:LONGEST_TAG] for name in names]
    details = {"id": attempt, "name": folder.path.name, "group": group, "tags": tags, "config": config}
    settings = WandbSettings(**config["wandb"])
    runs_dir = folder.path.parent
    with _wandb_run(settings, runs_dir, job_type="train", **details) as run:
        yield Tracker(folder, run)


def log_table(
    settings: WandbSettings, runs_dir: Path, name: str, header: Sequence[str], rows: Sequence[Sequence[str]]
) -> None:
    """Log a sweep's summary table as a wandb run of its own."""
    with _wandb_run(settings, runs_dir, job_type="summary", name=name) as run:
        if run is not None:
            import wandb

            with _harmless("log to"):
                table = wandb.Table(columns=list(header), data=[list(row) for row in rows])
                run.log({"summary": table})


@contextmanager
def _wandb_run(settings: WandbSettings, runs_dir: Path, **details: Any) -> Iterator[Any]:
    run = None
    if settings.mode != "disabled":
        run = _start(settings, runs_dir, details)
    exit_code = 1
    try:
        yield run
        exit_code = 0
    finally:
        if run is not None:
            with _harmless("finish"):
                run.finish(exit_code=exit_code)


def _start(settings: WandbSettings, runs_dir: Path, details: dict[str, Any]) -> Any:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    modes = [settings.mode]
    if settings.mode == "online":  # If that fails, the curves are kept for a later upload.
        modes.append("offline")
    for mode in modes:
        resume: Literal["allow"] | None = "allow" if mode == "online" else None
        with _harmless(f"start {mode}"):
            import wandb

            if mode != settings.mode:
                warn(f"Logging offline instead. To upload later: wandb sync {runs_dir / 'wandb'}/offline-*")
            quiet = wandb.Settings(
                console="off", quiet=True, init_timeout=CONNECT_SECONDS, login_timeout=CONNECT_SECONDS
            )
            return wandb.init(
                mode=mode,
                project=settings.project,
                entity=settings.entity,
                dir=runs_dir,
                settings=quiet,
                resume=resume,
                reinit="create_new",
                **details,
            )
    return None


@contextmanager
def _harmless(action: str) -> Iterator[None]:
    """Turn any error in the block into a warning."""
    try:
        yield
    except Exception as error:
        first_line = str(error).strip().split("\n")[0]
        warn(f"Could not {action} wandb: {first_line or type(error).__name__}")
