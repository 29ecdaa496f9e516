"""Pretrained networks that turn texts and images into vectors of unit length."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from labelsieve._utils.cluster import is_connected, spread
from labelsieve._utils.effort import DEFAULT_IMAGE_ENCODER
from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import best_device, fast_dtype
from labelsieve._utils.hub import (
    TIMM_WEIGHTS,
    find_model,
    fingerprint,
    hushed,
    quiet_transformers,
    timm_repository,
    timm_settings,
)
from labelsieve._utils.paths import StrPath, as_path
from labelsieve.features.cache import Batches, embed_through_cache
from labelsieve.io.images import Images
from labelsieve.io.media import Media

if TYPE_CHECKING:
    import torch

DINOV2_SIZE = 126  # 9 × 9 patches; its native 518 pixels cost 20 times as much
MAX_TOKENS = 256
MAX_CHARACTERS = 8 * MAX_TOKENS  # cut first, so that a huge cell is never tokenised whole
TEXTS_IN_SHARD, IMAGES_IN_SHARD = 4096, 256
_CLIP_WEIGHTS = "open_clip_model.safetensors"
_IMAGE_OPTION = "--image-encoder"
_DECODED_AT_ONCE = 64
_COUNTED_AT_ONCE = 2048


class TextEncoder:
    """A sentence-transformers model, by its name on the hub or from a folder."""

    def __init__(self, name_or_folder: StrPath) -> None:
        self.name = _lasting_name(name_or_folder)
        # E5 models were trained with a prefix on every text.
        self.prefix = "query: " if re.search(r"\be5[-_](small|base|large)", self.name) else ""

    def folder(self) -> Path:
        return find_model(self.name, "--text-encoder")

    def embed(self, texts: Sequence[str] | np.ndarray) -> np.ndarray:
        """An n × d float32 array with rows of unit length."""
        folder, device = self.folder(), best_device()
        files, dtype = fingerprint(folder), fast_dtype(device)
        model = partial(_load, _text_model, folder, files, device, dtype)

        def encoded(position: int) -> bytes:  # a tokeniser refuses lone surrogates
            return (self.prefix + texts[position][:MAX_CHARACTERS]).encode(errors="replace")

        def encode(batch: list[str]) -> np.ndarray:
            network = model()
            with hushed():
                vectors = network.encode(
                    batch, batch_size=len(batch), convert_to_tensor=True, show_progress_bar=False
                )
            return _unit_rows(vectors, self.name)

        def compute(positions: list[int]) -> Batches:
            wanted = [encoded(position).decode() for position in positions]
            budget = 2048 if device.type == "cpu" else 32768
            for batch in batches_by_length(_token_counts(model(), wanted), budget):
                yield [positions[i] for i in batch], encode([wanted[i] for i in batch])

        return embed_through_cache(
            f"text {files} {MAX_TOKENS} {dtype}",
            [hashlib.sha256(encoded(position)).digest() for position in range(len(texts))],
            partial(_in_shards, self, texts) if is_connected() else compute,
            lambda: encode([""]).shape[1],
            f"Embedding texts with {Path(self.name).name}",
        )


class ImageEncoder:
    """A timm model, by name or from a folder. Whole images are resized to `size` × `size`."""

    def __init__(
        self, name_or_folder: StrPath = DEFAULT_IMAGE_ENCODER, size: int | None = None
    ) -> None:
        self.name = _lasting_name(name_or_folder)
        self._size = size

    def folder(self) -> Path:
        return find_model(timm_repository(self.name, _IMAGE_OPTION), _IMAGE_OPTION)

    @property
    def size(self) -> int:
        if self._size is None:
            folder = self.folder()
            architecture, native, _ = timm_settings(folder, _IMAGE_OPTION, _image_weights(folder))
            self._size = DINOV2_SIZE if "dinov2" in architecture else native
        return self._size

    def of_any_size(self, device: torch.device, dtype: torch.dtype) -> Any:
        """The network, built for images of any width and height."""
        folder = self.folder()
        return _load(_image_model, folder, fingerprint(folder), device, dtype)

    def embed(self, images: Images) -> np.ndarray:
        """An n × d float32 array with rows of unit length, or of zeros for a damaged image."""
        import torch

        folder, device, size = self.folder(), best_device(), self.size
        files, dtype = fingerprint(folder), fast_dtype(device)
        model = partial(_load, _image_model, folder, files, device, dtype, size)

        def encode(pixels: np.ndarray) -> np.ndarray:
            network = model()
            mean, std = (
                torch.tensor(network.pretrained_cfg[key], device=device) for key in ("mean", "std")
            )
            with torch.inference_mode():
                batch = (torch.from_numpy(pixels).to(device) / 255 - mean) / std
                return _unit_rows(network(batch.permute(0, 3, 1, 2).to(dtype)), self.name)

        def compute(positions: list[int]) -> Batches:
            batch_size = max(1, (32 if device.type == "cpu" else 512) * DINOV2_SIZE**2 // size**2)
            readable = decoded(images, positions, size)
            while batch := list(islice(readable, min(batch_size, 512))):
                yield [i for i, _ in batch], encode(np.stack([pixels for _, pixels in batch]))

        return embed_through_cache(
            f"image {files} {size} {dtype}",
            [images.digest(position) for position in range(len(images))],
            partial(_in_shards, self, images) if is_connected() else compute,
            lambda: encode(np.zeros((1, size, size, 3), np.uint8)).shape[1],
            "Embedding images",
        )


class Encoder(Protocol):
    name: str

    def folder(self) -> Path: ...

    def embed(self, items: Any, /) -> np.ndarray: ...


def _in_shards(encoder: Encoder, items: Any, positions: list[int]) -> Batches:
    """On a Ray cluster. The items travel too, so a worker needs only the encoder's files."""
    media = isinstance(items, Media)
    size, files = IMAGES_IN_SHARD if media else TEXTS_IN_SHARD, fingerprint(encoder.folder())

    def piece(shard: np.ndarray) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
        content = items.detached(shard) if media else [items[position] for position in shard]
        return shard, partial(_embed_shard, encoder, files, content)

    shards = np.split(np.array(positions), range(size, len(positions), size))
    for shard, vectors in spread(map(piece, shards)):
        if isinstance(vectors, Exception):
            raise vectors
        if (readable := vectors.any(axis=1)).any():  # a damaged image is never cached
            yield shard[readable].tolist(), vectors[readable]


