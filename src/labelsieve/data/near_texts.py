"""Texts that are light edits of each other, by MinHash with one permutation.

datasketch takes 5 times as long, since it hashes each shingle in Python.
"""

import string
from collections.abc import Sequence

import numpy as np
import pandas as pd

from labelsieve._utils.names import fold
from labelsieve.data.near_points import MOST_COPIES, components
from labelsieve.data.near_words import one_word_apart

_SHINGLE = 5  # bytes: about a word in English, and two characters in Chinese
_HASH_BITS = 22
_BINS, _BAND = 128, 4
_EMPTY = np.uint16(2**16 - 1)
_FEWEST_SHINGLES = 12
_SIMILARITIES = (0.6, 0.75, 0.9)  # Jaccard's; a chain that grows too long is held to the next
_LONG, _SIMILARITY_IF_LONG = 64, 0.52  # in filled bins; long texts share less by chance
_SAMPLE, _AT_ONCE, _LONGEST = 5000, 100, 5000
_ODD = np.uint64(0x9E3779B97F4A7C15)
_NO_PUNCTUATION = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))


def alike_texts(texts: np.ndarray, closely: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """A number for each text, shared by near copies, and its length in bytes."""
    plain = (fold(text).encode().translate(_NO_PUNCTUATION).split() for text in texts)
    codes, distinct = pd.factorize(np.fromiter(map(b" ".join, plain), object))
    lengths = np.fromiter(map(len, distinct), np.int64)
    signatures = _signatures(distinct)
    pairs, similarity = _similar_pairs(signatures, closely)
    if closely:
        pairs = np.hstack([pairs, one_word_apart(distinct)])
        similarity = np.append(similarity, np.zeros(pairs.shape[1] - len(similarity)))
        # These further pairs are the first to go from a chain.
        similarity = similarity.clip(_SIMILARITIES[0])
    for least in _SIMILARITIES:
        groups = components(len(distinct), [pairs[:, similarity >= least]])
        chained = (np.bincount(groups) > MOST_COPIES)[groups]
        similarity = np.where(chained[pairs[0]], similarity, similarity >= least)
    return np.where(chained, -1 - np.arange(len(groups)), groups)[codes], lengths[codes]


def _shingles(texts: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """The hash of every run of bytes, and the text that it is from."""
    half = _LONGEST // 2
    texts = [text if len(text) <= _LONGEST else text[:half] + text[-half:] for text in texts]
    owners = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) for text in texts])
    words = np.ndarray(len(owners), "<u8", b"".join(texts) + bytes(8), strides=1)
    whole = owners[: 1 - _SHINGLE] == owners[_SHINGLE - 1 :]
    mixed = (words[: len(whole)] & np.uint64(256**_SHINGLE - 1)) * _ODD
    mixed = (mixed ^ (mixed >> np.uint64(32))) * _ODD >> np.uint64(64 - _HASH_BITS)
    return mixed.astype(np.int32)[whole], owners[: len(whole)][whole]


def _signatures(texts: np.ndarray) -> np.ndarray:
    """Texts × bins, each with its least hash. What many texts share, as a template, is left out."""
    sample = np.random.default_rng(0).permutation(len(texts))[:_SAMPLE]
    batches = np.array_split(texts[sample], len(sample) // _AT_ONCE + 1)
    seen = np.sort(np.concatenate([_shingles(batch.tolist())[0] for batch in batches]))
    later = seen[min(2 * MOST_COPIES, len(sample) // 5) :]
    rare = np.ones(2**_HASH_BITS, bool)
    rare[later[later == seen[: len(later)]]] = False
    signatures = np.full((len(texts), _BINS), _EMPTY)
    for start in range(0, len(texts), _AT_ONCE):
        hashes, owners = _shingles(texts[start : start + _AT_ONCE].tolist())
        values = np.where(rare.take(hashes), (hashes // _BINS).astype(np.uint16), _EMPTY)
        cells = signatures[start : start + _AT_ONCE].reshape(-1)
        np.minimum.at(cells, owners * _BINS + (hashes & _BINS - 1), values)
    return signatures


def _similar_pairs(signatures: np.ndarray, closely: bool) -> tuple[np.ndarray, np.ndarray]:
    """2 × pairs that agree on a band of bins and are alike in all, with their similarity."""
    rows = np.flatnonzero((signatures != _EMPTY).sum(axis=1) >= _FEWEST_SHINGLES)
    pairs, similarities = [np.empty((2, 0), np.int64)], [np.empty(0)]
    bands = signatures.view(f"u{2 * _BAND}")
    for band in range(bands.shape[1]):
        keys = bands[rows, band]
        filled = np.flatnonzero(keys != np.iinfo(keys.dtype).max)
        order = filled[np.argsort(keys[filled])]
        same = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
        for chunk in np.array_split(same, len(same) // 50_000 + 1):
            ends = rows[np.stack([order[chunk], order[chunk + 1]])]
            first, second = signatures[ends]
            used = np.minimum(first, second) != _EMPTY
            similarity = ((first == second) & used).sum(axis=1) / used.sum(axis=1)
            is_long = closely & (used.sum(axis=1) >= _LONG)
            alike = similarity >= np.where(is_long, _SIMILARITY_IF_LONG, _SIMILARITIES[0])
            pairs.append(ends[:, alike])
            similarities.append(similarity[alike])
    return np.hstack(pairs), np.concatenate(similarities)
