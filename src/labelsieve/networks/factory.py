"""Making fresh networks of one kind for one shape of input."""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import nn

from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import fast_dtype
from labelsieve.networks.bodies import (
    CONVOLUTIONAL,
    DENSE,
    SINGLE_INDEX,
    SMALL_IMAGE,
    SingleIndex,
    wide_resnet,
)
from labelsieve.networks.custom import CUSTOM, custom_body
from labelsieve.networks.network import Network
from labelsieve.networks.short_steps import STEP, robust_mlp, robust_resnet, shorten_steps
from labelsieve.networks.text_models import transformer_body
from labelsieve.networks.timm_models import timm_body
from labelsieve.networks.variants import VARIANTS

Architecture = str | Callable[..., Any]


def reads_features(architecture: Architecture | None) -> bool:
    """Whether it names a built-in dense network."""
    name = architecture.partition("[")[0] if isinstance(architecture, str) else ""
    return name in DENSE or name.startswith("robust-mlp-")


def default_architecture(shape: tuple[int, ...], device: torch.device) -> str:
    """A network that this device trains from scratch in minutes."""
    if len(shape) != 3:
        return "mlp"
    if device.type == "cpu":
        return "cnn"
    return "resnet9" if max(shape[1:]) <= SMALL_IMAGE else "resnet18"


@dataclass(frozen=True, repr=False)
class NetworkFactory:
    architecture: Architecture  # a name, a model's folder, a module, or a maker of modules
    shape: tuple[int, ...]  # of one input: (features,), (channels, height, width), or () for tokens
    device: torch.device
    pretrained: bool = False  # start from a named model's weights, or from a module's own
    frozen: bool = False  # train the head alone

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(self.shape))
        if isinstance(self.architecture, os.PathLike):
            object.__setattr__(self, "architecture", os.fspath(self.architecture))
        if not (isinstance(self.architecture, str) or callable(self.architecture)):
            raise InputError(
                "network must be a name, a torch module, or a function that makes one; "
                f"got {self.architecture!r}."
            )
        starts_random = isinstance(self.architecture, str | nn.Module) and not self.pretrained
        if self.frozen and starts_random:
            raise InputError(
                "A frozen network would keep its random weights. Ask for pretrained ones too."
            )

    def __call__(self, outputs: int, architecture: str | None = None) -> Network:
        """Draws its weights from torch's generator, which a run has forked and seeded.

        A network of another `architecture` than the factory's is neither pretrained nor frozen.
        """
        variant, _, unchanged = (architecture or "").partition("+")
        if variant in VARIANTS:
            return VARIANTS[variant](self(outputs, unchanged), self.shape)
        own = architecture in (None, CUSTOM, self.architecture)
        name = self.architecture if own or architecture is None else architecture
        if isinstance(name, str):
            body, width, name = self._named(name, own and self.pretrained)
        else:
            body, width = custom_body(name, self.shape, outputs, self.pretrained)
            name = CUSTOM
        deep = not reads_features(name) and name not in (CUSTOM, SINGLE_INDEX)
        if deep:
            body.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        # float16 would need loss scaling in every method's update.
        reduced = deep and fast_dtype(self.device) == torch.bfloat16
        precision = torch.bfloat16 if reduced else torch.float32
        return Network(name, body, width, outputs, precision, own and self.frozen).to(self.device)

    def __repr__(self) -> str:
        """The same in every process: it is part of a checkpoint's fingerprint."""
        name = self.architecture if isinstance(self.architecture, str) else self._custom_digest()
        return (
            f"NetworkFactory({name!r}, {self.shape}, {str(self.device)!r}, "
            f"pretrained={self.pretrained}, frozen={self.frozen})"
        )

    def _named(self, name: str, pretrained: bool) -> tuple[nn.Module, int, str]:
        if name == CUSTOM:
            raise InputError("This network is the user's own. Give its factory as network=.")
        if not self.shape:
            return transformer_body(name, pretrained)
        if name == SINGLE_INDEX:
            return SingleIndex(self.shape), 1, name
        if not reads_features(name) and len(self.shape) != 3:
            raise InputError(
                f"The network {name!r} cannot read rows of features. Use mlp, linear or a module "
                "of your own; the other networks read only images, or only texts."
            )
        plain, step = name, None
        if stepped := re.fullmatch(r"(.+)\[step=(-?\d*\.?\d+(?:e-?\d+)?)]", name):
            plain, step = stepped[1], float(stepped[2])
        make = (DENSE | CONVOLUTIONAL).get(plain)
        if sizes := re.fullmatch(r"wrn-(\d+)-(\d+)", plain):
            make = partial(wide_resnet, int(sizes[1]), int(sizes[2]))
        if robust := re.fullmatch(r"robust-(resnet|mlp)-(\d+)", plain):
            make = partial(robust_mlp if robust[1] == "mlp" else robust_resnet, int(robust[2]))
            step = STEP if step is None else step
        if make is None or (pretrained and name in ("resnet18", "resnet34", "resnet50")):
            return timm_body(name, self.shape, pretrained)
        if pretrained:
            raise InputError(
                f"There are no pretrained weights for {name}. Train it from scratch, or name a "
                "timm model such as resnet18."
            )
        body, width = make(self.shape)
        if step is not None:
            shorten_steps(body, step)
        return body, width, name

    def _custom_digest(self) -> str:
        """Of the layers and of the weights that they start from under one seed."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            body = self(2).body
        digest = hashlib.sha256(re.sub(r" at 0x\w+", "", repr(body)).encode())
        for weights in body.parameters():
            digest.update(weights.detach().cpu().numpy().tobytes())
        return f"{CUSTOM}-{digest.hexdigest()[:16]}"
