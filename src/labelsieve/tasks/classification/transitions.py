"""An audit's transition matrix as a table, which is sparse beyond a thousand classes."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve.data.labels import typed
from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.top_probabilities import ByClass, TopProbabilities

MAX_DENSE_CLASSES = 1000
ENTRIES = ("true", "given", "share")
_FEWEST_ROWS = 0.01  # expected in an entry, for the sparse form to list it

Transition: TypeAlias = np.ndarray | sparse.csr_array


def expected_table(
    classes: Sequence[Hashable], codes: np.ndarray, posterior: ByClass
) -> pd.DataFrame:
    given = GivenLabels(codes, np.zeros(len(codes), bool), len(classes))
    names = pd.Index(typed(np.fromiter(classes, object)), tupleize_cols=False)
    return as_table(_expected(given, posterior), names.rename("true"), names.rename("given"))


def _expected(given: GivenLabels, posterior: ByClass) -> Transition:
    if isinstance(posterior, TopProbabilities):
        counts = (posterior.tocsr().T @ given.sparse_onehot()).astype(float)
    else:
        counts = given.confusion(posterior)
    if given.classes <= MAX_DENSE_CLASSES:
        counts = counts.toarray() if sparse.issparse(counts) else counts
        counts.flat[:: given.classes + 1] += 1e-9
        return counts / counts.sum(axis=1, keepdims=True)
    counts = sparse.csr_array(counts * (counts >= _FEWEST_ROWS))
    counts += 1e-9 * sparse.eye_array(given.classes)
    return sparse.csr_array(sparse.diags_array(1 / counts.sum(axis=1)) @ counts)


def as_table(transition: Transition, index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    if isinstance(transition, np.ndarray):
        return pd.DataFrame(transition, index, columns)
    # Not `from_spmatrix`, which reads an entry that is not listed as missing.
    by_given, arrays = transition.tocsc(), {}
    for given in range(len(columns)):
        listed, column = slice(*by_given.indptr[given : given + 2]), np.zeros(len(index))
        column[by_given.indices[listed]] = by_given.data[listed]
        arrays[given] = pd.arrays.SparseArray(column, fill_value=0.0)
    return pd.DataFrame(arrays).set_axis(index).set_axis(columns, axis=1)


def as_matrix(table: pd.DataFrame) -> Transition:
    if isinstance(table.dtypes.iloc[0], pd.SparseDtype):
        return sparse.csr_array(table.sparse.to_coo())
    return table.to_numpy(float)


def as_entries(transition: sparse.csr_array) -> dict[str, np.ndarray]:
    listed = transition.tocoo()
    return dict(zip(ENTRIES, (listed.row, listed.col, listed.data), strict=True))


def as_json(transition: Transition) -> Any:
    if isinstance(transition, np.ndarray):
        return transition.tolist()
    return {name: values.tolist() for name, values in as_entries(transition).items()}
