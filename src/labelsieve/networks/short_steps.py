"""Residual blocks that take a short step: shortcut(x) + h·F(x) (Zhang et al., IJCAI 2019)."""

from torch import Tensor, nn

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked
from labelsieve.networks.bodies import SMALL_IMAGE, Body, Residual, Shape, halvings, linear
from labelsieve.networks.network import Normalise

STEP = 0.1


def shorten_steps(body: nn.Module, step: float) -> None:
    """h goes after a branch's last batch norm, which would otherwise cancel it."""
    step = checked("step", step, ge=0, le=1)
    ends = [
        (block, end)
        for block in body.modules()
        # Our own blocks, and the two kinds in torchvision.
        if (end := next((n for n in ("branch", "bn3", "bn2") if hasattr(block, n)), None))
    ]
    if not ends:
        raise InputError("step is for a residual network, such as resnet18 or robust-mlp-110.")
    for block, end in ends:
        block.add_module(end, nn.Sequential(block.get_submodule(end), _Step(step)))


def robust_resnet(depth: int, shape: Shape, width: int = 16, batch_norm: bool = True) -> Body:
    """He et al.'s layout for CIFAR, with steps of 1 until they are shortened."""

    def layer(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=not batch_norm)
        return nn.Sequential(convolution, *[nn.BatchNorm2d(outputs)] * batch_norm)

    stride = 2 ** halvings(shape, SMALL_IMAGE)
    layers = [Normalise(), layer(shape[0], width, stride, 2 * stride + 1), nn.ReLU()]
    for group in range(3):
        for block in range(_blocks(depth, 6)):
            inputs, stride = width, 2 if group and not block else 1
            width *= stride
            branch = nn.Sequential(layer(inputs, width, stride), nn.ReLU(), layer(width, width))
            shortcut = nn.Identity() if stride == 1 else layer(inputs, width, stride, 1)
            layers += [Residual(branch, shortcut), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()), width


def robust_mlp(depth: int, shape: Shape, width: int = 64, batch_norm: bool = True) -> Body:
    """The same with dense layers of one width."""

    def layer() -> nn.Module:
        dense = nn.Linear(width, width, bias=not batch_norm)
        return nn.Sequential(dense, *[nn.BatchNorm1d(width)] * batch_norm)

    flat, inputs = linear(shape)
    layers = [flat, nn.Linear(inputs, width), nn.ReLU()]
    for _ in range(_blocks(depth, 2)):
        layers += [Residual(nn.Sequential(layer(), nn.ReLU(), layer()), nn.Identity()), nn.ReLU()]
    return nn.Sequential(*layers), width


def _blocks(depth: int, layers: int) -> int:
    if depth <= 2 or (depth - 2) % layers:
        raise InputError(f"The depth must be {layers}n + 2, such as 20, 56 or 110; got {depth}.")
    return (depth - 2) // layers


class _Step(nn.Module):
    def __init__(self, length: float) -> None:
        super().__init__()
        self.length = length

    def forward(self, x: Tensor) -> Tensor:
        return self.length * x

    def extra_repr(self) -> str:
        return str(self.length)
