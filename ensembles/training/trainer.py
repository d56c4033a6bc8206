"""The training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import nn

from ensembles.core.console import progress, say
from ensembles.core.errors import OutOfTime
from ensembles.core.metric_table import written
from ensembles.training.acceleration import Acceleration
from ensembles.training.checkpoints import Checkpoints, HeldSignals
from ensembles.training.recipe import Recipe
from ensembles.training.stage import Stage
from ensembles.training.state import STEPS_BETWEEN_CHECKS, Row, State, Tally

# The second argument of `on_validation`: whether a row comes from a checkpoint.
RESTORED = True
NEW = False


@dataclass
class Trainer:
    """Trains the stages of one run. Asked again for a stage that has checkpoints, it goes on from the latest."""

    device: torch.device
    checkpoints: Path | None = None
    checkpoint_seconds: float = math.inf
    on_validation: Callable[[Row, bool], None] = lambda row, restored: None
    """Gets each row of the history, and whether that comes from a checkpoint."""
    expected_stages: int = 1
    """How many stages the run has. The estimate of the time left takes all to be as long as the current one."""
    acceleration: Acceleration = field(default_factory=Acceleration)
    tallies: list[Tally] = field(default_factory=list)
    deadline: float = math.inf

    def check_time(self, state: State | None = None) -> None:
        """Give up once the clock has passed the deadline, with a checkpoint of the stage that is under way."""
        if time.time() > self.deadline:
            if state:
                state.save()
            raise OutOfTime("The time limit is reached. With more time, the same command goes on from here.")

    def fit(self, stage: Stage) -> None:
        """Leave the objective with the weights that the recipe selects."""
        if any(tally.name == stage.name for tally in self.tallies):
            raise ValueError(f"two stages are named {stage.name!r}")
        state = State(stage, self.device, self.acceleration, self._checkpoints_of(stage))
        for row in state.tally.history:
            self.on_validation(row, RESTORED)
        if not state.tally.finished:
            with state.accelerated(self.expected_stages):
                self._train(stage, state)
        stage.objective.eval().zero_grad()
        self.tallies.append(state.tally)

    def adopt(self, tally: Tally, trained: nn.Module) -> None:
        """Count a stage that another run has trained as if it had been trained here."""
        trained.to(self.device).eval()
        self.acceleration.lay_out(trained)
        for row in tally.history:
            self.on_validation(row, NEW)
        self.tallies.append(tally)

    def _checkpoints_of(self, stage: Stage) -> Checkpoints | None:
        if not self.checkpoints:
            return None
        if self.acceleration.plain:  # Its optimisers differ in shape, so it cannot go on from the fast path's files.
            return Checkpoints(self.checkpoints, f"{stage.name}.plain")
        return Checkpoints(self.checkpoints, stage.name)

    def _train(self, stage: Stage, state: State) -> None:
        tally = state.tally
        if tally.steps:
            say(f"Resuming {stage.name} at step {tally.steps:,} of {stage.steps:,}.")
        total_steps, steps_done = self._steps_of_run(stage, state)
        signals = HeldSignals()
        with signals.holding(), progress(stage.name, total_steps, steps_done) as bar:
            stage.objective.train()
            while not tally.finished:
                if tally.steps:
                    self.check_time(state)
                else:  # There is nothing to save yet.
                    self.check_time()
                state.step()
                if tally.steps % stage.steps_per_epoch == 0:
                    with state.average.applied():
                        bar.note = self._end_epoch(stage, state)
                    if tally.finished:
                        state.keep_selected()
                elif len(state.losses) >= STEPS_BETWEEN_CHECKS:
                    state.read_losses()
                bar.advance()

                # A signal that arrives during the save waits for the next one.
                signal_count = len(signals.pending)
                checkpoint_is_due = time.monotonic() - state.saved_at >= self.checkpoint_seconds
                if signal_count or tally.finished or checkpoint_is_due:
                    state.save()
                    signals.release(signal_count)

    def _steps_of_run(self, stage: Stage, state: State) -> tuple[int, int]:
        """For the progress bar: the whole run's steps, and how many are done, if all stages are like this one."""
        # `expected_stages` counts every part, and one stage may train several at once.
        parts_per_stage = len(state.parts)
        parts_done = sum(len(tally.parts) for tally in self.tallies)
        stages_done = parts_done // parts_per_stage
        stages = max(self.expected_stages // parts_per_stage, stages_done + 1)
        steps_done = stages_done * stage.steps + state.tally.steps
        return stages * stage.steps, steps_done

    def _end_epoch(self, stage: Stage, state: State) -> str:
        """Validate each part, note its best epoch and decide whether it stops. Returns the progress bar's note."""
        tally = state.tally
        recipe = stage.recipe
        state.read_losses()
        epoch = tally.steps // stage.steps_per_epoch
        lr = state.optimizers[0].param_groups[0]["lr"]
        scores = stage.validate()
        stage.objective.train()

        for part, module, best, metrics in zip(tally.parts, state.parts.values(), state.bests, scores, strict=True):
            if part["loss"] is None:  # It has stopped already.
                continue
            row = {
                "stage": part["name"],
                "epoch": epoch,
                "step": tally.steps,
                "lr": lr,
                "train_loss": part["loss"] / stage.steps_per_epoch,
                "valid": metrics,
            }
            tally.history.append(row)
            self.on_validation(row, NEW)
            best.consider(metrics, epoch, module, recipe)
            part["steps"] = tally.steps
            part["best_step"] = best.epoch * stage.steps_per_epoch
            stops = epoch == recipe.epochs or best.out_of_patience(epoch, recipe)
            part["loss"] = None if stops else 0.0
        latest_metrics = tally.history[-1]["valid"]
        return _progress_note(epoch, latest_metrics, recipe)


def _progress_note(epoch: int, metrics: dict[str, float], recipe: Recipe) -> str:
    note = f"epoch {epoch}/{recipe.epochs}"
    if not metrics:
        return note
    shown: str = recipe.select
    if shown not in metrics:  # "last" is no metric, so the first one is shown.
        shown = next(iter(metrics))
    return f"{note}, valid {shown} {written(metrics[shown], shown)}"
