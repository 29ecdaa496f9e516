"""The built-in bodies. Each maker returns the layers and the number of features they give."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from labelsieve._utils.errors import InputError
from labelsieve.networks.network import Normalise

Shape = tuple[int, ...]
Body = tuple[nn.Module, int]

SMALL_IMAGE = 64  # up to this side, a network's first layers keep the resolution
SINGLE_INDEX = "single-index"
KNOTS = 512
_FLOOR = 1e-4  # on probabilities


def linear(shape: Shape) -> Body:
    layers = nn.Sequential(Normalise(), nn.Flatten()) if len(shape) == 3 else nn.Flatten()
    return layers, math.prod(shape)


def mlp(shape: Shape) -> Body:
    flat, inputs = linear(shape)
    layers = [flat, nn.Linear(inputs, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU()]
    return nn.Sequential(*layers), 128


def cnn(shape: Shape) -> Body:
    """Made for a CPU: strides in place of pooling, and no work at full resolution."""
    layers = [_block(shape[0], 32, stride=2, kernel=5)]
    layers += [_block(32, 32, stride=2) for _ in range(halvings(shape, 48))]
    layers += [_block(32, 48), _block(48, 96, stride=2), _block(96, 80)]
    # A coarse grid, not one global average: knowing where things are makes short runs far better.
    sides = [math.ceil(side / 2 ** (2 + halvings(shape, 48))) for side in shape[1:]]
    cells = [min(3, side) for side in sides]
    strides = [side // count for side, count in zip(sides, cells, strict=True)]
    kernel = [s - (c - 1) * stride for s, c, stride in zip(sides, cells, strides, strict=True)]
    pool = nn.AvgPool2d((kernel[0], kernel[1]), (strides[0], strides[1]))
    dense = [nn.Linear(80 * math.prod(cells), 48, bias=False), nn.BatchNorm1d(48), nn.ReLU()]
    return nn.Sequential(Normalise(), *layers, pool, nn.Flatten(), *dense), 48


def resnet9(shape: Shape) -> Body:
    """The layout of David Page's DAWNBench entry, with average pooling at the end."""

    def halve(inputs: int, outputs: int) -> nn.Module:
        convolution, *rest = _block(inputs, outputs)
        return nn.Sequential(convolution, nn.MaxPool2d(2, ceil_mode=True), *rest)

    def residual(width: int) -> nn.Module:
        return Residual(nn.Sequential(_block(width, width), _block(width, width)), nn.Identity())

    stride = 2 ** halvings(shape, SMALL_IMAGE)
    layers = [_block(shape[0], 64, stride, 2 * stride + 1), halve(64, 128), residual(128)]
    layers += [halve(128, 256), halve(256, 512), residual(512)]
    return nn.Sequential(Normalise(), *layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()), 512


def resnet(depth: int, shape: Shape) -> Body:
    """He et al., 2016. Small images get the usual CIFAR stem: 3 × 3, no stride, no pooling."""
    from torchvision.models import get_model

    model = get_model(f"resnet{depth}")
    kernel, stride = (3, 1) if max(shape[1:]) <= SMALL_IMAGE else (7, 2)
    stem = _block(shape[0], 64, stride, kernel)
    nn.init.kaiming_normal_(next(stem.parameters()), mode="fan_out", nonlinearity="relu")
    pool = nn.Identity() if stride == 1 else model.maxpool
    stages = [model.layer1, model.layer2, model.layer3, model.layer4, model.avgpool]
    return nn.Sequential(Normalise(), stem, pool, *stages, nn.Flatten()), model.fc.in_features


def wide_resnet(depth: int, widening: int, shape: Shape) -> Body:
    """Zagoruyko and Komodakis, 2016, without dropout."""
    if depth < 10 or (depth - 4) % 6 or widening < 1:
        raise InputError(
            f"There is no wrn-{depth}-{widening}: the depth must be 10, 16, 22, 28 and so on, and "
            "the widening at least 1, as in wrn-28-2."
        )
    stride = 2 ** halvings(shape, SMALL_IMAGE)
    layers: list[nn.Module] = [_convolution(shape[0], 16, stride, 2 * stride + 1)]
    inputs = 16
    for group in range(3):
        width = 16 * widening * 2**group
        for block in range((depth - 4) // 6):
            layers.append(_wide_block(inputs, width, 2 if group and not block else 1))
            inputs = width
    layers += [*_activation(inputs), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(Normalise(), *layers), inputs


DENSE: dict[str, Callable[[Shape], Body]] = {"linear": linear, "mlp": mlp}
CONVOLUTIONAL: dict[str, Callable[[Shape], Body]] = {
    "cnn": cnn,
    "resnet9": resnet9,
    **{f"resnet{depth}": partial(resnet, depth) for depth in (18, 34, 50)},
}


class Residual(nn.Module):
    def __init__(self, branch: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.branch, self.shortcut = branch, shortcut

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x) + self.shortcut(x)


def halvings(shape: Shape, side: int) -> int:
    """How often an image must be halved to fit this side."""
    return max(0, math.ceil(math.log2(max(shape[1:]) / side)))


def _convolution(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Module:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)


def _activation(width: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(width), nn.ReLU(inplace=True)]


def _block(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(_convolution(inputs, outputs, stride, kernel), *_activation(outputs))


def _wide_block(inputs: int, outputs: int, stride: int) -> nn.Module:
    branch = [*_block(inputs, outputs, stride), _convolution(outputs, outputs)]
    if inputs == outputs and stride == 1:
        return Residual(nn.Sequential(*_activation(inputs), *branch), nn.Identity())
    projected = Residual(nn.Sequential(*branch), _convolution(inputs, outputs, stride, 1))
    return nn.Sequential(*_activation(inputs), projected)


class SingleIndex(nn.Module):
    """The Isotron's model. Its one feature is the log-odds of u(w·x), for a learned link u.

    u is linear between knots and flat beyond them.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.direction = nn.Parameter(torch.zeros(math.prod(shape)))
        self.knots = nn.Buffer(torch.linspace(-8, 8, KNOTS))
        self.chances = nn.Buffer(self.knots.sigmoid())  # stored models have this name

    def forward(self, x: Tensor) -> Tensor:
        scores = x.flatten(1) @ self.direction
        right = torch.searchsorted(self.knots, scores.detach()).clamp(1, KNOTS - 1)
        start, end = self.knots[right - 1], self.knots[right]
        along = ((scores - start) / (end - start).clamp(min=1e-12)).clamp(0, 1)
        return self.chances[right - 1].lerp(self.chances[right], along).logit(_FLOOR)[:, None]
