"""Pretrained networks that turn texts and images into vectors of unit length."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

import numpy as np

from labelsieve._utils.cluster import is_connected, spread
from labelsieve._utils.effort import DEFAULT_IMAGE_ENCODER
from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import best_device, fast_dtype, graph_precision
from labelsieve._utils.hub import (
    find_model,
    fingerprint,
    hushed,
    timm_repository,
    timm_settings,
)
from labelsieve._utils.paths import StrPath, as_path
from labelsieve.features.architectures import Bert, Dinov2
from labelsieve.features.cache import Batches, embed_through_cache
from labelsieve.features.graphs import on_all_cores, open_session
from labelsieve.features.torch_models import (
    IMAGE_OPTION,
    image_model,
    image_weights,
    load,
    loading,
    text_model,
)
from labelsieve.io.images import Images
from labelsieve.io.media import Media

if TYPE_CHECKING:
    import onnx
    import torch
    from tokenizers import Tokenizer

DINOV2_SIZE = 126  # 9 × 9 patches; its native 518 pixels cost 20 times as much
LEAST_SIDE = 504  # a JPEG under twice this size is decoded whole, and so equals its pixels
MAX_TOKENS = 256
MAX_CHARACTERS = 8 * MAX_TOKENS  # cut first, so that a huge cell is never tokenised whole
TEXTS_IN_SHARD, IMAGES_IN_SHARD = 4096, 256
_DECODED_AT_ONCE = 64
_COUNTED_AT_ONCE = 2048
_MANY_TEXTS = 1000
_TOKENS_IN_RUN, _IMAGES_IN_RUN = 256, 2  # few, so that a layer's values stay in the core's cache

Decoded = Iterator[tuple[int, np.ndarray]]  # positions of images, and their pixels


class TextEncoder:
    """A sentence-transformers model, by its name on the hub or from a folder.

    `integers` allows 8-bit products on a CPU.
    """

    def __init__(self, name_or_folder: StrPath, integers: bool = True) -> None:
        self.name = _lasting_name(name_or_folder)
        self.integers = integers
        # E5 models were trained with a prefix on every text.
        self.prefix = "query: " if re.search(r"\be5[-_](small|base|large)", self.name) else ""

    def folder(self) -> Path:
        return find_model(self.name, "--text-encoder")

    @cached_property
    def precision(self) -> str | None:
        """Kept, so that a cluster's workers follow the machine that sends them the encoder."""
        return graph_precision(self.integers)

    def as_onnx(self) -> onnx.ModelProto:
        """From `input_ids` and `attention_mask`, both int64 and batch × tokens, to `vector`."""
        import onnx

        integers = self.integers and self.precision != "float32"
        return onnx.load_from_string(self._bert().model(integers, standalone=True))

    def tokenizer(self) -> Tokenizer:
        """It makes the inputs of `as_onnx` from plain texts: it adds the prefix, cuts and pads."""
        tokenizer = self._bert().tokenizer(self.prefix)
        tokenizer.enable_padding()  # with any token, since the mask hides it
        return tokenizer

    def embed(self, texts: Sequence[str] | np.ndarray) -> np.ndarray:
        """An n × d float32 array with rows of unit length."""
        folder = self.folder()
        files, precision = fingerprint(folder), self.precision
        if precision and (bert := Bert.read(folder, MAX_TOKENS)):
            encode = partial(_texts_in_onnx, bert, files, precision, self.prefix)
        else:
            precision, encode = (
                str(fast_dtype(best_device())),
                partial(self._in_torch, folder, files),
            )

        def encoded(position: int) -> bytes:  # a tokeniser refuses lone surrogates
            return texts[position][:MAX_CHARACTERS].encode(errors="replace")

        def compute(positions: list[int]) -> Batches:
            for batch, vectors in encode([encoded(position).decode() for position in positions]):
                yield [positions[i] for i in batch], _unit_rows(vectors, self.name)

        prefix = self.prefix.encode()
        return embed_through_cache(
            f"text {files} {MAX_TOKENS} {precision}",
            [hashlib.sha256(prefix + encoded(position)).digest() for position in range(len(texts))],
            partial(_in_shards, self, texts) if is_connected() else compute,
            lambda: next(encode([""]))[1].shape[1],
            f"Embedding texts with {Path(self.name).name}",
        )

    def _in_torch(self, folder: Path, files: str, texts: list[str]) -> Iterator[tuple[Any, Any]]:
        device, texts = best_device(), [self.prefix + text for text in texts]
        network = load(text_model, folder, files, device, fast_dtype(device), MAX_TOKENS)
        budget = 2048 if device.type == "cpu" else 32768
        for batch in batches_by_length(_token_counts(network, texts), budget):
            with hushed():
                vectors = network.encode(
                    [texts[i] for i in batch],
                    batch_size=len(batch),
                    convert_to_tensor=True,
                    show_progress_bar=False,
                )
            yield batch, vectors

    def _bert(self) -> Bert:
        return Bert.read(self.folder(), MAX_TOKENS) or _refuse_export(self.name, "a plain BERT")


