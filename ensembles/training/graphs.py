"""Turning a function that changes tensors in place into compiled code, which a GPU can replay as one CUDA graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

Function = Callable[..., Tensor]


@dataclass(frozen=True)
class Graph:
    """Compiled code that holds no tensor of its own, and so serves any run whose tensors have the same shapes."""

    code: Callable[..., Sequence[Tensor]]
    used: Sequence[int]
    """The positions of the held tensors that the code reads or changes."""

    def bound(self, held: Sequence[Tensor]) -> Function:
        """The function, for these held tensors."""
        used = [held[position].detach() for position in self.used]

        def function(*arguments: Tensor) -> Tensor:
            outputs = self.code(*arguments, *used)
            return outputs[0]  # It is the only one, but compiled code returns a list.

        return function


def compile_graph(function: Function, given: Sequence[Tensor], held: Sequence[Tensor]) -> Graph:
    """Record one call of `function(*given)`, with its gradients, and compile that. The call really takes place.

    `held` are all the other tensors that it uses. Anything that is not a tensor is frozen at its present value.
    """
    import torch._inductor
    from torch.fx.experimental.proxy_tensor import make_fx

    def with_held_as_inputs(*tensors: Tensor) -> list[Tensor]:
        # The function reaches the held tensors by itself. Passing them in makes them inputs and not constants.
        arguments = tensors[: len(given)]
        return [function(*arguments)]

    traced = make_fx(with_held_as_inputs)(*given, *held)
    input_nodes = traced.graph.find_nodes(op="placeholder")
    held_nodes = input_nodes[len(given) :]
    used = [position for position, node in enumerate(held_nodes) if node.users]
    for node in held_nodes:
        if not node.users:  # A stacked member's weights are among these, and the compiler must not see them twice.
            traced.graph.erase_node(node)
    for node in traced.graph.nodes:
        node.meta.clear()  # The compiler works out the shapes again, and would be confused by those of the record.
    # The record's own calling convention still expects the inputs that were erased.
    traced.graph.set_codegen(torch.fx.graph.CodeGen())
    traced.recompile()
    options = {"fallback_random": True, "size_asserts": False, "cpp_wrapper": given[0].is_cpu}
    used_tensors = [held[position].detach() for position in used]
    with torch.no_grad():
        code = torch._inductor.compile(traced, [*given, *used_tensors], options)
    return Graph(code, used)


def replayed(function: Function, examples: Sequence[Tensor]) -> Function:
    """Capture the function's kernels once, so that a call launches them all together. This calls the function."""
    # A replay reads the same memory every time, so each call's arguments are copied into these.
    inputs = [example.clone() for example in examples]
    graph = torch.cuda.CUDAGraph()
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):  # Kernels are tuned and workspaces made on the first call, which a capture forbids.
        function(*inputs)
    torch.cuda.current_stream().wait_stream(stream)
    # If a capture fails, torch stays on its stream. The outer block leads back to ours, for the plain step.
    with torch.cuda.stream(stream), torch.cuda.graph(graph, stream=stream):
        output = function(*inputs)

    def replay(*arguments: Tensor) -> Tensor:
        for static, argument in zip(inputs, arguments, strict=True):
            static.copy_(argument)
        graph.replay()
        return output.clone()

    return replay
