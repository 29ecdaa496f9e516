"""Checks on the arrays that generators and estimators are given."""

from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, issparse

from labelsieve._utils.errors import InputError
from labelsieve.data.dataset import MISSING


def as_codes(codes: Any, n_classes: int, rows: int | None = None) -> np.ndarray:
    """An int64 copy."""
    codes = np.asarray(codes)
    if codes.ndim != 1 or not np.isin(codes, np.arange(MISSING, n_classes)).all():
        raise InputError(
            f"Codes must be one whole number per row, from 0 to {n_classes - 1}, or -1 for no "
            "label. Turn other labels into codes with pandas.factorize(y, sort=True)."
        )
    if rows not in (None, len(codes)):
        raise InputError(f"There are {len(codes)} labels for {rows} rows. Give one for each.")
    return codes.astype(np.int64)


def as_matrix(inputs: Any) -> Any:
    """One flat row of finite numbers per example, dense or CSR. It may share the input's memory."""
    matrix: Any = csr_matrix(inputs) if issparse(inputs) else np.asarray(inputs)
    if matrix.ndim == 0 or matrix.dtype.kind not in "buif" or 0 in matrix.shape:
        raise InputError("The inputs must be an array of numbers, with a row for each label.")
    values = matrix.data if issparse(matrix) else matrix
    if not np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
        raise InputError("The inputs hold NaN or infinity. Fill those cells first.")
    return matrix if issparse(matrix) else matrix.reshape(len(matrix), -1)


def as_probabilities(probabilities: Any) -> np.ndarray:
    """A float64 copy."""
    values = np.asarray(probabilities, dtype=float)
    if not (
        values.ndim == 2
        and values.size
        and (values >= 0).all()
        and np.allclose(values.sum(axis=1), 1, atol=0.02)
    ):
        raise InputError(
            "Probabilities must have a row per example and a column per class, and each row must "
            "sum to 1. Apply a softmax to logits."
        )
    return values / values.sum(axis=1, keepdims=True)
