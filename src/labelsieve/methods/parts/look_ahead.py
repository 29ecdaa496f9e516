"""Judging a step by what it would do to the trusted rows, with second derivatives."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import cross_entropy, hardsigmoid, max_pool2d, max_pool2d_with_indices
from torch.overrides import TorchFunctionMode

from labelsieve.networks import Network
from labelsieve.training import Batch, Run


class TrustedBatches:
    """Random batches of a run's trusted rows; all of them, if they fit in one."""

    def __init__(self, run: Run) -> None:
        self.run, self.index = run, run.rows.trusted.nonzero()[:, 0]

    def draw(self) -> Batch:
        order = torch.randperm(len(self.index), device=self.run.device)
        return self.run.batch(self.index[order[: self.run.recipe.batch_size]])


def twice_differentiable_logits(network: Network, x: Tensor) -> Tensor:
    """By the kernels that have second derivatives."""
    with sdpa_kernel(SDPBackend.MATH), _PlainKernels():
        return network(x)


def twice_differentiable_losses(network: Network, batch: Batch) -> Tensor:
    return cross_entropy(twice_differentiable_logits(network, batch.x), batch.y, reduction="none")


class _PlainKernels(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is max_pool2d:  # on MPS it has a second derivative only with its indices
            return max_pool2d_with_indices(*args, **(kwargs or {}))[0]
        if function is hardsigmoid:  # as in MobileNetV3; it has none on any device
            return (args[0] / 6 + 0.5).clamp(0, 1)
        return function(*args, **(kwargs or {}))


def loss_after_step(network: Network, loss: Tensor, rate: float, trusted: Batch) -> Tensor:
    """The `trusted` batch's cross entropy after one imagined step of plain SGD on `loss`.

    It is differentiable in whatever weighs the rows of `loss`. The network's weights, gradients
    and buffers stay as they are, and the graph of `loss` can still serve the real step.
    """
    weights = {name: p for name, p in network.named_parameters() if p.requires_grad}
    slopes = torch.autograd.grad(loss, list(weights.values()), create_graph=True, allow_unused=True)
    imagined = {name: buffer.clone() for name, buffer in network.named_buffers()}
    for (name, weight), slope in zip(weights.items(), slopes, strict=True):
        imagined[name] = (
            weight.detach() if slope is None else weight.detach().sub(slope, alpha=rate)
        )
    return cross_entropy(functional_call(network, imagined, trusted.x), trusted.y)


def alignments(network: Network, losses: Tensor, trusted: Batch) -> Tensor:
    """The inner product of each row's gradient with that of the `trusted` batch's mean loss."""
    nudges = torch.zeros_like(losses, requires_grad=True)
    after = loss_after_step(network, (nudges * losses).sum(), 1.0, trusted)
    return -torch.autograd.grad(after, nudges)[0]
