"""The one form of network that methods see."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

BodyRunner = Callable[[nn.Module, Tensor, torch.dtype], Tensor]
# Set while several processes share a training. It is no attribute, so that copies follow it too.
splitter: ContextVar[BodyRunner | None] = ContextVar("splitter", default=None)


class Network(nn.Module):
    """A body that gives `width` features, and a linear head.

    Inputs are standardised features, images in [0, 1], or tokens. The body may run in reduced
    precision; the head, and so every loss, never does. `architecture` is the name from which a
    factory builds the same layers again, with no download.
    """

    def __init__(
        self,
        architecture: str,
        body: nn.Module,
        width: int,
        outputs: int,
        precision: torch.dtype = torch.float32,
        frozen: bool = False,
    ) -> None:
        super().__init__()
        self.architecture, self.width, self.precision = architecture, width, precision
        self.frozen = frozen
        self.compiled = False  # set by the loop for the length of a stage
        self.body = body.requires_grad_(False) if frozen else body
        self.head = nn.Linear(width, outputs)
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.frozen:
            self.body.eval()
        return self

    def features(self, x: Tensor) -> Tensor:
        split = splitter.get()
        if self.training and len(x) < 2:  # one row has no batch statistics
            with evaluating(*(m for m in self.body.modules() if isinstance(m, _BatchNorm))):
                return (split or body_features)(self.body, x, self.precision)
        run = split or (_compiled_features() if self.compiled and self.training else body_features)
        return run(self.body, x, self.precision)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.features(x))


def body_features(body: nn.Module, x: Tensor, precision: torch.dtype) -> Tensor:
    if precision == torch.float32:
        return body(x)
    with torch.autocast(x.device.type, precision):
        return body(x).float()


@cache
def _compiled_features() -> BodyRunner:
    """One for all networks: those with the same layers share their kernels."""
    return torch.compile(body_features, options={"deterministic": True})


class Normalise(nn.Module):
    """Centres and scales images. Three values per statistic also turn grey into colour."""

    def __init__(self, mean: Sequence[float] = (0.45,), deviation: Sequence[float] = (0.25,)):
        super().__init__()
        self.mean = nn.Buffer(torch.tensor(mean, dtype=torch.float32).view(-1, 1, 1))
        self.deviation = nn.Buffer(torch.tensor(deviation, dtype=torch.float32).view(-1, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.deviation


@contextmanager
def evaluating(*modules: nn.Module) -> Iterator[None]:
    """Evaluation mode for the block; afterwards each part has the mode that it had."""
    modes = [(part, part.training) for module in modules for part in module.modules()]
    for module in modules:
        module.eval()
    try:
        yield
    finally:
        for part, mode in modes:
            part.training = mode
