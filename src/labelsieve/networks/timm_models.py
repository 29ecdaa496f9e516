"""Any of timm's models as a body, fresh or pretrained."""

import json
from typing import Any

import torch
from torch import nn

from labelsieve._utils.errors import InputError
from labelsieve._utils.hub import find_model, hushed, timm_repository, timm_settings
from labelsieve._utils.paths import as_path
from labelsieve.networks.bodies import Shape
from labelsieve.networks.network import Normalise, evaluating

PREFIX = "timm:"  # tells timm's resnet18 from the built-in one
MIN_SIDE = 64  # these models shrink an image 32-fold, so smaller ones are enlarged first
_OPTION = "--network"


def timm_body(name: str, shape: Shape, pretrained: bool) -> tuple[nn.Module, int, str]:
    """The layers, their width, and a name that rebuilds them without the model's files."""
    with hushed():
        import timm

    name, _, text = name.removeprefix(PREFIX).partition(" {")
    channels = 3 if shape[0] == 1 else shape[0]
    folder = None
    if pretrained or "/" in name or as_path(name).is_dir():
        repository = name if as_path(name).is_dir() else timm_repository(name, _OPTION)
        folder = find_model(repository, _OPTION)
    elif not timm.is_model(name):
        raise InputError(
            f"There is no network {name!r}. Use linear, mlp, cnn, resnet9, resnet18, resnet34, "
            "resnet50, wrn-DEPTH-WIDTH, robust-resnet-DEPTH, robust-mlp-DEPTH, a name from "
            "timm.list_models(), or a timm model's folder. The built-in residual networks take a "
            "step, as in resnet18[step=0.1]."
        )
    try:
        arguments = json.loads("{" + text) if text else {}
        name = name.partition(".")[0]  # what follows only names a set of weights
        if folder:
            name, _, _ = timm_settings(folder, _OPTION)
            arguments = json.loads((folder / "config.json").read_bytes()).get("model_args", {})
        layout: dict[str, Any] = {"num_classes": 0, "in_chans": channels}
        model: Any
        with hushed():
            if pretrained:
                model = timm.create_model(f"local-dir:{folder}", pretrained=True, **layout)
            else:
                model = timm.models.model_entrypoint(name)(pretrained=False, **arguments | layout)
        preparation = _preparation(model.pretrained_cfg, channels)
        body = nn.Sequential(preparation, _resizing(name, arguments, shape), model)
        with evaluating(body), torch.no_grad():
            _, width = body(torch.zeros(1, *shape)).shape
    except InputError:
        raise
    except Exception as error:  # timm's builders and a damaged file raise many types
        raise InputError(
            f"The timm model {name} cannot be built for images of shape {shape}: {error}\n"
            "Fetch its files again, or choose another image size or network."
        ) from error
    return body, width, PREFIX + name + (f" {json.dumps(arguments)}" if arguments else "")


def _preparation(settings: dict[str, Any], channels: int) -> Normalise:
    """The weights' own statistics, averaged if they are for other channels."""
    statistics = (settings.get("mean", (0.45,)), settings.get("std", (0.25,)))
    return Normalise(
        *(s if len(s) == channels else [sum(s) / len(s)] * channels for s in statistics)
    )


def _resizing(name: str, arguments: dict[str, Any], shape: Shape) -> nn.Module:
    """Depends on the name alone, so that a rebuilt network resizes as the trained one did."""
    import timm

    size = tuple(max(side, MIN_SIDE) for side in shape[1:])
    settings = timm.get_pretrained_cfg(name)
    if settings and settings.fixed_input_size:
        sides = arguments.get("img_size", settings.input_size[1:])
        size = (sides, sides) if isinstance(sides, int) else tuple(sides)
    return nn.Identity() if size == shape[1:] else nn.Upsample(size, mode="bilinear")
