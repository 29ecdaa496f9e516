"""Putting inputs, labels and options together into a dataset."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, find_column, listing
from labelsieve.data.annotations import read_ballots
from labelsieve.data.checks import check_class_folders, check_groups, check_images, check_unlabelled
from labelsieve.data.choices import single_choices
from labelsieve.data.columns import infer_reading, read_column
from labelsieve.data.copies import find_copies, find_groups
from labelsieve.data.dataset import MISSING, Dataset, Kind, Reading, Schema
from labelsieve.data.frames import as_pandas, class_names
from labelsieve.data.labels import encode_labels, one_per_row
from labelsieve.data.margins import find_margins
from labelsieve.data.near_copies import find_near_copies, list_near_copies
from labelsieve.data.selection import Candidates
from labelsieve.data.sources import FEATURES, IMAGE, Source, assemble, to_source
from labelsieve.io.cells import as_text
from labelsieve.io.tables import Table

_TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "x"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", ""), False),
}


def dataset_from_table(
    table: Table,
    *,
    label: str | None = None,
    id: str | None = None,
    ignore: Iterable[str] = (),
    keep: Iterable[str] = (),
    group: str | None = None,
    trusted: str | None = None,
    missing: Collection[str] = (),
    exact_labels: bool = False,
    annotations: Any = None,
    inputs: bool = True,
) -> Dataset:
    """The dataset that the command line's options describe.

    `inputs=False` uses no column as an input, for callers who bring their own probabilities.
    """
    frame = table.frame
    if table.format == "folder":
        if "label" not in frame and annotations is None:
            raise InputError(f"{table.path} has no labels. Put each class's images in a subfolder.")
        if "label" in frame:
            check_class_folders(table)
        label, id = label or ("label" if "label" in frame else None), id or "id"
    if label is None and annotations is None:
        raise InputError(f"Name the label column with --label: {listing(frame.columns, 40)}.")
    options = {"label": label, "id": id, "group": group, "trusted": trusted}
    roles = {
        role: find_column(name, frame.columns, f"--{role}")
        for role, name in options.items()
        if name is not None
    }
    if clash := [role for role, name in roles.items() if name == roles.get("label")][1:]:
        raise InputError(f"--label and --{clash[0]} both name {label!r}. Choose another column.")
    keep = [_option_name(name, frame, "--keep") for name in _names(keep)]
    if roles.get("label") in keep:
        raise InputError(f"The label column {label!r} cannot be an input. Remove it from --keep.")
    # An id or group column is an input only when kept; an image's path can serve as both.
    reserved = {name: role for role, name in roles.items() if name not in keep}
    if roles.get("id") in reserved and table.format != "folder":
        named = infer_reading(frame[roles["id"]], ".", []).kind == Kind.IMAGE
        if named and len(reserved) == frame.shape[1]:
            del reserved[roles["id"]]
    ignore = [_option_name(name, frame, "--ignore") for name in _names(ignore)]
    rest = frame.drop(columns=list(reserved) if inputs else frame.columns)
    if inputs and not rest.shape[1]:
        raise InputError(
            f"{table.path} has no column to use as an input. Add the inputs to the file, "
            "or bring probabilities with --pred-probs."
        )
    cells = frame[roles["label"]] if label is not None else [None] * len(frame)
    values = one_per_row(cells, "The label column")
    dataset = _build(
        Source(rest, named=table.format != "folder", root=table.root),
        values,
        find_margins(frame, values),
        ids=frame[roles["id"]] if "id" in roles else None,
        groups=frame[roles["group"]] if "group" in roles else None,
        trusted=frame[roles["trusted"]] if "trusted" in roles else None,
        keep=keep if inputs else [],
        ignore=[name for name in ignore if name not in reserved] if inputs else [],
        missing=_names(missing),
        exact=exact_labels,
        label_name=roles.get("label", ""),
        class_order=table.class_names.get(roles.get("label", ""), ()),
        from_text=table.format in ("csv", "tsv"),
        annotations=annotations,
    )
    uses = dict.fromkeys(frame.columns, "left out: ignored") | dataset.column_uses | reserved
    return replace(
        dataset,
        column_uses=uses,
        warnings=table.warnings + dataset.warnings,
        schema=replace(dataset.schema, id=roles.get("id")),
    )


def make_dataset(
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    trusted: Any = None,
    annotations: Any = None,
    keep: Iterable[Any] = (),
    ignore: Iterable[Any] = (),
    exact_labels: bool = False,
) -> Dataset:
    """A dataset from Python objects. Rows are matched by position, never by index."""
    if y is None and (annotations is None or X is None):
        raise InputError("labelsieve requires y to be passed, but the target y is None.")
    class_order, y = class_names(y), as_pandas(y)
    if X is None:
        values = one_per_row(y, "y")
        index = y.index if isinstance(y, pd.Series) else pd.RangeIndex(len(values))
        source = Source(pd.DataFrame(index=index))
    else:
        source = to_source(X)
        count = len(source.frame)
        values = one_per_row([None] * count if y is None else y, "y", count)
    return _build(
        source,
        values,
        find_margins(source.frame, values),
        groups=groups,
        trusted=trusted,
        keep=[_source_name(name, source, "keep") for name in _names(keep)],
        ignore=[_source_name(name, source, "ignore") for name in _names(ignore)],
        exact=exact_labels,
        label_name=str(getattr(y, "name", "")),
        class_order=class_order,
        annotations=annotations,
    )


def _names(names: Any) -> list[Any]:
    return [] if names is None else [names] if isinstance(names, str | int) else list(names)


def _option_name(name: Any, frame: pd.DataFrame, purpose: str) -> str:
    """A column's name, or one position of a column of vectors, such as `embedding[3]`."""
    if (part := re.fullmatch(r"(.+)\[\d+\]", str(name))) and part[1] in frame:
        return str(name)
    return find_column(name, frame.columns, purpose)


