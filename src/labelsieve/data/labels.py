"""Labels as people give them, turned into classes and codes."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve._utils.errors import InputError, use_task
from labelsieve._utils.names import canonical, fold, listing
from labelsieve.data.choices import SEVERAL, refuse_several
from labelsieve.data.dataset import MISSING, Column, LabelColumn
from labelsieve.data.frames import as_pandas
from labelsieve.data.measurements import are_measurements
from labelsieve.data.spellings import inputs_differ
from labelsieve.io.cells import parse_numbers
from labelsieve.io.limits import check_classes

TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "x"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", ""), False),
}
_LABELS = ("y", "--label")
RARE = 5  # a class with fewer rows is named in a warning


def one_per_row(values: Any, name: str, count: int | None = None) -> np.ndarray:
    """An object array of the caller's values, untouched: tuples stay whole, 1 stays an int."""
    values = as_pandas(values)
    if isinstance(values, pd.Series | pd.Index | pd.DataFrame):
        array = values.to_numpy(dtype=object)
    elif sparse.issparse(values):
        raise InputError(SEVERAL.format(what=f"{name} is a sparse matrix"))
    elif hasattr(values, "__array__"):
        array = np.asarray(values)
        array = array.astype("datetime64[us]") if array.dtype == "datetime64[ns]" else array
        array = array.astype(object)
    elif isinstance(values, str | bytes | Mapping | set) or not np.iterable(values):
        raise InputError(f"{name} must have one value for each row. Pass a list, array or Series.")
    else:
        array = np.fromiter(values, dtype=object)
        if len(array) and all(isinstance(value, list) and len(value) == 1 for value in array):
            array = np.fromiter((value[0] for value in array), dtype=object)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        cure = f" For a column for each class, {use_task('multilabel')}." * (name in _LABELS)
        cure = f" For images, {use_task('masks')}." if cure and array.ndim > 2 else cure
        raise InputError(
            f"{name} should be a 1d array, with one value per row, but has shape "
            f"{array.shape}.{cure}"
        )
    if count is not None and len(array) != count:
        raise InputError(
            f"Found inconsistent numbers of samples: {name} has {len(array):,} values for "
            f"{count:,} rows. Give one for each row."
        )
    return array


def encode_labels(
    column: LabelColumn, inputs: list[Column], warnings: list[str]
) -> tuple[np.ndarray, tuple[Hashable, ...]]:
    """Each cell's position among the classes, or MISSING, and the classes."""
    values, exact, from_text = column.cells, column.exact, column.from_text
    try:
        spelled, distinct = pd.factorize(values)
    except TypeError as error:
        raise InputError(
            SEVERAL.format(what="the labels hold lists or objects of several")
        ) from error
    no_label = {"", *(canonical(text) for text in column.missing)}
    is_label = np.array([canonical(value) not in no_label for value in distinct] + [False])
    spelled = np.where(is_label[spelled], spelled, MISSING)
    counts = np.bincount(spelled[spelled != MISSING], minlength=len(distinct))
    used = np.flatnonzero(counts)
    _refuse_other_targets(distinct[used], counts[used], str([*column.names, ""][0]), exact)
    check_classes(len(used))

    owner = np.arange(len(distinct))  # the spelling that stands for each spelling
    if not exact:
        owner = _merge_spellings(distinct, counts, spelled, inputs, warnings)
    heads = in_order(np.unique(owner[used]), distinct, from_text)
    if places := {label: place for place, label in enumerate(column.order)}:
        heads.sort(key=lambda i: places.get(distinct[i], len(places)))
    code_of = np.full(len(distinct), MISSING, dtype=np.int64)
    code_of[heads] = np.arange(len(heads))
    codes = np.append(code_of[owner], MISSING)[spelled]
    classes = tuple(distinct[heads])
    if len(classes) == 1:
        cure = ", or keep spellings apart with --exact-labels" if len(used) > 1 else ""
        raise InputError(
            f"The labels hold only one class, {listing(classes)}. At least two are needed: "
            f"check that this is the label column{cure}."
        )

    sizes = np.bincount(codes[codes != MISSING])
    if rare := [label for label, size in zip(classes, sizes, strict=True) if size < RARE]:
        warnings.append(
            f"Classes with fewer than {RARE} rows are too rare to check well: {listing(rare)}."
        )
    return codes, classes


