"""Clipping, and the optimisers' updates written in tensor operations that a graph can hold.

They work on the state of torch's own optimisers, so a checkpoint is the same whichever of the two made the steps.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import SGD, AdamW, Optimizer

# The places in what `rates` returns. SGD has (LR, MOMENTUM, unused), and Adam (LR, MEAN_CORRECTION, ROOT_CORRECTION).
LR = 0
MOMENTUM = 1
MEAN_CORRECTION = 1
ROOT_CORRECTION = 2


def clipping_factors(gradients: Sequence[Tensor], largest: float, members: int) -> Tensor:
    """What each member's gradient is multiplied by [members, 1], so that its norm is at most `largest`."""
    norms_by_parameter = [gradient.reshape(members, -1).norm(dim=1) for gradient in gradients]
    squares = torch.stack(norms_by_parameter, 1).square()  # [members, parameters]
    # The squares are summed by a product with ones. torch 2.14's compiler for CPUs would fuse a plain sum with the
    # update's loops, and fail.
    ones = squares.new_ones(len(gradients), 1)
    norms = (squares @ ones).sqrt()
    return (largest / (norms + 1e-6)).clamp(max=1)


def clipped(gradients: Sequence[Tensor], largest: float, members: int) -> list[Tensor]:
    """Copies of the gradients, in which each member's norm is at most `largest`."""
    factors = clipping_factors(gradients, largest, members)
    copies = []
    for gradient in gradients:
        by_member = gradient.reshape(members, -1) * factors
        copies.append(by_member.view_as(gradient))
    return copies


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
    beta1, beta2 = settings["betas"]
    correction1 = 1 - beta1 ** (step + 1)
    correction2 = 1 - beta2 ** (step + 1)
    return settings["lr"], 1 / correction1, correction2**-0.5


def update(optimizer: Optimizer, parameter: Tensor, gradient: Tensor, rates: Tensor) -> None:
    """Do to one parameter what `optimizer.step` does, once that has made its first step."""
    settings = optimizer.param_groups[0]
    state = optimizer.state[parameter]
    lr = rates[LR]
    weight_decay = settings["weight_decay"]
    if isinstance(optimizer, AdamW):
        parameter.mul_(1 - lr * weight_decay)
    elif weight_decay:
        gradient = gradient + weight_decay * parameter

    if isinstance(optimizer, SGD):
        direction = _sgd_direction(gradient, state, settings, rates)
    else:
        direction = _adam_direction(gradient, state, settings, rates)
    parameter.sub_(lr * direction)


def _sgd_direction(gradient: Tensor, state: dict[str, Tensor], settings: dict[str, Any], rates: Tensor) -> Tensor:
    if not settings["momentum"]:
        return gradient
    momentum = rates[MOMENTUM]
    velocity = state["momentum_buffer"].mul_(momentum).add_(gradient)
    if settings["nesterov"]:
        return gradient + momentum * velocity
    return velocity


def _adam_direction(gradient: Tensor, state: dict[str, Tensor], settings: dict[str, Any], rates: Tensor) -> Tensor:
    beta1, beta2 = settings["betas"]
    mean = state["exp_avg"].mul_(beta1).add_(gradient, alpha=1 - beta1)
    mean_square = state["exp_avg_sq"].mul_(beta2).add_(gradient * gradient, alpha=1 - beta2)
    corrected_mean = mean * rates[MEAN_CORRECTION]
    corrected_root = mean_square.sqrt() * rates[ROOT_CORRECTION]
    return corrected_mean / (corrected_root + settings["eps"])


def moments(optimizer: Optimizer) -> dict[str, list[Tensor]]:
    """The optimiser's running sums, by its own names for them. Each has one tensor for each parameter."""
    states = [optimizer.state[parameter] for parameter in optimizer.param_groups[0]["params"]]
    by_name = {}
    for name in ("exp_avg", "exp_avg_sq", "momentum_buffer"):
        by_name[name] = [state[name] for state in states if name in state]
    return by_name


def set_steps(optimizer: Optimizer, steps: int) -> None:
    """Tell the optimiser how many updates there have been, since `update` does not count them."""
    for state in optimizer.state.values():
        if "step" in state:
            state["step"].fill_(steps)