def _embed_shard(encoder: Encoder, files: str, items: Any) -> np.ndarray:
    if fingerprint(encoder.folder()) != files:
        raise InputError(f"The files of {encoder.name} differ. Copy the same ones to every node.")
    return np.array(encoder.embed(items))


def batches_by_length(lengths: np.ndarray, budget: int) -> Iterator[np.ndarray]:
    """Positions in batches of one length each, within `budget` tokens.

    Padding would waste work, and make the rounding of a text's vector depend on its neighbours.
    """
    for length in np.unique(lengths)[::-1]:
        positions = np.flatnonzero(lengths == length)
        count = max(1, budget // max(1, int(length)))
        for start in range(0, len(positions), count):
            yield positions[start : start + count]


def decoded(
    images: Images, positions: Sequence[int], size: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Each readable image's position and its size × size × 3 bytes, decoded in threads."""
    from PIL.Image import Resampling

    def decode(position: int) -> np.ndarray | None:
        image = images.open(position, size)
        return None if image is None else np.asarray(image.resize((size, size), Resampling.BICUBIC))

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
        for start in range(0, len(positions), _DECODED_AT_ONCE):
            chunk = positions[start : start + _DECODED_AT_ONCE]
            for position, pixels in zip(chunk, threads.map(decode, chunk), strict=True):
                if pixels is not None:
                    yield position, pixels


def _lasting_name(name_or_folder: StrPath) -> str:
    """A folder's path is made absolute, so that a stored model works from anywhere."""
    name = os.fspath(name_or_folder)
    if not name:
        raise InputError("The encoder's name is empty. Give a model's name or a folder.")
    path = as_path(name)
    return str(path.absolute()) if path.is_dir() else name


def _token_counts(model: Any, texts: list[str]) -> np.ndarray:
    counts: list[int] = []
    for start in range(0, len(texts), _COUNTED_AT_ONCE):
        chunk = texts[start : start + _COUNTED_AT_ONCE]
        tokens = model.tokenizer(chunk, truncation=True, max_length=model.max_seq_length)
        counts += map(len, tokens["input_ids"])
    return np.array(counts)


def _unit_rows(output: torch.Tensor, name: str) -> np.ndarray:
    vectors = output.float().cpu().numpy()
    if not np.isfinite(vectors).all():
        raise InputError(
            f"The encoder {name} gave values that are not finite. "
            "Set LABELSIEVE_PRECISION=float32, or choose another encoder."
        )
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


@lru_cache(maxsize=8)
def _load(
    build: Callable[..., Any],
    folder: Path,
    files: str,  # makes a changed folder miss the memo
    device: torch.device,
    dtype: torch.dtype,
    *settings: int,
) -> Any:
    import torch

    # Building a network draws initial weights from the global generator.
    with hushed(), torch.random.fork_rng(devices=[]):
        try:
            network = build(folder, *settings)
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
    return network.to(device=device, dtype=dtype).eval()


def _check_supported(folder: Path) -> None:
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


def _text_model(folder: Path) -> Any:
    from sentence_transformers import SentenceTransformer

    with quiet_transformers():
        _check_supported(folder)
        model = SentenceTransformer(
            str(folder),
            device="cpu",
            local_files_only=True,
            trust_remote_code=False,
            model_kwargs={"use_safetensors": True},
        )
    model.max_seq_length = min(model.max_seq_length or MAX_TOKENS, MAX_TOKENS)
    return model


def _image_weights(folder: Path) -> str:
    """timm's CLIP repositories hold safetensors only under OpenCLIP's name."""
    clip_alone = (folder / _CLIP_WEIGHTS).is_file() and not (folder / TIMM_WEIGHTS).is_file()
    return _CLIP_WEIGHTS if clip_alone else TIMM_WEIGHTS


def _image_model(folder: Path, size: int | None = None) -> Any:
    import timm

    architecture, _, fixed_size = timm_settings(folder, _IMAGE_OPTION, _image_weights(folder))
    if not timm.is_model(architecture):
        raise InputError(
            f"The encoder in {folder} is not supported: timm {timm.__version__} does not know "
            f"{architecture!r}. Upgrade timm, or give --image-encoder another."
        )
    settings: dict[str, Any] = {}
    if fixed_size:
        settings = {"img_size": size} if size else {"dynamic_img_size": True}
    if _image_weights(folder) == _CLIP_WEIGHTS:  # named, or timm would prefer a pickle beside it
        settings["pretrained_cfg_overlay"] = {"source": "", "file": str(folder / _CLIP_WEIGHTS)}
        # OpenAI's weights were trained with QuickGELU, which only OpenCLIP's settings record.
        file = folder / "open_clip_config.json"
        if file.is_file() and json.loads(file.read_bytes())["model_cfg"].get("quick_gelu"):
            settings["act_layer"] = "quick_gelu"
    return timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0, **settings)
