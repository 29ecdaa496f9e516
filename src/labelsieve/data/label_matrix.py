"""A label matrix, as Snorkel makes it: a row for each row, and a column for each voter."""

from typing import Any

import numpy as np
import pandas as pd
import scipy
from scipy import sparse

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, listing

_FORMS = (
    "annotations need the columns 'row', 'annotator' and 'label', with a line for each vote; or a "
    "row for each of the data's {:,} rows, with a column for each annotator or rule."
)
_INDEX = ("unnamed: 0", "id", "index", "row")
_FEWEST_ROWS = 20  # for a column without a repeat to be no voter


def matrix_votes(matrix: Any, labels: np.ndarray, warnings: list[str]) -> pd.DataFrame:
    """A line for each vote. `labels` has None where a row has none."""
    given = pd.Series(labels, dtype=object).map(canonical, na_action="ignore")
    classes = set(given.dropna())
    frame = _as_frame(_dense(matrix, classes) if sparse.issparse(matrix) else matrix, len(labels))
    rows, voters = np.nonzero(frame.notna().to_numpy())
    codes, distinct = pd.factorize(frame.to_numpy(object)[rows, voters])
    names = [canonical(vote) for vote in distinct]
    abstains = ("", "-1")
    if all(name.removeprefix("-").isdecimal() for name in names if name):
        distinct = np.array([int(name or -1) for name in names], object)
        # Before version 0.9, Snorkel abstained with 0, and had the classes -1 and 1, or 1 to k.
        if (
            "0" not in classes
            and set(names) - {"0", ""} <= classes
            and ("-1" in classes or "-1" not in names)
        ):
            abstains = ("", "0")
    cast = ~np.isin(names, abstains)[codes]
    rows, voters, codes = rows[cast], voters[cast], codes[cast]
    used = np.unique(codes)
    numbered = all(type(distinct[i]) is int for i in used)
    if numbered and classes and not {names[i] for i in used} <= classes:
        distinct = _named(distinct, codes, given.to_numpy(object)[rows], classes, warnings)
    votes = {"row": rows, "annotator": frame.columns.to_numpy(object)[voters]}
    return pd.DataFrame(votes | {"label": pd.Series(distinct[codes], dtype=object)})


def _dense(matrix: Any, classes: set[str]) -> np.ndarray:
    """A sparse matrix leaves out its zeros, which may be votes for class 0 or abstentions."""
    stored = sparse.coo_matrix(matrix)
    if (stored.data == 0).any():  # so the cells that it leaves out are no zeros
        dense = np.full(stored.shape, np.nan)
        dense[stored.row, stored.col] = stored.data
        return dense
    settled = "0" not in classes and {*map(canonical, np.unique(stored.data))} <= classes
    if not settled and not (stored.data == -1).any():
        raise InputError(
            "The sparse annotations hold no -1, so a cell that they leave out may be a vote for 0 "
            "or no vote. Pass a dense matrix in which -1 abstains."
        )
    return stored.toarray()


def _as_frame(matrix: Any, count: int) -> pd.DataFrame:
    if not isinstance(matrix, pd.DataFrame):
        matrix = np.asarray(matrix, None if hasattr(matrix, "__array__") else object)
    if matrix.ndim != 2 or len(matrix) != count:
        raise InputError(f"The {_FORMS.format(count)} These have the shape {matrix.shape}.")
    frame = pd.DataFrame(matrix)
    if not all(map(pd.api.types.is_hashable, frame.iloc[0])):
        raise InputError(f"The {_FORMS.format(count)} These hold lists.")
    for name in [name for name in frame if str(name).lower() in _INDEX]:
        if str(name).lower() == "row" and [*map(canonical, frame[name])] != [
            *map(str, range(count))
        ]:
            raise InputError(f"The {_FORMS.format(count)} These are not in the order of the rows.")
        frame = frame.drop(columns=name)
    unique = frame.columns[(frame.nunique() == count).to_numpy() & (count > _FEWEST_ROWS)]
    if len(unique):
        raise InputError(f"The {_FORMS.format(count)} No vote recurs in column {listing(unique)}.")
    return frame


def _named(
    numbers: np.ndarray,
    codes: np.ndarray,
    given: np.ndarray,
    classes: set[str],
    warnings: list[str],
) -> np.ndarray:
    """Numbers from 0 as the classes that they agree with most, for the matrix has no names."""
    names, voted = sorted(classes), numbers[codes].astype(int)
    if all(name.isdecimal() for name in names) and ("0" in names or voted.min() > 0):
        return numbers  # they are the classes, with some that no label has
    if voted.min() < 0 or voted.max() >= len(names):
        raise InputError(
            f"The annotations hold numbers from {voted.min()} to {voted.max()}, and the labels "
            f"{len(names):,} classes: {listing(names)}. Put the classes' names in the annotations."
        )
    labelled = pd.notna(given)
    agreement = np.eye(len(names)) / len(names) ** 2  # sorted order breaks ties
    np.add.at(agreement, (voted[labelled], pd.Index(names).get_indexer(given[labelled])), 1)
    chosen = [names[k] for k in scipy.optimize.linear_sum_assignment(agreement, maximize=True)[1]]
    warnings.append(
        "The annotations' numbers were read, from 0 up, as the classes that they agree with most: "
        f"{listing(chosen, 20)}. If that is wrong, put the classes' names in the annotations."
    )
    return np.array([chosen[n] if 0 <= n < len(chosen) else None for n in numbers], object)
