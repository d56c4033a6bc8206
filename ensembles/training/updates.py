"""Clipping, and the optimisers' updates written in tensor operations that a graph can hold.

They work on the state of torch's own optimisers, so a checkpoint is the same whichever of the two made the steps.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim import SGD, AdamW, Optimizer


def clipping_factors(gradients: Sequence[Tensor], largest: float, members: int) -> Tensor:
    """What each member's gradient is multiplied by [members, 1], so that its norm is at most `largest`."""
    squares = torch.stack([gradient.reshape(members, -1).norm(dim=1) for gradient in gradients], 1).square()
    # As a product, this sum stays out of the update's loops. torch 2.14's compiler for CPUs fails on fusing the two.
    norms = (squares @ squares.new_ones(len(gradients), 1)).sqrt()
    return (largest / (norms + 1e-6)).clamp(max=1)


def clip(parameters: Sequence[Tensor], largest: float, members: int) -> None:
    """Limit the norm of each member's gradient."""
    if members == 1:
        torch.nn.utils.clip_grad_norm_(parameters, largest)
        return
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    factors = clipping_factors(gradients, largest, members)
    for gradient in gradients:
        gradient.view(members, -1).mul_(factors)


def rates(optimizer: Optimizer, step: int) -> tuple[float, float, float]:
    """The numbers in an update that change with the step: the rate, and SGD's momentum or Adam's bias corrections."""
    settings = optimizer.param_groups[0]
    if isinstance(optimizer, SGD):
        return settings["lr"], settings["momentum"], 0.0
    first, second = (1 - beta ** (step + 1) for beta in settings["betas"])
    return settings["lr"], 1 / first, second**-0.5


def update(optimizer: Optimizer, parameter: Tensor, gradient: Tensor, rates: Tensor) -> None:
    """Do to one parameter what `optimizer.step` does, once that has made its first step."""
    settings, state = optimizer.param_groups[0], optimizer.state[parameter]
    lr, decay = rates[0], settings["weight_decay"]
    if isinstance(optimizer, AdamW):
        parameter.mul_(1 - lr * decay)
    elif decay:
        gradient = gradient + decay * parameter
    if not isinstance(optimizer, SGD):
        first, second = settings["betas"]
        mean = state["exp_avg"].mul_(first).add_(gradient, alpha=1 - first)
        square = state["exp_avg_sq"].mul_(second).add_(gradient * gradient, alpha=1 - second)
        gradient = mean * rates[1] / (square.sqrt() * rates[2] + settings["eps"])
    elif settings["momentum"]:
        velocity = state["momentum_buffer"].mul_(rates[1]).add_(gradient)
        gradient = gradient + rates[1] * velocity if settings["nesterov"] else velocity
    parameter.sub_(lr * gradient)


def moments(optimizer: Optimizer) -> dict[str, list[Tensor]]:
    """The optimiser's running sums, by its own names for them. Each has one tensor for each parameter."""
    states = [optimizer.state[parameter] for parameter in optimizer.param_groups[0]["params"]]
    return {name: [s[name] for s in states if name in s] for name in ("exp_avg", "exp_avg_sq", "momentum_buffer")}


def set_steps(optimizer: Optimizer, steps: int) -> None:
    """Tell the optimiser how many updates there have been, since `update` does not count them."""
    for state in optimizer.state.values():
        if "step" in state:
            state["step"].fill_(steps)