class ImageEncoder:
    """A timm model, by name or from a folder. Whole images are resized to `size` × `size`.

    `integers` allows 8-bit products on a CPU.
    """

    def __init__(
        self,
        name_or_folder: StrPath = DEFAULT_IMAGE_ENCODER,
        size: int | None = None,
        integers: bool = True,
        least_side: int = LEAST_SIDE,
    ) -> None:
        self.name = _lasting_name(name_or_folder)
        self.integers, self.least_side = integers, least_side
        self._size = size

    def folder(self) -> Path:
        return find_model(timm_repository(self.name, IMAGE_OPTION), IMAGE_OPTION)

    @property
    def size(self) -> int:
        if self._size is None:
            folder = self.folder()
            architecture, native, _ = timm_settings(folder, IMAGE_OPTION, image_weights(folder))
            self._size = DINOV2_SIZE if "dinov2" in architecture else native
        return self._size

    @cached_property
    def precision(self) -> str | None:
        """Kept, so that a cluster's workers follow the machine that sends them the encoder."""
        return graph_precision(self.integers)

    def as_onnx(self) -> onnx.ModelProto:
        """From `pixels`, uint8 RGB of batch × size × size × 3, to `vector`."""
        import onnx

        dinov2 = Dinov2.read(self.folder(), self.size) or _refuse_export(self.name, "DINOv2-small")
        return onnx.load_from_string(dinov2.model(self.integers and self.precision != "float32"))

    def of_any_size(self, device: torch.device, dtype: torch.dtype) -> Any:
        """The network, built for images of any width and height."""
        folder = self.folder()
        return load(image_model, folder, fingerprint(folder), device, dtype)

    def embed(self, images: Images) -> np.ndarray:
        """An n × d float32 array with rows of unit length, or of zeros for a damaged image."""
        folder, size = self.folder(), self.size
        files, precision = fingerprint(folder), self.precision
        if precision and (dinov2 := Dinov2.read(folder, size)):
            encode = partial(_images_in_onnx, dinov2, files, precision)
        else:
            precision, encode = (
                str(fast_dtype(best_device())),
                partial(self._in_torch, folder, files),
            )

        def compute(positions: list[int]) -> Batches:
            for batch, vectors in encode(decoded(images, positions, size, self.least_side)):
                yield batch, _unit_rows(vectors, self.name)

        return embed_through_cache(
            f"image {files} {size} {self.least_side} {precision}",
            [images.digest(position) for position in range(len(images))],
            partial(_in_shards, self, images) if is_connected() else compute,
            lambda: next(encode(iter([(0, np.zeros((size, size, 3), np.uint8))])))[1].shape[1],
            "Embedding images",
        )

    def _in_torch(self, folder: Path, files: str, images: Decoded) -> Iterator[tuple[Any, Any]]:
        import torch

        device, size = best_device(), self.size
        dtype, count = fast_dtype(device), 32 if device.type == "cpu" else 512
        for positions, pixels in _stacked(images, min(count * DINOV2_SIZE**2 // size**2, 512)):
            network = load(image_model, folder, files, device, dtype, size)
            mean, std = (
                torch.tensor(network.pretrained_cfg[key], device=device) for key in ("mean", "std")
            )
            with torch.inference_mode():
                batch = (torch.from_numpy(pixels).to(device) / 255 - mean) / std
                vectors = network(batch.permute(0, 3, 1, 2).to(dtype))
            yield positions, vectors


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


def decoded(images: Images, positions: Sequence[int], size: int, least_side: int = 0) -> Decoded:
    """Each readable image's position and its size × size × 3 bytes, decoded in threads."""
    from PIL.Image import Resampling

    def decode(position: int) -> np.ndarray | None:
        image = images.open(position, max(size, least_side))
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


def check_finite(values: np.ndarray, encoder: str) -> None:
    if not np.isfinite(values).all():
        raise InputError(
            f"The encoder {encoder} gave values that are not finite. "
            "Set LABELSIEVE_PRECISION=float32, or choose another encoder."
        )


def _unit_rows(output: torch.Tensor | np.ndarray, name: str) -> np.ndarray:
    vectors = output if isinstance(output, np.ndarray) else output.float().cpu().numpy()
    check_finite(vectors, name)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def _texts_in_onnx(
    bert: Bert, files: str, precision: str, prefix: str, texts: list[str]
) -> Iterator[tuple[Any, Any]]:
    with loading(bert.folder):
        # After this much work, an encoder's memory is worth more than the time to start it again.
        start_up = _started.__wrapped__ if len(texts) >= _MANY_TEXTS else _started
        run, tokenizer = start_up(bert, files, precision), _tokenizer(bert, files, prefix)
        words = bert.words()

    def batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(texts), _COUNTED_AT_ONCE):
            chunk = texts[start : start + _COUNTED_AT_ONCE]
            ids = [one.ids for one in tokenizer.encode_batch_fast(chunk)]
            for batch in batches_by_length(np.array([len(one) for one in ids]), _TOKENS_IN_RUN):
                yield start + batch, words[[ids[i] for i in batch]]

    yield from on_all_cores(run, batches())


def _images_in_onnx(
    dinov2: Dinov2, files: str, precision: str, images: Decoded
) -> Iterator[tuple[Any, Any]]:
    with loading(dinov2.folder):
        network = _started(dinov2, files, precision)
    yield from on_all_cores(network, _stacked(images, _IMAGES_IN_RUN))


@lru_cache(maxsize=8)
def _started(model: Bert | Dinov2, files: str, precision: str) -> Callable[..., np.ndarray]:
    return open_session(model.model(precision == "int8"))


@lru_cache(maxsize=8)
def _tokenizer(bert: Bert, files: str, prefix: str) -> Tokenizer:
    return bert.tokenizer(prefix)


def _stacked(images: Decoded, count: int) -> Iterator[tuple[list[int], np.ndarray]]:
    while batch := list(islice(images, max(1, count))):
        yield [position for position, _ in batch], np.stack([pixels for _, pixels in batch])


def _refuse_export(name: str, kind: str) -> NoReturn:
    raise InputError(
        f"The encoder {name} cannot be exported, since it is not {kind} with float32 weights. "
        "Train the model with the default encoders."
    )
