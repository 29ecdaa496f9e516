"""One training on several ranks, with no method knowing of it.

Every rank holds the same batch, random numbers and per-row state. Only a network's body is split:
it runs on the rank's part of the rows, and the features are joined again. So each loss, selection
and buffer is that of one process, and DistributedDataParallel averages the bodies' gradients.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.autograd import Function
from torch.nn.parallel import DistributedDataParallel
from torch.overrides import TorchFunctionMode

from labelsieve._utils.errors import InputError
from labelsieve.networks.network import body_features, splitter
from labelsieve.training.ranks import joined, own_part

_DRIFT = 1e-5  # in any averaged weight, between ranks; far more than rounding leaves


class Replicas:
    def __init__(self) -> None:
        self._averaged: dict[nn.Module, DistributedDataParallel] = {}
        self._seed, self._passes = 0, 0

    @contextmanager
    def splitting(self) -> Iterator[None]:
        """Every network's passes in this block are split, those of copies and teachers too."""
        token = splitter.set(self._features)
        try:
            yield
        finally:
            splitter.reset(token)
            self.release()

    def release(self) -> None:
        """After a stage, since the next may freeze a body or drop it."""
        self._averaged.clear()

    def agree(self, stage: nn.Module, device: torch.device) -> None:
        """Give all ranks the state of rank 0: a GPU may round the unsplit parts differently."""
        weights = [p.detach() for body in self._averaged for p in body.parameters()]
        before = [weight.clone() for weight in weights]
        values = list(stage.state_dict().values())
        for dtype in dict.fromkeys(value.dtype for value in values):  # few messages, not many
            alike = [value for value in values if value.dtype == dtype]
            distributed.broadcast(flat := torch.cat([value.flatten() for value in alike]), 0)
            for value, received in zip(alike, flat.split([v.numel() for v in alike]), strict=True):
                value.copy_(received.view(value.shape))
        apart = torch.zeros(1, device=device)
        for own, first in zip(before, weights, strict=True):
            apart += ((own - first).abs() > _DRIFT * (1 + first.abs())).any()
        distributed.all_reduce(apart)
        if apart:
            raise InputError(
                "The processes' weights have come apart. Under torchrun, a method must take a "
                "network's gradients by one backward() after its forward passes. Train in one "
                "process."
            )

    def _features(self, body: nn.Module, x: Tensor, precision: torch.dtype) -> Tensor:
        if torch.is_grad_enabled() and any(p.requires_grad for p in body.parameters()):
            if body not in self._averaged:
                self._averaged[body] = _averaging(body)
            body = self._averaged[body]
        if len(x) < 2 * distributed.get_world_size():  # all do all of it; the average is the same
            return body_features(body, x, precision)
        with self._own_draws(x.device), _WholeBatchNorm():
            part = body_features(body, _Split.apply(x), precision)
        return _Join.apply(part, len(x))

    @contextmanager
    def _own_draws(self, device: torch.device) -> Iterator[None]:
        """Dropout differs between ranks, and leaves the stream that they share where it was."""
        if self._seed != torch.initial_seed():  # a new epoch, which a resumed run also sees
            self._seed, self._passes = torch.initial_seed(), 0
        self._passes += 1
        cuda = device.type == "cuda"
        generator = torch.cuda.default_generators[device.index] if cuda else torch.default_generator
        state = generator.get_state()
        generator.manual_seed(hash((self._seed, self._passes, distributed.get_rank())))
        try:
            yield
        finally:
            generator.set_state(state)


def _averaging(body: nn.Module) -> DistributedDataParallel:
    # Older torch lacks the newer name of broadcast_buffers.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return DistributedDataParallel(body, broadcast_buffers=False, find_unused_parameters=True)


class _Split(Function):
    """Attacks need the gradient of every row's input."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.rows = len(x)
        return own_part(x).clone()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return joined(gradient, context.rows) / distributed.get_world_size()


class _Join(Function):
    @staticmethod
    def forward(context: Any, part: Tensor, rows: int) -> Tensor:
        return joined(part, rows).clone()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        if torch.is_grad_enabled():
            raise InputError(
                "This method takes second derivatives, which DistributedDataParallel cannot "
                "average. Run it without torchrun."
            )
        # The parts' gradients must add up, and they are about to be averaged.
        return own_part(gradient) * distributed.get_world_size(), None


class _Sum(Function):
    """torch's own differentiable all_reduce is deprecated, and its successor is private."""

    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        distributed.all_reduce(total := values.clone())
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return _Sum.apply(gradient.contiguous())


class _WholeBatchNorm(TorchFunctionMode):
    """Statistics over all ranks' rows. SyncBatchNorm needs a GPU, and replaces the layers."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        chosen = _batch_norm if function is nn.functional.batch_norm else function
        return chosen(*args, **(kwargs or {}))


def _batch_norm(
    x: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    if not training:
        return nn.functional.batch_norm(x, running_mean, running_var, weight, bias, eps=eps)
    values = x.float()
    variance, mean = (v.double() for v in torch.var_mean(values, (0, *range(2, x.ndim)), False))
    moments = torch.stack([torch.ones_like(mean), mean, variance + mean**2])
    count, total, squares = _Sum.apply(moments * (x.numel() // x.shape[1]))
    mean = total / count
    variance = (squares / count - mean**2).clamp(min=0)
    if running_mean is not None and running_var is not None:
        with torch.no_grad():
            running_mean.lerp_(mean.float(), momentum)
            running_var.lerp_((variance * count / (count - 1)).float(), momentum)
    scale = (variance + eps).rsqrt() * (1 if weight is None else weight)
    shift = (0 if bias is None else bias) - mean * scale
    shape = (-1, *[1] * (x.ndim - 2))
    return torch.addcmul(shift.float().view(shape), values, scale.float().view(shape)).to(x.dtype)
