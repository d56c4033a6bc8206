"""All that changes while a stage trains, and the step that changes it."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from ensembles.core.errors import Diverged
from ensembles.core.examples import Batch
from ensembles.core.numerics import training_numerics
from ensembles.core.seeding import reseed
from ensembles.training.acceleration import Acceleration, compiled, give_up_compiling
from ensembles.training.averaging import RunningAverage
from ensembles.training.checkpoints import Checkpoints
from ensembles.training.selection import Best
from ensembles.training.stage import Group, Stage
from ensembles.training.updates import clip, set_steps
from ensembles.training.whole_step import WholeStep, buffers_of, traceable, undone

STEPS_BETWEEN_CHECKS = 50
"""Reading a loss makes the host wait for the device, so losses are read this many at a time."""
TRIAL_STEPS = 3
"""Compiled code is on trial for this many steps: if it fails or strays, the step is made again without it."""


def _convolution_backward_flops(
    gradient_shape: Sequence[int], input_shape: Sequence[int], weight_shape: Sequence[int], *rest: Any, **named: Any
) -> int:
    """In place of torch's own formula, which ignores a convolution's groups in the weights' gradient."""
    forward_flops = 2 * math.prod(gradient_shape) * math.prod(weight_shape[1:])
    # The last argument says which gradients are wanted. Those of the input and the weights each cost a forward pass.
    for_input, for_weights, _ = rest[-1]
    passes = int(for_input) + int(for_weights)
    return forward_flops * passes


FLOP_FORMULAS = {torch.ops.aten.convolution_backward: _convolution_backward_flops}

Row = dict[str, Any]
"""One validation pass."""


@dataclass
class Tally:
    """How far a stage has come, and what it has cost."""

    name: str
    parts: list[dict[str, Any]]
    """Each part's `name`, `steps`, `best_step`, and its `loss` summed over this epoch, which is None once it stops."""
    steps: int = 0
    seconds: float = 0.0
    volume: int = 0
    """Input elements seen, padding included."""
    flops_per_element: float = 0.0
    """The FLOPs of the first step, divided by its input elements."""
    history: list[Row] = field(default_factory=list)
    whole_steps: bool = False
    """Whether steps are made as one graph. That rounds differently, so a resumed stage keeps to its choice."""

    @property
    def finished(self) -> bool:
        return all(part["loss"] is None for part in self.parts)

    @property
    def flops(self) -> int:
        """The stage's FLOPs. A part counts only until it stops, as if it had been trained alone."""
        steps_of_parts = sum(part["steps"] for part in self.parts)
        share = steps_of_parts / (len(self.parts) * self.steps)
        return round(self.volume * self.flops_per_element * share)


def _trainable(groups: Sequence[Group]) -> list[list[nn.Parameter]]:
    """Each group's parameters that learn. None is listed twice, since it would then be updated twice in a step."""
    taken: set[nn.Parameter] = set()
    lists = []
    for group in groups:
        own = [parameter for parameter in dict.fromkeys(group.parameters) if parameter not in taken]
        taken.update(own)
        lists.append([parameter for parameter in own if parameter.requires_grad])
    return lists


