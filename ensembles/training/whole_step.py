"""A training step as one graph: the forward pass, the backward pass, clipping and the update."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ensembles.core.console import say
from ensembles.core.examples import Batch, to_device
from ensembles.training import updates
from ensembles.training.graphs import Function, Graph, compile_graph, replayed
from ensembles.training.stage import Group, Stage

TOLERANCE = 0.02
"""A checked step may miss the plain one by this share of the plain one's change."""
ROUNDING = 1e-6
"""It may also miss by this share of the values themselves."""
KNOWN_PACKAGES = ("ensembles.", "torch.nn.", "rtdl_num_embeddings")
GRAPHS: dict[str, Graph | Exception] = {}
"""What this process has compiled, or failed to. Between processes, the compiler has its own cache on disk."""


Form = tuple[torch.Size, tuple[int, ...], torch.dtype, torch.device]


def _forms(tensors: Sequence[Tensor]) -> list[Form]:
    return [(tensor.shape, tensor.stride(), tensor.dtype, tensor.device) for tensor in tensors]


def _settings_of(module: nn.Module) -> list[tuple[str, object]]:
    """A module's public attributes that are no tensors, such as a dropout rate."""
    settings = []
    for name, value in vars(module).items():
        if not name.startswith("_") and not torch.is_tensor(value):
            settings.append((name, value))
    return settings


def modules_of(stage: Stage) -> list[nn.Module]:
    """Every module that takes part in a step, once."""
    modules = list(stage.objective.modules())
    for network in stage.networks:
        modules.extend(network.modules())
    return list(dict.fromkeys(modules))


def buffers_of(stage: Stage) -> list[Tensor]:
    buffers: list[Tensor] = []
    for module in modules_of(stage):
        buffers.extend(module.buffers(recurse=False))
    return buffers


def traceable(stage: Stage) -> bool:
    """Whether one recorded step stands for all. A user's module may decide things in Python, which a record misses."""
    # SGD has no velocity until its momentum is positive, so the recorded step would lack it.
    late_momentum = stage.recipe.momentum == 0 and stage.recipe.final_momentum is not None
    known = all(type(module).__module__.startswith(KNOWN_PACKAGES) for module in modules_of(stage))
    return stage.objective.traceable and stage.on_table and known and not late_momentum


@contextmanager
def undone(tensors: Sequence[Tensor]) -> Iterator[None]:
    """Give these tensors their present values back after the block."""
    before = [tensor.detach().clone() for tensor in tensors]
    try:
        yield
    finally:
        for tensor, value in zip(tensors, before, strict=True):
            tensor.detach().copy_(value)


