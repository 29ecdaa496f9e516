"""Short texts that differ in one word, or in the order of their words.

One word is too large a part of such a text for shingles to match.
"""

import zlib

import numpy as np
import pandas as pd

_FEWEST_WORDS, _MOST_WORDS = 4, 30
_LEAST_SURPRISE = 28  # of the shared words, in nats; a stock phrase has less
_ODD = np.uint64(0x9E3779B97F4A7C15)


def one_word_apart(texts: np.ndarray) -> np.ndarray:
    """2 × pairs. `texts` are distinct bytes, with one space between words."""
    sizes = np.fromiter((text.count(b" ") + 1 for text in texts), np.int64)
    rows = np.flatnonzero((sizes >= _FEWEST_WORDS) & (sizes <= _MOST_WORDS))
    if not len(rows):
        return np.empty((2, 0), np.int64)
    hashes = (zlib.crc32(word) for text in texts[rows] for word in text.split())
    words, distinct = pd.factorize(np.fromiter(hashes, np.uint32))
    mixed = distinct.astype(np.uint64) * _ODD
    keys, surprise = (
        _with_one_left_out(values[words], sizes[rows])
        for values in (
            (mixed ^ (mixed >> np.uint64(32))) * _ODD,
            np.log(len(words) / np.bincount(words)).astype(np.float32),
        )
    )
    owners = np.append(rows, np.repeat(rows, sizes[rows]))
    shared = pd.Series(keys).duplicated(keep=False).to_numpy() & (surprise >= _LEAST_SURPRISE)
    found = pd.DataFrame({"key": keys[shared], "text": owners[shared]}).drop_duplicates()
    by_key = found.groupby("key")["text"].agg(["min", "max", "size"])
    # Where more than two texts share the rest, it is a template with a slot.
    return by_key[by_key["size"] == 2].to_numpy(np.int64)[:, :2].T


def _with_one_left_out(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each text's sum over its words, and then its sums without each word."""
    sums = np.add.reduceat(values, np.cumsum(sizes) - sizes)
    return np.append(sums, np.repeat(sums, sizes) - values)
