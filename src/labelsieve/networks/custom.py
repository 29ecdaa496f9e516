"""The user's own torch module as a body."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from labelsieve._utils.errors import InputError
from labelsieve.networks.bodies import Body, Shape
from labelsieve.networks.network import evaluating

CUSTOM = "custom"  # the architecture of every such network


class _Contiguous(nn.Module):
    """Users' modules often call `view`, which fails on channels-last tensors."""

    def forward(self, x: Tensor) -> Tensor:
        return x.clone(memory_format=torch.contiguous_format) if x.ndim == 4 else x


def custom_body(maker: Callable[..., Any], shape: Shape, outputs: int, keep_weights: bool) -> Body:
    """A copy of the module, without the nn.Linear that gives its output."""
    made = maker if isinstance(maker, nn.Module) else maker(*_arguments(maker, shape, outputs))
    if not isinstance(made, nn.Module):
        raise InputError(
            f"The network factory returned {type(made).__name__}. Return a torch.nn.Module."
        )
    module = copy.deepcopy(made).to("cpu", torch.float32)
    name, head = _last_linear(module, shape)
    if made is maker and not keep_weights:
        for part in module.modules():
            for method in ("reset_parameters", "_reset_parameters"):  # attention has the second
                getattr(part, method, lambda: None)()
    if name:
        module.set_submodule(name, nn.Identity())
    return nn.Sequential(_Contiguous(), module if name else nn.Identity()), head.in_features


def _arguments(maker: Callable[..., Any], shape: Shape, outputs: int) -> tuple[int, ...]:
    signature = inspect.signature(maker)
    for arguments in ((), (outputs,), (shape[0], outputs)):
        try:
            signature.bind(*arguments)
        except TypeError:
            continue
        return arguments
    raise InputError(
        f"The network factory takes {signature}. It must take no arguments, (classes), or "
        "(inputs, classes), where inputs is the number of features or of an image's channels."
    )


def _last_linear(module: nn.Module, shape: Shape) -> tuple[str, nn.Linear]:
    """Found by a trial run, since layers need not be declared in the order that they are used."""
    names = {part: name for name, part in module.named_modules() if isinstance(part, nn.Linear)}
    calls: list[tuple[nn.Linear, Tensor]] = []
    hooks = [
        part.register_forward_hook(lambda part, _, output: calls.append((part, output.clone())))
        for part in names
    ]
    trial = torch.rand(2, *shape)
    try:
        with evaluating(module), torch.no_grad():
            output = module(trial)
    except Exception as error:  # the user's own code
        raise InputError(
            f"The network fails on a float32 batch of shape {tuple(trial.shape)}: {error}\n"
            "Make it take that shape; a factory of (inputs, classes) is told the second number."
        ) from error
    for hook in hooks:
        hook.remove()
    if calls and isinstance(output, Tensor) and output.ndim == 2:
        head, scores = calls[-1]
        if torch.equal(scores, output) and sum(part is head for part, _ in calls) == 1:
            return names[head], head
    raise InputError(
        "The network must return the output of an nn.Linear that it uses once, with a row of "
        "scores for each input. End it with such a layer, and leave out any softmax."
    )
