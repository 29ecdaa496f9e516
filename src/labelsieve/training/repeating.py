"""Weights as repeated rows, which every method understands without knowing of them."""

import numpy as np
import torch

from labelsieve.training.rows import Rows

_MOST_GROWTH = 4


def repeated(rows: Rows, weights: np.ndarray, seed: int) -> Rows:
    """Each row in proportion to its weight, the lightest once if that does not make too many.

    `weights` are by position in the source. Fractions of a row are rounded at random.
    """
    own = weights[rows.positions.cpu().numpy()].astype(float)
    counts = (own / max(own[own > 0].min(), own.mean() / _MOST_GROWTH)).round(4)
    rng = np.random.default_rng(seed)
    order = np.lexsort((rng.random(len(own)), rows.labels.cpu().numpy()))  # classes keep their mass
    ends = np.floor(np.cumsum(counts[order]) + rng.random()).astype(np.int64)
    index = np.sort(order.repeat(np.diff(ends, prepend=0)))
    return rows.take(torch.tensor(index, device=rows.labels.device))
