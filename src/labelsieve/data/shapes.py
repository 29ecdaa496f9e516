"""Label columns whose cells are lists or images."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from PIL.Image import Image

from labelsieve._utils.errors import use_task
from labelsieve.data.frames import as_pandas
from labelsieve.data.labels import one_per_row
from labelsieve.data.lists import listed

_LABELS = {
    "classification": "a class",
    "regression": "a number",
    "multilabel": "a list of classes",
    "tokens": "tags or spans of a text",
    "boxes": "boxes",
    "masks": "an image of classes",
}


def nested_cells(y: Any, name: str, count: int | None, dimensions: int = 1) -> np.ndarray:
    """As `one_per_row`, where a list or an array holds cells of at least these `dimensions`."""
    y = as_pandas(y)
    is_nested = isinstance(y, list | tuple) or (isinstance(y, np.ndarray) and y.ndim > dimensions)
    return one_per_row(np.fromiter(y, object) if is_nested else y, name, count)


def other_tasks(cells: Iterable[Any], task: str) -> str:
    """The cure for cells that are no labels of `task`: the tasks that their shape would fit."""
    cell = next((one for one in cells if listed(one) or pd.isna(one) is False), "")
    first = (listed(cell) or [None])[0]
    if isinstance(cell, bytes | Image) or (isinstance(cell, Mapping) and "bytes" in cell):
        fitting = ["masks"]
    elif isinstance(first, Mapping):
        fitting = ["boxes", "tokens"]
    elif listed(first) is not None:
        fitting = ["masks", "tokens"]
    else:
        fitting = ["classification", "regression"] if first is None else ["multilabel", "tokens"]
    return "".join(f" For {_LABELS[one]}, {use_task(one)}." for one in fitting if one != task)
