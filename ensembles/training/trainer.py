"""The training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from ensembles.console import progress, say
from ensembles.errors import Diverged
from ensembles.seeding import reseed
from ensembles.training.checkpoints import Checkpoints, HeldSignals
from ensembles.training.selection import Best
from ensembles.training.stage import Stage

STEPS_BETWEEN_CHECKS = 50
"""Reading a loss makes the host wait for the device, so losses are read this many at a time."""

Row = dict[str, Any]
"""One validation pass."""


@dataclass
class Tally:
    """How far a stage has come, and what it has cost."""

    name: str
    steps: int = 0
    best_step: int = 0
    seconds: float = 0.0
    finished: bool = False
    epoch_loss: float = 0.0
    volume: int = 0
    """Input elements seen, padding included."""
    flops_per_element: float = 0.0
    """Counted on the first step."""
    history: list[Row] = field(default_factory=list)

    @property
    def flops(self) -> int:
        return round(self.volume * self.flops_per_element)


@dataclass
class Trainer:
    """Trains the stages of one run. Asked again for a stage that has checkpoints, it goes on from the latest."""

    device: torch.device
    checkpoints: Path | None = None
    checkpoint_seconds: float = math.inf
    on_validation: Callable[[Row, bool], None] = lambda row, restored: None
    expected_stages: int = 1
    """For the time left, which takes all stages to be as long as the current one."""
    tallies: list[Tally] = field(default_factory=list)

    def fit(self, stage: Stage) -> None:
        """Leave the objective with the weights that the recipe selects."""
        if any(tally.name == stage.name for tally in self.tallies):
            raise ValueError(f"two stages are named {stage.name!r}")
        stage.objective.to(self.device)
        state = _State(stage, Checkpoints(self.checkpoints, stage.name) if self.checkpoints else None)
        for row in state.tally.history:
            self.on_validation(row, True)
        if not state.tally.finished:
            self._train(stage, state)
        stage.objective.eval().zero_grad()
        self.tallies.append(state.tally)

    def _train(self, stage: Stage, state: "_State") -> None:
        tally, signals = state.tally, HeldSignals()
        if tally.steps:
            say(f"Resuming {stage.name} at step {tally.steps:,} of {stage.steps:,}.")
        total = max(self.expected_stages, len(self.tallies) + 1) * stage.steps
        with signals.holding(), progress(stage.name, total, len(self.tallies) * stage.steps + tally.steps) as bar:
            stage.objective.train()
            while not tally.finished:
                reseed(self.device, *stage.key, "step", tally.steps)
                state.step()
                if tally.steps % stage.steps_per_epoch == 0:
                    bar.note = self._end_epoch(stage, state)
                bar.advance()
                asked = len(signals.pending)
                if asked or tally.finished or time.monotonic() - state.saved_at >= self.checkpoint_seconds:
                    state.save()
                    signals.release(asked)

    def _end_epoch(self, stage: Stage, state: "_State") -> str:
        tally, recipe = state.tally, stage.recipe
        state.read_losses()
        epoch = tally.steps // stage.steps_per_epoch
        metrics = stage.validate()
        stage.objective.train()
        row = {
            "stage": stage.name,
            "epoch": epoch,
            "step": tally.steps,
            "lr": state.optimizers[0].param_groups[0]["lr"],
        }
        row |= {"train_loss": tally.epoch_loss / stage.steps_per_epoch, "valid": metrics}
        tally.history.append(row)
        self.on_validation(row, False)
        state.best.consider(metrics, epoch, stage.objective, recipe)
        tally.epoch_loss, tally.best_step = 0.0, state.best.epoch * stage.steps_per_epoch
        tally.finished = epoch == recipe.epochs or state.best.out_of_patience(epoch, recipe)
        if tally.finished and state.best.weights is not None:
            stage.objective.load_state_dict(state.best.weights)
        shown = recipe.select if recipe.select in metrics else "accuracy"
        return f"epoch {epoch}/{recipe.epochs}, valid {shown} {metrics[shown]:.4f}"


class _State:
    """All that changes while a stage trains."""

    def __init__(self, stage: Stage, files: Checkpoints | None) -> None:
        self.stage, self.files = stage, files
        self.groups = stage.objective.groups(stage.recipe)
        self.parameters = [[p for p in group.parameters if p.requires_grad] for group in self.groups]
        self.optimizers = [g.recipe.build_optimizer(p) for g, p in zip(self.groups, self.parameters, strict=True)]
        self.tally, self.best = Tally(stage.name), Best()
        self.losses: list[Tensor] = []
        self.saved_at = time.monotonic()
        if files and (saved := files.load()):
            stage.objective.load_state_dict(saved["objective"])
            self.tally = Tally(**saved["tally"])
            if not self.tally.finished:
                self.best = Best(**saved["best"])
                for optimizer, state in zip(self.optimizers, saved["optimizers"], strict=True):
                    optimizer.load_state_dict(state)

    def step(self) -> None:
        stage, tally = self.stage, self.tally
        batch = stage.batches(tally.steps)
        for optimizer in self.optimizers:
            optimizer.zero_grad()
        if tally.steps == 0:
            with FlopCounterMode(display=False) as counter:
                loss = stage.objective.loss(batch, tally.steps)
                loss.backward()
            tally.flops_per_element = counter.get_total_flops() / batch.inputs["x"].numel()
        else:
            loss = stage.objective.loss(batch, tally.steps)
            loss.backward()
        for group, parameters, optimizer in zip(self.groups, self.parameters, self.optimizers, strict=True):
            settings = group.recipe.settings(tally.steps, stage.steps_per_epoch)
            for entry in optimizer.param_groups:
                entry.update(settings | ({"lr": group.schedule(tally.steps)} if group.schedule else {}))
            if group.recipe.clip is not None:
                torch.nn.utils.clip_grad_norm_(parameters, group.recipe.clip)
            optimizer.step()
        tally.steps += 1
        tally.volume += batch.inputs["x"].numel()
        with torch.no_grad():
            stage.objective.after_step(tally.steps)
        self.losses.append(loss.detach())
        if len(self.losses) >= STEPS_BETWEEN_CHECKS:
            self.read_losses()

    def read_losses(self) -> None:
        values = torch.stack(self.losses).tolist() if self.losses else []
        for step, value in enumerate(values, start=self.tally.steps - len(values) + 1):
            if not math.isfinite(value):
                raise Diverged(
                    f"The loss became {value} at step {step} of stage {self.stage.name}. "
                    "Lower train.lr, or set train.clip."
                )
            self.tally.epoch_loss += value
        self.losses.clear()

    def save(self) -> None:
        self.read_losses()
        now = time.monotonic()
        self.tally.seconds += now - self.saved_at
        self.saved_at = now
        if self.files:
            state: dict[str, Any] = {"tally": vars(self.tally), "objective": self.stage.objective.state_dict()}
            if not self.tally.finished:
                state |= {"best": vars(self.best), "optimizers": [each.state_dict() for each in self.optimizers]}
            self.files.save(state)
