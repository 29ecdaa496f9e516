"""The robust ResNet: each residual block takes a short step."""

from typing import Any

from torch import Tensor, nn

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import checked
from labelsieve._utils.records import SystemRecord
from labelsieve.networks.short_steps import STEP, robust_mlp, robust_resnet, shorten_steps


class RobustResNet(nn.Module):
    """A deep residual network for noisy inputs, whose blocks are ReLU(shortcut(x) + h·F(x)).

    It is no defence against wrong labels. As a `network`, it is named `"robust-resnet-110"` for
    images and `"robust-mlp-110"` for rows of features. Any built-in residual network takes a step,
    as in `"resnet18[step=0.1]"`.

    Args:
        inputs: The number of features, or an image's (channels, height, width).
        classes: The number of outputs.
        depth: In layers: 6n + 2 for images, and 2n + 2 for features.
        step: h. With 1 it is an ordinary ResNet; a shallow one with a small step underfits.
        width: Of the blocks; for images, of the first third of them. If not given 16 for images,
            and 64 for features.
        batch_norm: Whether each layer of a block has it.

    Examples:
        >>> import torch
        >>> from labelsieve.beyond import RobustResNet
        >>> network = RobustResNet((3, 32, 32), classes=10, depth=20, step=0.1)
        >>> network(torch.rand(4, 3, 32, 32)).shape
        torch.Size([4, 10])
    """

    def __init__(
        self,
        inputs: int | tuple[int, ...],
        classes: int,
        depth: int = 110,
        step: float = STEP,
        *,
        width: int | None = None,
        batch_norm: bool = True,
    ) -> None:
        super().__init__()
        sides = inputs if isinstance(inputs, tuple | list) else (inputs,)
        shape = tuple(checked("inputs", side, int, ge=1) for side in sides)
        if len(shape) not in (1, 3):
            raise InputError(f"inputs must be a number or (channels, height, width); got {shape}.")
        layout: dict[str, Any] = {"batch_norm": checked("batch_norm", batch_norm, bool)}
        if width is not None:
            layout["width"] = checked("width", width, int, ge=1)
        make = robust_resnet if len(shape) == 3 else robust_mlp
        self.body, features = make(checked("depth", depth, int), shape, **layout)
        shorten_steps(self.body, step)
        self.head = nn.Linear(features, checked("classes", classes, int, ge=1))

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x))


RECORD = SystemRecord(
    name="robust-resnet",
    method=RobustResNet,
    family="beyond labels",
    paper="Zhang, Han, Wynter, Low and Kankanhalli, Towards Robust ResNet: A Small Step but a "
    "Giant Leap, IJCAI 2019",
    idea="A residual block is one Euler step. A short step keeps a deep network stable, and stops "
    "noise in the inputs from growing from block to block.",
    departures=(
        "It is a network, so the method and its recipe decide how it is trained.",
        "For rows of features the blocks are dense. There is none for characters of text.",
    ),
    source="Checked against a description of the authors' code, zjfheart/Robust-ResNet.",
    needs=("noisy inputs with right labels",),
)