def _refuse_other_targets(distinct: np.ndarray, counts: np.ndarray, name: str, exact: bool) -> None:
    rows, kinds = int(counts.sum()), len(distinct)
    if not rows:
        raise InputError("No row has a label. Check that this is the label column.")
    refuse_several(distinct, exact)

    mostly_single = kinds > rows / 2 and (rows > 20 or kinds == rows >= 8)
    numbers = _as_numbers(distinct)
    # Outline numbers such as 3.10 look like measurements, but every one has many rows.
    thin = kinds > 20 and np.median(counts) < 10
    if numbers is not None and (numbers % 1 != 0).any() and (mostly_single or thin or kinds > 200):
        raise InputError(
            f"The labels are continuous measurements ({kinds:,} different numbers), not classes. "
            f"For numbers, {use_task('regression')}. Or choose another label column."
        )
    if mostly_single:
        raise InputError(
            f"The labels look like unique ids or continuous values, not classes: {kinds:,} "
            f"different values in {rows:,} rows. Choose the column that holds each row's class."
            + f" For numbers, {use_task('regression')}."
            * (numbers is not None)
        )
    if numbers is not None and not exact and are_measurements(numbers, counts, name):
        raise InputError(
            f"The labels look like measurements ({kinds:,} different numbers from "
            f"{numbers.min():,.10g} to {numbers.max():,.10g}), not classes. For numbers, "
            f"{use_task('regression')}. If each number is a class, use "
            "--exact-labels (exact_labels=True in Python)."
        )


def _as_numbers(distinct: np.ndarray) -> np.ndarray | None:
    if not all(isinstance(value, str | Real) for value in distinct):
        return None
    for decimal in ".,":
        numbers = parse_numbers(pd.Series(distinct, dtype=object), decimal)
        if np.isnan(numbers).mean() <= 0.02:
            return np.nan_to_num(numbers)
    return None


def _merge_spellings(
    distinct: np.ndarray,
    counts: np.ndarray,
    spelled: np.ndarray,
    columns: list[Column],
    warnings: list[str],
) -> np.ndarray:
    alike = defaultdict(list)
    for i in np.flatnonzero(counts):
        if isinstance(distinct[i], str | Real):
            alike[fold(canonical(distinct[i]))].append(i)
    owner = np.arange(len(distinct))
    merged, apart = [], []
    for members in (members for members in alike.values() if len(members) > 1):
        members.sort(key=lambda i: (-counts[i], len(str(distinct[i])), repr(distinct[i])))
        heads: list[int] = []
        for i in members:
            same = [h for h in heads if str(distinct[h]).split() == str(distinct[i]).split()]
            same = [h for h in same if type(distinct[h]) is type(distinct[i])]
            rows = np.flatnonzero(spelled == i)
            similar = (
                h for h in heads if not inputs_differ(columns, np.flatnonzero(spelled == h), rows)
            )
            owner[i] = same[0] if same else next(similar, i)
            if owner[i] == i:
                heads.append(int(i))
        for head in heads:
            if len(spellings := [distinct[i] for i in members if owner[i] == head]) > 1:
                merged.append(listing(spellings))
        if len(heads) > 1:
            apart.append(listing(distinct[heads]))
    if merged:
        warnings.append(
            f"These spellings were read as one class each: {_several(merged)}. "
            "To keep them apart, use --exact-labels."
        )
    if apart:
        warnings.append(
            f"These spellings stay separate classes, as their inputs differ: {_several(apart)}."
        )
    return owner


def _several(lists: list[str]) -> str:
    return "; ".join(lists[:20]) + (f"; and {len(lists) - 20:,} more" if len(lists) > 20 else "")


def in_order(heads: np.ndarray, distinct: np.ndarray, from_text: bool) -> list[int]:
    def mixed(value: Hashable) -> tuple[str, Any]:
        return ("", value) if isinstance(value, Real) else (type(value).__name__, repr(value))

    if from_text and all(re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", distinct[i]) for i in heads):
        return sorted(heads, key=lambda i: (float(distinct[i]), distinct[i]))
    try:
        return sorted(heads, key=lambda i: distinct[i])
    except TypeError:
        return sorted(heads, key=lambda i: mixed(distinct[i]))


def as_typed(classes: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    """A text file's classes as numbers or booleans, if all are. Codes such as 007 stay text."""
    texts = [str(label).strip().lower() for label in classes]
    whole = r"[+-]?(?:0|[1-9][0-9]{0,17})"
    readers: dict[str, Callable[[str], Hashable]] = {
        "true|false": "true".__eq__,
        whole: int,
        whole + r"(?:\.[0-9]+)?": float,
    }
    for pattern, read in readers.items():
        if all(re.fullmatch(pattern, text) for text in texts):
            typed = tuple(map(read, texts))
            return typed if len(set(typed)) == len(typed) else classes  # 3.1 and 3.10
    return classes


def typed(values: np.ndarray) -> pd.Series:
    """In the labels' own dtype where they have one. A gap must not turn 1 into 1.0."""
    series = pd.Series(values, dtype=object)
    uniform = len(set(map(type, values))) == 1
    return series.infer_objects() if uniform else series


def as_array(classes: tuple[Hashable, ...]) -> np.ndarray:
    """In a plain dtype where all labels are of one simple type; else as objects."""
    types = set(map(type, classes))
    if len(types) == 1 and (types <= {int, float, bool} or isinstance(classes[0], np.number)):
        return np.array(classes)
    return np.fromiter(classes, object, len(classes))
