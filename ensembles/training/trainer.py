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
from ensembles.training.stage import Stage
from ensembles.training.state import STEPS_BETWEEN_CHECKS, Row, State, Tally


@dataclass
class Trainer:
    """Trains the stages of one run. Asked again for a stage that has checkpoints, it goes on from the latest."""

    device: torch.device
    checkpoints: Path | None = None
    checkpoint_seconds: float = math.inf
    on_validation: Callable[[Row, bool], None] = lambda row, restored: None
    expected_stages: int = 1
    """For the time left, which takes all stages to be as long as the current one."""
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
        name = f"{stage.name}.plain" if self.acceleration.plain else stage.name  # Their optimisers differ in shape.
        files = Checkpoints(self.checkpoints, name) if self.checkpoints else None
        state = State(stage, self.device, self.acceleration, files)
        for row in state.tally.history:
            self.on_validation(row, True)
        if not state.tally.finished:
            with state.accelerated(self.expected_stages):
                self._train(stage, state)
        stage.objective.eval().zero_grad()
        self.tallies.append(state.tally)

    def adopt(self, tally: Tally, trained: nn.Module) -> None:
        """Count a stage that another run has trained as if it had been trained here."""
        self.acceleration.lay_out(trained.to(self.device).eval())
        for row in tally.history:
            self.on_validation(row, False)
        self.tallies.append(tally)

    def _train(self, stage: Stage, state: State) -> None:
        tally, signals = state.tally, HeldSignals()
        if tally.steps:
            say(f"Resuming {stage.name} at step {tally.steps:,} of {stage.steps:,}.")
        before = sum(len(earlier.parts) for earlier in self.tallies) // len(state.parts)
        total = max(self.expected_stages // len(state.parts), before + 1) * stage.steps
        with signals.holding(), progress(stage.name, total, before * stage.steps + tally.steps) as bar:
            stage.objective.train()
            finished = False
            while not finished:
                self.check_time(state if tally.steps else None)
                state.step()
                if tally.steps % stage.steps_per_epoch == 0:
                    with state.average.applied():
                        bar.note = self._end_epoch(stage, state)
                    if finished := tally.finished:
                        state.keep_selected()
                elif len(state.losses) >= STEPS_BETWEEN_CHECKS:
                    state.read_losses()
                bar.advance()
                asked = len(signals.pending)
                if asked or finished or time.monotonic() - state.saved_at >= self.checkpoint_seconds:
                    state.save()
                    signals.release(asked)

    def _end_epoch(self, stage: Stage, state: State) -> str:
        tally, recipe = state.tally, stage.recipe
        state.read_losses()
        epoch, lr = tally.steps // stage.steps_per_epoch, state.optimizers[0].param_groups[0]["lr"]
        scores = stage.validate()
        stage.objective.train()
        for part, module, best, metrics in zip(tally.parts, state.parts.values(), state.bests, scores, strict=True):
            if part["loss"] is None:
                continue
            row = {"stage": part["name"], "epoch": epoch, "step": tally.steps, "lr": lr}
            row |= {"train_loss": part["loss"] / stage.steps_per_epoch, "valid": metrics}
            tally.history.append(row)
            self.on_validation(row, False)
            best.consider(metrics, epoch, module, recipe)
            stops = epoch == recipe.epochs or best.out_of_patience(epoch, recipe)
            part |= {"steps": tally.steps, "best_step": best.epoch * stage.steps_per_epoch}
            part["loss"] = None if stops else 0.0
        metrics = tally.history[-1]["valid"]
        shown = recipe.select if recipe.select in metrics else next(iter(metrics), None)
        return f"epoch {epoch}/{recipe.epochs}" + (f", valid {shown} {written(metrics[shown], shown)}" if shown else "")