def _source_name(name: Any, source: Source, purpose: str) -> str:
    if source.array is None:
        return _option_name(name, source.frame, purpose)
    names = [IMAGE]
    if source.array.ndim == 2:
        names = [FEATURES, *(f"{FEATURES}[{j}]" for j in range(source.array.shape[1]))]
    return find_column(f"{FEATURES}[{name}]" if str(name).isdigit() else name, names, purpose)


def _build(
    source: Source,
    values: np.ndarray,
    margins: np.ndarray,
    *,
    groups: Any,
    trusted: Any,
    keep: list[str],
    ignore: list[str],
    exact: bool,
    label_name: str,
    class_order: Sequence[str] = (),
    ids: pd.Series | None = None,
    missing: Collection[str] = (),
    from_text: bool = False,
    annotations: Any = None,
) -> Dataset:
    warnings: list[str] = []
    data = np.flatnonzero(~margins)
    nearest = (np.cumsum(~margins) - 1).clip(0)  # for each row, a position in `data`
    if margins.any():
        # Every array keeps an entry for such a row: another row's inputs, with no label.
        frame = source.frame.iloc[data[nearest]].set_axis(source.frame.index)
        source = replace(source, frame=frame)
        warnings.append(
            "These rows hold totals, units or notes rather than data, and were left out: "
            f"row {listing(np.flatnonzero(margins))}."
        )
    values = np.where(margins, np.array(None), single_choices(values, exact=exact))
    ballots = votes = None
    if annotations is not None:
        ballots = read_ballots(
            annotations,
            values,
            margins,
            warnings,
            missing=missing,
            exact=exact,
            from_text=from_text,
        )
        values = ballots.filled
    candidates = Candidates(source, data, keep, ignore, warnings)
    labels = encode_labels(
        values,
        candidates.useful,
        warnings,
        missing=missing,
        exact=exact,
        from_text=from_text,
        name=label_name,
        order=class_order,
    )
    check_unlabelled(labels, margins, warnings)
    chosen = candidates.select(labels)
    if ballots is not None:
        labels, votes = ballots.matched(labels, from_text)
    inputs = assemble(chosen.columns, source, ids)
    check_images(inputs, source, warnings)
    if ids is not None and (repeated := as_text(ids).duplicated() & ~margins).any():
        warnings.append(f"Some ids belong to more than one row: {listing(ids[repeated], 3)}.")
    has_label = labels.codes != MISSING if ballots is None else ~ballots.unlabelled
    counted = inputs.take(data) if margins.any() else inputs
    copies = find_copies(counted)
    near = find_near_copies(counted, copies, labels.codes[data])
    group_codes = _read_groups(groups, len(inputs))
    check_groups(group_codes, labels, warnings)
    names = tuple(source.frame.columns)
    uses = dict.fromkeys(names, "") | {column.name: column.kind.value for column in chosen.columns}
    return Dataset(
        inputs,
        labels,
        _read_trusted(trusted, margins) & has_label,
        copies[nearest],
        find_groups(near[nearest], group_codes),
        uses | {name: f"left out: {why}" for name, why in chosen.left_out.items()},
        tuple(warnings),
        Schema(tuple(chosen.readings), names, source.named, text_labels=from_text),
        votes,
        tuple(np.flatnonzero(margins).tolist()),
        list_near_copies(near, copies, data),
    )


def _read_trusted(values: Any, margins: np.ndarray) -> np.ndarray:
    if values is None:
        return np.zeros_like(margins)
    cells = pd.Series(one_per_row(values, "trusted", len(margins)), dtype=object).mask(margins)
    codes, distinct = pd.factorize(as_text(cells))
    words = [canonical(text).lower() for text in distinct]
    if unknown := [word for word in words if word not in _TRUTH]:
        raise InputError(
            f"trusted must be true or false for each row, but holds {listing(unknown, 3)}. "
            "Use true/false, yes/no or 1/0; an empty cell is false."
        )
    return np.array([_TRUTH[word] for word in words])[codes]


def _read_groups(values: Any, count: int) -> np.ndarray | None:
    if values is None:
        return None
    cells = pd.Series(one_per_row(values, "groups", count), dtype=object, name="groups")
    return pd.factorize(read_column(cells, Reading("groups", Kind.CATEGORY), None).values)[0]
