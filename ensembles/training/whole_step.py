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

TOLERANCE, ROUNDING = 0.02, 1e-6
"""A checked step may miss the plain one by this share of the plain one's change, plus this share of the values."""
KNOWN_PACKAGES = ("ensembles.", "torch.nn.", "rtdl_num_embeddings")
GRAPHS: dict[str, Graph | Exception] = {}
"""What this process has compiled, or failed to. Between processes, the compiler has its own cache on disk."""


Form = tuple[torch.Size, tuple[int, ...], torch.dtype, torch.device]


def _forms(tensors: Sequence[Tensor]) -> list[Form]:
    return [(tensor.shape, tensor.stride(), tensor.dtype, tensor.device) for tensor in tensors]


def modules_of(stage: Stage) -> list[nn.Module]:
    return list(dict.fromkeys(chain(stage.objective.modules(), *(network.modules() for network in stage.networks))))


def traceable(stage: Stage) -> bool:
    """Whether one recorded step stands for all. A user's module may decide things in Python, which a record misses."""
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
        self.objective, self.groups, self.optimizers = stage.objective, groups, optimizers
        self.modules = modules_of(stage)
        self.parameters: list[list[Tensor]] = [optimizer.param_groups[0]["params"] for optimizer in optimizers]
        self.changing = {"buffers": [each for module in self.modules for each in module.buffers(recurse=False)]}
        """All that a step changes, in sets whose values are of one kind."""
        for number, optimizer in enumerate(optimizers):
            kinds = {"weights": self.parameters[number], **updates.moments(optimizer)}
            self.changing |= {f"{name} of optimiser {number + 1}": tensors for name, tensors in kinds.items()}
        self.function: Function | None = None
        self.forms: list[Form] = []

    def takes(self, batch: Batch) -> bool:
        """Whether the batch is like the recorded one. The compiled code would read any other out of its bounds."""
        return _forms([batch.inputs["x"], batch.labels]) == self.forms

    def __call__(self, batch: Batch, step: int) -> Tensor:
        """Make the step with the optimisers' present settings, and return its loss."""
        assert self.function is not None
        return self.function(*self._given(batch, step))

    def check(self, batch: Batch, step: int, plain: Callable[[], Tensor], reseed: Callable[[], None]) -> None:
        """Compile if need be, and raise an error unless this step does what `plain` does. Nothing is left changed."""
        everything = list(chain(*self.changing.values()))
        if self.function is None:
            self.forms = _forms([batch.inputs["x"], batch.labels])
            with undone(everything):
                self.function = self._compiled(self._given(batch, step))
        if not self.takes(batch):
            raise ValueError("the batches differ in their shapes")
        before, outcomes = self._values(), []
        for make_step in (plain, lambda: self(batch, step)):
            with undone(everything):
                reseed()
                outcomes.append({"loss": make_step().flatten()} | self._values())
        for name, expected in outcomes[0].items():
            allowed = TOLERANCE * (expected - before.get(name, 0)).norm() + ROUNDING * expected.norm()
            if expected.isfinite().all() and not (outcomes[1][name] - expected).norm() <= allowed:
                raise ArithmeticError(f"at step {step + 1}, the compiled step and the plain one differ in the {name}")

    def _values(self) -> dict[str, Tensor]:
        sets = ((name, [t for t in tensors if t.is_floating_point()]) for name, tensors in self.changing.items())
        return {name: torch.cat([t.detach().flatten() for t in tensors]) for name, tensors in sets if tensors}

    def _given(self, batch: Batch, step: int) -> tuple[Tensor, Tensor, Tensor]:
        numbers = np.array([(step, 0, 0), *(updates.rates(each, step) for each in self.optimizers)], dtype=np.float32)
        return batch.inputs["x"], batch.labels, to_device(torch.from_numpy(numbers), batch.labels.device)

    def _compiled(self, given: Sequence[Tensor]) -> Function:
        attributes = [value for module in self.modules for value in vars(module).values()]
        tensors = chain(*self.changing.values(), self.objective.parameters(), attributes)
        held = list({id(each): each for each in tensors if isinstance(each, Tensor)}.values())
        if (key := self._key([*given, *held])) not in GRAPHS:
            say("Compiling the training step; compile=false skips this.")
            try:
                GRAPHS[key] = compile_graph(self._step, given, held)
            except Exception as error:
                GRAPHS[key] = error
        if isinstance(graph := GRAPHS[key], Exception):
            raise graph
        function = graph.bound(held)
        return replayed(function, given) if self.replay else function

    def _key(self, tensors: Sequence[Tensor]) -> str:
        """All that a graph takes for granted: the settings of modules and optimisers, and the tensors' forms."""
        settings = [
            (type(module), [(k, v) for k, v in vars(module).items() if k[0] != "_" and not torch.is_tensor(v)])
            for module in self.modules
        ]
        optimizers = [
            (type(optimizer), optimizer.defaults | {"lr": None}, group.recipe.clip, group.members)
            for group, optimizer in zip(self.groups, self.optimizers, strict=True)
        ]
        return repr((settings, optimizers, _forms(tensors), torch.get_num_threads()))

    def _step(self, x: Tensor, labels: Tensor, numbers: Tensor) -> Tensor:
        loss = self.objective.loss(Batch({"x": x}, labels, np.empty(0)), cast(int, numbers[0, 0]))
        found = iter(torch.autograd.grad(loss.sum(), list(chain(*self.parameters)), allow_unused=True))
        with torch.no_grad():
            for group, optimizer, parameters, rates in zip(
                self.groups, self.optimizers, self.parameters, numbers[1:], strict=True
            ):
                gradients = {p: gradient for p in parameters if (gradient := next(found)) is not None}
                if group.recipe.clip is not None and gradients:
                    factors = updates.clipping_factors(list(gradients.values()), group.recipe.clip, group.members)
                    gradients = {p: (g.reshape(group.members, -1) * factors).view_as(g) for p, g in gradients.items()}
                for parameter, gradient in gradients.items():
                    updates.update(optimizer, parameter, gradient, rates)
        return loss.detach()