class State:
    """One stage in training. If `files` hold a checkpoint, it starts from there."""

    def __init__(
        self, stage: Stage, device: torch.device, acceleration: Acceleration, files: Checkpoints | None = None
    ) -> None:
        self.stage = stage
        self.device = device
        self.acceleration = acceleration
        self.files = files
        acceleration.lay_out(stage.objective.to(device))

        self.groups: list[Group] = []
        self.parameters: list[list[nn.Parameter]] = []
        groups = stage.objective.groups(stage.recipe)
        for group, parameters in zip(groups, _trainable(groups), strict=True):
            if parameters:  # torch refuses an optimiser without any.
                self.groups.append(group)
                self.parameters.append(parameters)
        all_parameters = chain(*self.parameters)
        self.average = RunningAverage(all_parameters, stage.objective, stage.recipe.averaging)
        self.optimizers = [
            group.recipe.build_optimizer(parameters, fused=not acceleration.plain)
            for group, parameters in zip(self.groups, self.parameters, strict=True)
        ]

        self.parts: dict[str, nn.Module] = {stage.name: stage.objective}
        if stage.parts:
            self.parts = dict(stage.parts)
        counters = [{"name": name, "steps": 0, "best_step": 0, "loss": 0.0} for name in self.parts]
        self.tally = Tally(stage.name, counters)
        self.bests = [Best() for _ in self.parts]
        self.losses: list[Tensor] = []
        """The losses of the latest steps, which are still on the device."""
        self.whole: WholeStep | None = None
        self.trials = 0
        """How many more steps are rehearsed before the compiled code is trusted."""
        self.saved_at = time.monotonic()
        if files:
            self._resume(files)

    def _resume(self, files: Checkpoints) -> None:
        saved = files.load()
        if not saved:
            return
        self.stage.objective.load_state_dict(saved["objective"])
        self.tally = Tally(**saved["tally"])
        if self.tally.finished:
            return
        self.bests = [Best(**best) for best in saved["bests"]]
        self.average.restore(saved.get("average", []))
        for optimizer, state in zip(self.optimizers, saved["optimizers"], strict=True):
            optimizer.load_state_dict(state)

    @contextmanager
    def accelerated(self, stages: int = 1) -> Iterator[None]:
        """Within this block, steps are compiled if that is asked for, or if a run of this many stages repays it."""
        stage = self.stage
        tally = self.tally
        acceleration = self.acceleration

        can_be_whole = traceable(stage) and acceleration.precision == "float32" and not acceleration.plain
        keeps_earlier_choice = can_be_whole and tally.steps > 0 and acceleration.compile == "auto"
        if not keeps_earlier_choice:
            tally.whole_steps = can_be_whole and acceleration.compiles_whole(self.device, stage.likely_steps)

        # Where the step cannot be one graph, the networks in it may still be compiled one by one.
        networks: Sequence[nn.Module] = ()
        passes = stage.steps * len(stage.networks) * stages
        if not can_be_whole and acceleration.compiles(self.device, passes):
            networks = stage.networks

        self.trials = TRIAL_STEPS if networks or tally.whole_steps else 0
        replay = acceleration.replays(self.device)
        with training_numerics(self.device, acceleration.plain), compiled(networks, replay):
            yield

    def step(self) -> None:
        """Make one update. After the first few, nothing here waits for the device."""
        stage = self.stage
        tally = self.tally
        batch = self._seeded_batch()
        self._follow_schedules()
        if tally.steps > 0 and self.trials:
            self._try_compiled(batch)
            batch = self._seeded_batch()  # The rehearsal has used up this step's random numbers.

        if tally.steps == 0:
            loss = self._first_step(batch)
        elif self.whole and self.whole.takes(batch):
            loss = self.whole(batch, tally.steps)
        else:
            loss = self._plain_step(batch)

        self.losses.append(loss)
        self.average.update(tally.steps)
        tally.steps += 1
        tally.volume += batch.inputs["x"].numel()
        with torch.no_grad():
            stage.objective.after_step(tally.steps)

    def _reseed(self) -> None:
        reseed(self.device, *self.stage.key, "step", self.tally.steps)

    def _seeded_batch(self) -> Batch:
        self._reseed()
        return self.stage.batches(self.tally.steps)

    def _follow_schedules(self) -> None:
        """Give the optimisers this step's learning rate and momentum."""
        step = self.tally.steps
        for group, optimizer in zip(self.groups, self.optimizers, strict=True):
            settings = group.recipe.settings(step, self.stage.steps_per_epoch)
            if group.schedule:
                settings["lr"] = group.schedule(step)
            for param_group in optimizer.param_groups:
                param_group.update(settings)

    def _first_step(self, batch: Batch) -> Tensor:
        """The first step is never compiled: it counts the FLOPs, and makes the optimisers' state for a graph."""
        with FlopCounterMode(display=False, custom_mapping=FLOP_FORMULAS) as counter:
            loss = self._backward(batch)
        self.tally.flops_per_element = counter.get_total_flops() / batch.inputs["x"].numel()
        self._update()
        return loss

    def _try_compiled(self, batch: Batch) -> None:
        """Rehearse this step with the compiled code, and give that up if it fails. The rehearsal changes nothing."""
        self.trials -= 1
        try:
            if self.tally.whole_steps:
                if self.whole is None:
                    replay = self.acceleration.replays(self.device)
                    self.whole = WholeStep(self.stage, self.groups, self.optimizers, replay)
                self.whole.check(batch, self.tally.steps, plain=lambda: self._plain_step(batch), reseed=self._reseed)
            else:
                with undone(buffers_of(self.stage)):
                    self._backward(batch)
        except Exception as error:
            give_up_compiling(self.stage.networks, error)
            self._sync_step_counts()
            self.whole = None
            self.tally.whole_steps = False
            self.trials = 0

    def _sync_step_counts(self) -> None:
        """Bring the optimisers' own step counts up to date, which whole steps leave behind."""
        if self.whole:
            for optimizer in self.optimizers:
                set_steps(optimizer, self.tally.steps)

    def _plain_step(self, batch: Batch) -> Tensor:
        self._sync_step_counts()
        loss = self._backward(batch)
        self._update()
        return loss

    def _backward(self, batch: Batch) -> Tensor:
        for parameters in self.parameters:
            for parameter in parameters:
                parameter.grad = None
        if self.acceleration.replays(self.device):
            torch.compiler.cudagraph_mark_step_begin()
        with self.acceleration.autocast(self.device):
            loss = self.stage.objective.loss(batch, self.tally.steps)
        if loss.ndim > 0:
            loss.sum().backward()  # The parts are independent, so the sum gives each the gradient of its own loss.
        else:
            loss.backward()
        return loss.detach()

    def _update(self) -> None:
        for group, parameters, optimizer in zip(self.groups, self.parameters, self.optimizers, strict=True):
            if group.recipe.clip is not None:
                clip(parameters, group.recipe.clip, group.members)
            optimizer.step()

    def read_losses(self) -> None:
        """Add the latest steps' losses to each part's sum, and raise an error if one is not finite."""
        if not self.losses:
            return
        losses = torch.stack(self.losses).view(len(self.losses), -1)  # [steps, parts]
        rows = losses.tolist()
        first_step = self.tally.steps - len(rows) + 1
        for step, row in enumerate(rows, start=first_step):
            for part, value in zip(self.tally.parts, row, strict=True):
                if part["loss"] is None:  # It has stopped already.
                    continue
                if not math.isfinite(value):
                    raise Diverged(
                        f"The loss became {value} at step {step} of stage {part['name']}. "
                        "Lower train.lr, or set train.clip."
                    )
                part["loss"] += value
        self.losses.clear()

    def keep_selected(self) -> None:
        """Leave each part with its best epoch's weights or, if the recipe selects none, with the last."""
        self.average.apply()
        for module, best in zip(self.parts.values(), self.bests, strict=True):
            if best.weights is not None:
                module.load_state_dict(best.weights)

    def save(self) -> None:
        self.read_losses()
        now = time.monotonic()
        self.tally.seconds += now - self.saved_at
        self.saved_at = now
        if self.files:
            state: dict[str, Any] = {"tally": vars(self.tally), "objective": self.stage.objective.state_dict()}
            if not self.tally.finished:
                self._sync_step_counts()
                state["bests"] = [vars(best) for best in self.bests]
                state["average"] = self.average.means
                state["optimizers"] = [optimizer.state_dict() for optimizer in self.optimizers]
            self.files.save(state)
