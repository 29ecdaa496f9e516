"""What SciPy has only in `scipy.stats`, whose import takes a quarter of a second."""

import numpy as np
import pandas as pd


def discoveries(p_values: np.ndarray, false_share: float) -> np.ndarray:
    """A mask, by Benjamini and Hochberg."""
    ordered = np.sort(p_values)
    passed = ordered[ordered <= false_share * np.arange(1, len(ordered) + 1) / len(ordered)]
    return p_values <= passed.max(initial=0)


def ranks_of(values: np.ndarray) -> np.ndarray:
    """From 1, with the mean for ties."""
    return pd.Series(values).rank().to_numpy()
