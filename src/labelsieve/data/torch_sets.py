"""A torch `Dataset` as inputs and labels, without importing torch."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from labelsieve._utils.errors import InputError
from labelsieve.io.media import is_wrapped

_LABEL_KEYS = ("label", "labels", "target", "targets", "y")
_MOST_CHANNELS = 4


def unpacked(X: Any, y: Any = None) -> tuple[Any, Any]:
    """Any other X comes back as it is. A `y` that is given replaces the items' own labels."""
    data = sys.modules.get("torch.utils.data")  # its types exist only once it is loaded
    if data and isinstance(X, data.DataLoader):
        raise InputError("A DataLoader may shuffle and drop rows. Pass its .dataset instead.")
    if not (data and isinstance(X, data.Dataset)) or _is_table(X):
        return X, y
    if not isinstance(X, data.IterableDataset) and not hasattr(X, "__len__"):
        raise InputError(f"{type(X).__name__} has no length. Give it a __len__.")
    items = X if isinstance(X, data.IterableDataset) else (X[i] for i in range(len(X)))
    pairs = list(map(_split, items))
    inputs, labels = [one for one, _ in pairs], [label for _, label in pairs]
    if y is None and any(label is not None for label in labels):
        y = labels
    shapes = {one.shape if isinstance(one, np.ndarray) else None for one in inputs}
    return np.stack(inputs) if len(shapes) == 1 and None not in shapes else inputs, y


def _is_table(X: Any) -> bool:
    """The `datasets` library makes its streams torch's too."""
    return type(X).__module__.startswith("datasets.")


def _split(item: Any) -> tuple[Any, Any]:
    if isinstance(item, Mapping):
        key = next((key for key in _LABEL_KEYS if key in item), None)
        return _input({k: v for k, v in item.items() if k != key}), _label(item.get(key))
    # A list of numbers or of words is one input.
    plain = isinstance(item, list) and (
        all(isinstance(one, str) for one in item)
        or all(isinstance(one, int | float | np.number) for one in item)
    )
    if plain or not isinstance(item, tuple | list):
        return _input(item), None
    if len(item) > 2:
        raise InputError(
            f"The Dataset's items have {len(item)} parts. Let it give (input, label), or a dict "
            "of the inputs and 'label'."
        )
    return _input(item[0]), _label(item[1]) if len(item) == 2 else None


def _input(value: Any) -> Any:
    if isinstance(value, Mapping) and not is_wrapped(value):
        if "input_ids" in value:
            raise InputError("The Dataset holds token ids. Let it give the texts themselves.")
        cells = {key: _input(cell) for key, cell in value.items()}
        only = next(iter(cells.values())) if len(cells) == 1 else cells
        return only if isinstance(only, np.ndarray) else cells
    if isinstance(value, Image.Image):
        return value.copy()  # which lets go of its file
    if isinstance(value, tuple):
        return tuple(map(_input, value))
    is_tensor = hasattr(value, "detach")
    if not isinstance(value := _array(value), np.ndarray):
        return value
    if (
        value.ndim == 3
        and len(value) <= _MOST_CHANNELS
        and (is_tensor or value.shape[2] > _MOST_CHANNELS)
    ):
        return value.transpose(1, 2, 0)  # channels last
    return value[0] if value.ndim == 2 and len(value) == 1 else value


def _label(value: Any) -> Any:
    if not isinstance(value := _array(value), np.ndarray):
        return value
    if value.ndim == 1:
        return value.tolist()
    return value[0] if value.ndim == 3 and len(value) == 1 else value


def _array(value: Any) -> Any:
    if hasattr(value, "detach"):
        value = (
            value.float() if value.is_floating_point() and value.itemsize < 4 else value
        ).numpy(force=True)
    return value.item() if isinstance(value, np.ndarray) and not value.ndim else value
