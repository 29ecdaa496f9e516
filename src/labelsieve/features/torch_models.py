"""Loading pretrained networks into PyTorch, from their weights and never from their code."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labelsieve._utils.errors import InputError
from labelsieve._utils.hub import TIMM_WEIGHTS, hushed, quiet_transformers, timm_settings

if TYPE_CHECKING:
    import torch

IMAGE_OPTION = "--image-encoder"
_CLIP_WEIGHTS = "open_clip_model.safetensors"


@contextmanager
def loading(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except ImportError as error:
        raise InputError(
            f"The encoder in {folder} needs a package that is not installed: {error}\n"
            "Install it, or choose another encoder."
        ) from error
    except Exception as error:  # a damaged file surfaces as any of a dozen types
        raise InputError(
            f"The encoder in {folder} cannot be loaded: {error}\n"
            "Fetch its files again, or choose another encoder."
        ) from error


@lru_cache(maxsize=8)
def load(
    build: Callable[..., Any],
    folder: Path,
    files: str,  # makes a changed folder miss the memo
    device: torch.device,
    dtype: torch.dtype,
    *settings: int,
) -> Any:
    import torch

    # Building a network draws initial weights from the global generator.
    with hushed(), torch.random.fork_rng(devices=[]), loading(folder):
        network = build(folder, *settings)
    return network.to(device=device, dtype=dtype).eval()


def check_supported(folder: Path) -> None:
    import transformers

    file = folder / "config.json"
    config = json.loads(file.read_bytes()) if file.is_file() else {}
    kind = config.get("model_type")
    is_built_in = any(hasattr(transformers, name) for name in config.get("architectures") or ())
    # Without its code, such a model may still load as the type that it names, with random weights.
    if "AutoModel" in config.get("auto_map", ()) and not is_built_in:
        why = "it needs code of its own, and labelsieve never runs a model's code"
    elif "architecture" in config or ("image_size" in config and "vocab_size" not in config):
        why = "it reads images, not texts"
    elif kind and kind not in transformers.CONFIG_MAPPING:
        why = f"transformers {transformers.__version__} does not know its type, {kind!r}"
    else:
        return
    raise InputError(
        f"The encoder in {folder} is not supported: {why}. Give --text-encoder another."
    )


def text_model(folder: Path, max_tokens: int) -> Any:
    from sentence_transformers import SentenceTransformer

    with quiet_transformers():
        check_supported(folder)
        model = SentenceTransformer(
            str(folder),
            device="cpu",
            local_files_only=True,
            trust_remote_code=False,
            model_kwargs={"use_safetensors": True},
        )
    model.max_seq_length = min(model.max_seq_length or max_tokens, max_tokens)
    return model


def image_weights(folder: Path) -> str:
    """timm's CLIP repositories hold safetensors only under OpenCLIP's name."""
    clip_alone = (folder / _CLIP_WEIGHTS).is_file() and not (folder / TIMM_WEIGHTS).is_file()
    return _CLIP_WEIGHTS if clip_alone else TIMM_WEIGHTS


def image_model(folder: Path, size: int | None = None) -> Any:
    import timm

    architecture, _, fixed_size = timm_settings(folder, IMAGE_OPTION, image_weights(folder))
    if not timm.is_model(architecture):
        raise InputError(
            f"The encoder in {folder} is not supported: timm {timm.__version__} does not know "
            f"{architecture!r}. Upgrade timm, or give --image-encoder another."
        )
    settings: dict[str, Any] = {}
    if fixed_size:
        settings = {"img_size": size} if size else {"dynamic_img_size": True}
    if image_weights(folder) == _CLIP_WEIGHTS:  # named, or timm would prefer a pickle beside it
        settings["pretrained_cfg_overlay"] = {"source": "", "file": str(folder / _CLIP_WEIGHTS)}
        # OpenAI's weights were trained with QuickGELU, which only OpenCLIP's settings record.
        file = folder / "open_clip_config.json"
        if file.is_file() and json.loads(file.read_bytes())["model_cfg"].get("quick_gelu"):
            settings["act_layer"] = "quick_gelu"
    return timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0, **settings)
