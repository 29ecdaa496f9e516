"""A vector for each word in its sentence: a frozen encoder's, and the word's spelling."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self
from zlib import crc32

import numpy as np

from labelsieve._utils.hardware import best_device, fast_dtype
from labelsieve._utils.hub import fingerprint, quiet_transformers
from labelsieve._utils.progress import progress
from labelsieve.features.cache import blank_vectors
from labelsieve.features.encoders import TextEncoder, batches_by_length, check_finite
from labelsieve.features.torch_models import check_supported, load

Sentences = Sequence[Sequence[str]]
_LAYERS = 6  # at least; a sentence encoder's upper half blends the words into one meaning
_WINDOW, _SENTENCES_AT_ONCE, _LONGEST_WORD = 128, 4096, 60
_HASHED = 128  # columns for the spelling of a word, and half as many for each neighbour's
_SHAPES = [re.compile(one) for one in (r"\d", r"^\W+$", r"^\W+\w", r"\w\W+\w")]
_SHAPE_WEIGHT, _ENCODER_LENGTH = 4.0, 10.0


@dataclass(frozen=True)
class WordFeatures:
    encoders: list[str]  # without any, the spellings of a word and its neighbours serve
    counts: dict[str, int]  # of the training words
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit_transform(cls, sentences: Sentences, encoders: list[str]) -> tuple[Self, np.ndarray]:
        encoders = [TextEncoder(name).name for name in encoders]
        counts = dict(Counter(chain.from_iterable(sentences)))
        matrix, widths = _raw(sentences, encoders, counts, own=1)
        some = matrix[:: len(matrix) // 20_000 + 1]
        scale = np.full(matrix.shape[1], _SHAPE_WEIGHT, np.float32)
        if encoded := sum(widths):
            scale[:encoded] = (
                _ENCODER_LENGTH / encoded**0.5 / (some[:, :encoded].std(axis=0) + 1e-3)
            )
        fitted = cls(encoders, counts, some.mean(axis=0), scale)
        return fitted, fitted._scaled(matrix)

    def transform(self, sentences: Sentences) -> np.ndarray:
        return self._scaled(_raw(sentences, self.encoders, self.counts, own=0)[0])

    def _scaled(self, matrix: np.ndarray) -> np.ndarray:
        matrix -= self.centre
        matrix *= self.scale
        return matrix


def shifted(values: np.ndarray, rows: np.ndarray, by: int, edge: Any = 0) -> np.ndarray:
    """For each word, the values of the one before it (`by` 1) or after it (-1) in its row."""
    moved = np.roll(values, by, axis=0)
    moved[np.roll(rows, by) != rows] = edge
    moved[:1] = edge if by > 0 else moved[:1]
    moved[-1:] = edge if by < 0 else moved[-1:]
    return moved


def _raw(
    sentences: Sentences, encoders: list[str], counts: dict[str, int], own: int
) -> tuple[np.ndarray, list[int]]:
    """And each encoder's width. `own` is how often a word is itself among the `counts`."""
    spelled = _spelling(sentences, counts, own, hashed=not encoders)
    networks = [_network(name) for name in encoders]
    widths = [model.config.hidden_size for _, model in networks]
    matrix = blank_vectors(len(spelled), sum(widths) + spelled.shape[1])
    *blocks, rest = np.split(matrix, np.cumsum(widths, dtype=int), axis=1)
    rest[:] = spelled
    for name, network, block in zip(encoders, networks, blocks, strict=True):
        _embed(sentences, name, *network, block)
    return matrix, widths


