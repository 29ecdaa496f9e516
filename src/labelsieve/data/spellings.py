"""Whether two spellings of a label, such as A and a, mark different kinds of row."""

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve.data.dataset import Column, Kind

_FEWEST_ROWS, _MOST_ROWS = 5, 200  # of each spelling
_THUMBNAIL = 12


def inputs_differ(columns: list[Column], first: np.ndarray, second: np.ndarray) -> bool:
    """Whether a small forest tells two sets of rows apart, clearly and beyond chance."""
    if not columns or min(len(first), len(second)) < _FEWEST_ROWS:
        return False
    from scipy.stats import mannwhitneyu
    from sklearn.ensemble import RandomForestRegressor

    random = np.random.default_rng(0)
    first, second = (random.permutation(rows)[:_MOST_ROWS] for rows in (first, second))
    rows = np.concatenate([first, second])
    features, is_first = rough_features(columns, rows), np.arange(len(rows)) < len(first)
    # A repeated row would be recognised from its own copy.
    _, distinct = np.unique(np.column_stack([features, is_first]), axis=0, return_index=True)
    if len(distinct) >= 4 * _FEWEST_ROWS:
        features, is_first = features[distinct], is_first[distinct]
    forest = RandomForestRegressor(50, max_features="sqrt", oob_score=True, random_state=0)
    scores = forest.fit(features, is_first).oob_prediction_
    test = mannwhitneyu(scores[is_first], scores[~is_first], alternative="greater")
    area_under_curve = test.statistic / (is_first.sum() * (~is_first).sum())
    return bool(area_under_curve >= 0.8 and test.pvalue < 0.002)


def rough_features(columns: list[Column], rows: np.ndarray) -> np.ndarray:
    """Finite features for a forest, which need no encoder."""
    return np.nan_to_num(np.hstack([_features(c, rows) for c in columns])).clip(-1e30, 1e30)


def _features(column: Column, rows: np.ndarray) -> np.ndarray:
    values = column.values[rows]
    if column.kind == Kind.TEXT:
        from sklearn.feature_extraction.text import HashingVectorizer

        hasher = HashingVectorizer(
            analyzer="char_wb", ngram_range=(2, 4), n_features=1024, lowercase=False
        )
        return hasher.transform([text[:1000] for text in values]).toarray()
    if column.kind == Kind.IMAGE:
        pixels = np.zeros((len(rows), 3 * _THUMBNAIL**2))
        for i in range(len(rows)):
            if image := values.open(i, _THUMBNAIL):
                pixels[i] = np.asarray(image.resize((_THUMBNAIL, _THUMBNAIL))).ravel()
        return pixels
    if column.kind == Kind.SOUND:
        return values.sketches()
    if column.kind == Kind.CATEGORY:
        return pd.get_dummies(pd.factorize(values)[0]).to_numpy(dtype=float)
    if sparse.issparse(values):
        return values[:, np.argsort(-values.getnnz(axis=0))[:2000]].toarray()
    return values.reshape(len(rows), -1)