class WholeStep:
    """Makes a stage's steps in place of autograd and the optimisers, which must have made the first one."""

    def __init__(self, stage: Stage, groups: Sequence[Group], optimizers: Sequence[Optimizer], replay: bool) -> None:
        self.replay = replay
        """Whether the compiled code is captured as a CUDA graph."""
        self.objective = stage.objective
        self.groups = groups
        self.optimizers = optimizers
        self.modules = modules_of(stage)
        self.parameters: list[list[Tensor]] = [optimizer.param_groups[0]["params"] for optimizer in optimizers]
        self.changing = {"buffers": buffers_of(stage)}
        """All that a step changes, in sets whose values are of one kind."""
        for number, optimizer in enumerate(optimizers):
            kinds = {"weights": self.parameters[number], **updates.moments(optimizer)}
            for kind, tensors in kinds.items():
                self.changing[f"{kind} of optimiser {number + 1}"] = tensors
        self.function: Function | None = None
        self.forms: list[Form] = []

    def takes(self, batch: Batch) -> bool:
        """Whether the batch is like the recorded one. The compiled code would read any other out of its bounds."""
        return _forms([batch.inputs["x"], batch.labels]) == self.forms

    def __call__(self, batch: Batch, step: int) -> Tensor:
        """Make the step with the optimisers' present settings, and return its loss."""
        assert self.function is not None
        return self.function(*self._arguments(batch, step))

    def check(self, batch: Batch, step: int, plain: Callable[[], Tensor], reseed: Callable[[], None]) -> None:
        """Compile if need be, and raise an error unless this step does what `plain` does. Nothing is left changed."""
        everything = list(chain(*self.changing.values()))
        if self.function is None:
            self.forms = _forms([batch.inputs["x"], batch.labels])
            with undone(everything):
                self.function = self._compiled(self._arguments(batch, step))
        if not self.takes(batch):
            raise ValueError("the batches differ in their shapes")

        def outcome_of(make_step: Callable[[], Tensor]) -> dict[str, Tensor]:
            with undone(everything):
                reseed()
                loss = make_step().flatten()
                return {"loss": loss, **self._values()}

        before = self._values()
        plain_outcome = outcome_of(plain)
        compiled_outcome = outcome_of(lambda: self(batch, step))
        for name, expected in plain_outcome.items():
            if not expected.isfinite().all():
                continue  # The run itself diverges, which is no fault of the compiler.
            start = before.get(name, 0)  # The loss has no value before the step.
            change = (expected - start).norm()
            allowed = TOLERANCE * change + ROUNDING * expected.norm()
            miss = (compiled_outcome[name] - expected).norm()
            if not miss <= allowed:  # Unlike `miss > allowed`, this also holds for NaN.
                raise ArithmeticError(f"at step {step + 1}, the compiled step and the plain one differ in the {name}")

    def _values(self) -> dict[str, Tensor]:
        """A copy of each set of changing tensors, as one vector."""
        values = {}
        for name, tensors in self.changing.items():
            vectors = [tensor.detach().flatten() for tensor in tensors if tensor.is_floating_point()]
            if vectors:
                values[name] = torch.cat(vectors)
        return values

    def _arguments(self, batch: Batch, step: int) -> tuple[Tensor, Tensor, Tensor]:
        """The arguments of `_step`. A graph would freeze Python's numbers, so those that change travel in a tensor."""
        rows: list[tuple[float, float, float]] = [(step, 0, 0)]  # The zeros pad it to the length of the rates.
        for optimizer in self.optimizers:
            rows.append(updates.rates(optimizer, step))
        numbers = torch.from_numpy(np.array(rows, dtype=np.float32))
        return batch.inputs["x"], batch.labels, to_device(numbers, batch.labels.device)

    def _held(self) -> list[Tensor]:
        """Every tensor that a step may use besides its arguments, once."""
        attributes: list[object] = []
        for module in self.modules:
            attributes.extend(vars(module).values())
        values = chain(*self.changing.values(), self.objective.parameters(), attributes)
        by_identity = {id(value): value for value in values if isinstance(value, Tensor)}
        return list(by_identity.values())

    def _compiled(self, given: Sequence[Tensor]) -> Function:
        held = self._held()
        key = self._key([*given, *held])
        if key not in GRAPHS:
            say("Compiling the training step; compile=false skips this.")
            try:
                GRAPHS[key] = compile_graph(self._step, given, held)
            except Exception as error:
                GRAPHS[key] = error
        graph = GRAPHS[key]
        if isinstance(graph, Exception):
            raise graph
        function = graph.bound(held)
        if self.replay:
            return replayed(function, given)
        return function

    def _key(self, tensors: Sequence[Tensor]) -> str:
        """All that a graph takes for granted: the settings of modules and optimisers, and the tensors' forms."""
        module_settings = [(type(module), _settings_of(module)) for module in self.modules]
        optimizer_settings = []
        for group, optimizer in zip(self.groups, self.optimizers, strict=True):
            fixed = optimizer.defaults | {"lr": None}  # The rate is an argument of the graph.
            optimizer_settings.append((type(optimizer), fixed, group.recipe.clip, group.members))
        return repr((module_settings, optimizer_settings, _forms(tensors), torch.get_num_threads()))

    def _step(self, x: Tensor, labels: Tensor, numbers: Tensor) -> Tensor:
        """What is recorded. The first row of `numbers` holds the step, and each further row one optimiser's rates."""
        batch = Batch({"x": x}, labels, index=np.empty(0))
        step = cast(int, numbers[0, 0])  # A traceable objective accepts it as a tensor.
        loss = self.objective.loss(batch, step)
        all_parameters = list(chain(*self.parameters))
        all_gradients = torch.autograd.grad(loss.sum(), all_parameters, allow_unused=True)
        gradient_of = dict(zip(all_parameters, all_gradients, strict=True))
        with torch.no_grad():
            all_rates = numbers[1:]
            for group, optimizer, parameters, rates in zip(
                self.groups, self.optimizers, self.parameters, all_rates, strict=True
            ):
                used = [parameter for parameter in parameters if gradient_of[parameter] is not None]
                gradients = [gradient_of[parameter] for parameter in used]
                if group.recipe.clip is not None and gradients:
                    gradients = updates.clipped(gradients, group.recipe.clip, group.members)
                for parameter, gradient in zip(used, gradients, strict=True):
                    updates.update(optimizer, parameter, gradient, rates)
        return loss.detach()