def _spelling(sentences: Sentences, counts: dict[str, int], own: int, hashed: bool) -> np.ndarray:
    def described(word: str) -> list[float]:
        capital, lower = word[:1].isupper(), counts.get(word.lower(), 0)
        others = counts.get(word, own) - own + lower * (word != word.lower())
        cases = [capital, word.isupper(), word.islower(), capital and lower > 0]
        often = [np.log1p(lower) / 3 * capital, np.log1p(others) / 4]
        return [*cases, *often, *(bool(shape.search(word)) for shape in _SHAPES)]

    places: dict[str, int] = {}
    codes = [places.setdefault(word, len(places)) for word in chain.from_iterable(sentences)]
    rows = np.repeat(np.arange(len(sentences)), [*map(len, sentences)])
    shapes = np.array([described(word) for word in [*places, ""]], np.float32)[codes]
    capitals = (np.bincount(rows, shapes[:, 0]) / np.bincount(rows).clip(1))[rows]
    first = shifted(np.zeros(len(rows)), rows, 1, edge=1)
    beside = [shifted(shapes[:, :3], rows, by) / 2 for by in (1, -1)]
    blocks = [shapes, shapes[:, 0] * capitals, shapes[:, 0] * first, *beside]
    if hashed:
        pieces = np.array([_hashed(word.lower()) for word in [*places, ""]], np.float32)[codes]
        blocks += [pieces, *(shifted(pieces[:, : _HASHED // 2], rows, by) for by in (1, -1))]
    return np.column_stack([block.astype(np.float32, copy=False) for block in blocks])


def _hashed(word: str) -> np.ndarray:
    pieces = word, f"{word} ", f"<{word[:3]}", f"{word[-3:]}>", f"{word[-2:]}>"
    seeds = (crc32(piece.encode(errors="replace")) for piece in pieces)
    return sum(np.random.default_rng(s).normal(size=_HASHED) for s in seeds) / (2 * _HASHED) ** 0.5


def _network(name: str) -> tuple[Any, Any]:
    from transformers import AutoTokenizer

    folder, device = TextEncoder(name).folder(), best_device()
    model = load(_lower_layers, folder, fingerprint(folder), device, fast_dtype(device))
    return AutoTokenizer.from_pretrained(folder, add_prefix_space=True), model


def _lower_layers(folder: Path) -> Any:
    from transformers import AutoConfig, AutoModel

    with quiet_transformers():
        check_supported(folder)
        config = AutoConfig.from_pretrained(folder)
        layers = config.num_hidden_layers
        config.num_hidden_layers = min(layers, max(_LAYERS, layers // 2))
        return AutoModel.from_pretrained(folder, config=config, use_safetensors=True)


def _embed(sentences: Sentences, name: str, tokenizer: Any, model: Any, out: np.ndarray) -> None:
    """The mean of each word's pieces. A long sentence is read in overlapping windows."""
    import torch

    starts, pieces = np.cumsum([0, *map(len, sentences)]), np.zeros(len(out), np.float32)
    window = min(_WINDOW, getattr(model.config, "max_position_embeddings", _WINDOW))
    windows = {"max_length": window, "stride": window // 4, "return_overflowing_tokens": True}
    with progress(f"Embedding words with {Path(name).name}", len(out)) as advance:
        for first in range(0, len(sentences), _SENTENCES_AT_ONCE):
            words = [
                [word[:_LONGEST_WORD].encode(errors="replace").decode() for word in one] or [""]
                for one in sentences[first : first + _SENTENCES_AT_ONCE]
            ]
            encoded = tokenizer(words, is_split_into_words=True, truncation=True, **windows)
            ids, sentence_of = encoded["input_ids"], encoded["overflow_to_sample_mapping"]
            budget = 2048 if model.device.type == "cpu" else 32768
            for batch in batches_by_length(np.array([*map(len, ids)]), budget):
                with torch.inference_mode():
                    tokens = torch.tensor([ids[i] for i in batch], device=model.device)
                    states = model(tokens).last_hidden_state.float().cpu().numpy()
                for i, state in zip(batch.tolist(), states, strict=True):
                    places = np.array(encoded.word_ids(i), float)  # NaN for a special token
                    own, sizes = np.unique(places[real := places >= 0], return_counts=True)
                    at = starts[first + sentence_of[i]] + own.astype(int)
                    out[at] += (own[:, None] == places[real]).astype(np.float32) @ state[real]
                    advance(int((pieces[at] == 0).sum()))
                    pieces[at] += sizes
    out /= pieces.clip(1)[:, None]
    check_finite(out.sum(), name)
