"""A table with the command line's options, or Python objects, as a dataset of one task."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError, use_task
from labelsieve._utils.names import find_column, listing, match_column
from labelsieve.api.exports import label_column, own_votes
from labelsieve.api.other_tasks import refuse_other_shapes
from labelsieve.api.split_options import given_splits, table_splits
from labelsieve.data import Dataset, LabelKind
from labelsieve.data.building import build_dataset
from labelsieve.data.checks import check_class_folders
from labelsieve.data.columns import infer_reading
from labelsieve.data.dataset import MEDIA, LabelColumn
from labelsieve.data.frames import as_pandas, class_names
from labelsieve.data.margins import find_margins
from labelsieve.data.sources import FEATURES, IMAGE, Source, to_source
from labelsieve.io.tables import Table
from labelsieve.tasks import DEFAULT_TASK, TASKS, find_task


def dataset_from_table(
    table: Table,
    *,
    task: str = DEFAULT_TASK,
    kind: LabelKind | None = None,  # in place of the task's own
    label: str | Sequence[str] | None = None,
    id: str | None = None,
    ignore: Iterable[str] = (),
    keep: Iterable[str] = (),
    group: str | None = None,
    trusted: str | None = None,
    split: str | None = None,
    missing: Collection[str] = (),
    exact_labels: bool = False,
    annotations: Any = None,
    inputs: bool = True,
) -> Dataset:
    """The dataset that the command line's options describe.

    `inputs=False` uses no column as an input, for callers who bring their own probabilities.
    """
    frame, kind = table.frame, kind or find_task(task).taking(annotations=annotations).kind
    kind = kind.at(table.root)
    if table.export:
        label, id = label or label_column(table, kind), id or "id"
        unused = {*table.export.unused, *table.export.shapes}
        unused -= {match_column(name, [*frame]) for name in _names(keep)}
        ignore = [*_names(ignore), *sorted(unused)]
    elif table.format == "folder":
        if "label" not in frame and annotations is None:
            raise InputError(f"{table.path} has no labels. Put each class's files in a subfolder.")
        if "label" in frame:
            check_class_folders(table)
        label, id = label or ("label" if "label" in frame else None), id or "id"
    elif table.layout:
        label, id = label or "label", id or ("id" if "id" in frame else None)
    implied = None if label else kind.implied(frame)
    if not label and annotations is None and implied is None:
        others = (name for name in TASKS if find_task(name).kind.implied(frame) is not None)
        raise InputError(
            f"Name the label column with --label: {listing(frame.columns, 40)}."
            + "".join(f" Or {use_task(name)}, which needs none." for name in others)
        )
    labels = list(dict.fromkeys(find_column(n, frame.columns, "--label") for n in _names(label)))
    options = {"id": id, "group": group, "trusted": trusted}
    roles = {
        role: find_column(name, frame.columns, f"--{role}")
        for role, name in options.items()
        if name is not None
    }
    for role, name in roles.items():
        if name in labels:
            raise InputError(f"--label and --{role} both name {name!r}. Choose another column.")
    keep = [_option_name(name, frame, "--keep") for name in _names(keep)]
    if kept := [name for name in labels if name in keep]:
        raise InputError(f"The label column {kept[0]!r} cannot be an input. Remove it from --keep.")
    splits, split, notes = table_splits(table, split, labels, keep)
    roles = ({"split": split} if split else {}) | roles
    # An id or group column is an input only when kept; a file's path can serve as both.
    reserved = {name: role for role, name in roles.items() if name not in keep}
    reserved |= dict.fromkeys(labels, "label")
    if roles.get("id") in reserved and table.format != "folder":
        named = infer_reading(frame[roles["id"]], ".", []).kind in MEDIA
        if named and len(reserved) == frame.shape[1]:
            del reserved[roles["id"]]
    ignore = [_option_name(name, frame, "--ignore") for name in _names(ignore)]
    rest = frame.drop(columns=list(reserved) if inputs else frame.columns)
    if inputs and not rest.shape[1]:
        raise InputError(
            f"{table.path} has no column to use as an input. Add the inputs to the file, "
            "or bring probabilities with --pred-probs."
        )
    unwritten = [None] * len(frame) if implied is None else implied
    cells = kind.cells(frame[labels] if labels else unwritten, "--label", exact=exact_labels)
    refuse_other_shapes(kind, frame[labels[0]] if labels else ())
    order = table.class_names.get(labels[0], ()) if labels else ()
    from_text = table.format in ("csv", "tsv")
    if table.export and annotations is None and len(labels) == 1:
        annotations = own_votes(table.export, labels[0], kind, notes)
    column = LabelColumn(cells, tuple(labels), _names(missing), exact_labels, from_text, order)
    dataset = build_dataset(
        Source(rest, named=table.format != "folder", root=table.root),
        kind,
        replace(column, none_is_missing=bool(table.export)),
        find_margins(frame, cells),
        ids=frame[roles["id"]] if "id" in roles else None,
        groups=frame[roles["group"]] if "group" in roles else None,
        trusted=frame[roles["trusted"]] if "trusted" in roles else None,
        keep=keep if inputs else [],
        ignore=[name for name in ignore if name not in reserved] if inputs else [],
        annotations=annotations,
        splits=splits,
    )
    uses = dict.fromkeys(frame.columns, "left out: ignored") | dataset.column_uses | reserved
    return replace(
        dataset,
        column_uses=uses,
        warnings=(*table.warnings, *notes, *dataset.warnings),
        schema=replace(dataset.schema, **roles),  # type: ignore[arg-type]
    )


def make_dataset(
    X: Any,
    y: Any,
    *,
    task: str = DEFAULT_TASK,
    kind: LabelKind | None = None,  # in place of the task's own
    groups: Any = None,
    trusted: Any = None,
    annotations: Any = None,
    splits: Any = False,  # None finds a column that plainly holds them
    keep: Iterable[Any] = (),
    ignore: Iterable[Any] = (),
    exact_labels: bool = False,
) -> Dataset:
    """A dataset from Python objects. Rows are matched by position, never by index."""
    kind = kind or find_task(task).taking(annotations=annotations).kind
    X = kind.inputs(X)
    if y is None and X is not None:
        y = kind.implied(to_source(X).frame)
    if y is None and annotations is None:
        raise InputError("labelsieve requires y to be passed, but the target y is None.")
    if y is None and X is None:
        raise InputError(
            "Votes do not say how many rows there are. Pass X, or y=[None] * rows for no labels."
        )
    order, y = class_names(y), as_pandas(y)
    refuse_other_shapes(kind, y if isinstance(y, list | np.ndarray | pd.Series) else ())
    if X is None:
        cells = kind.cells(y, "y", exact=exact_labels)
        index = y.index if isinstance(y, pd.Series | pd.DataFrame) else pd.RangeIndex(len(cells))
        source = Source(pd.DataFrame(index=index))
    else:
        source = to_source(X)
        count = len(source.frame)
        cells = kind.cells([None] * count if y is None else y, "y", count, exact_labels)
    names = tuple(y.columns) if isinstance(y, pd.DataFrame) else (getattr(y, "name", ""),)
    keep = [_source_name(name, source, "keep") for name in _names(keep)]
    splits, columns, notes = given_splits(source.frame, splits, keep)
    dataset = build_dataset(
        source,
        kind,
        LabelColumn(cells, names, exact=exact_labels, order=order),
        find_margins(source.frame, cells),
        groups=groups,
        trusted=trusted,
        keep=keep,
        ignore=[*(_source_name(name, source, "ignore") for name in _names(ignore)), *columns],
        annotations=annotations,
        splits=splits,
    )
    uses = dataset.column_uses | dict.fromkeys(columns, "split")
    schema = replace(dataset.schema, split=next(iter(columns), None))
    return replace(dataset, column_uses=uses, warnings=(*notes, *dataset.warnings), schema=schema)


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
