"""A user's own predictions: for each row, words × tags probabilities, or tags or spans."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, listing
from labelsieve._utils.paths import as_path
from labelsieve.data.frames import as_pandas
from labelsieve.data.lists import listed
from labelsieve.io.reading import read_table
from labelsieve.tasks.tokens.cells import span_of
from labelsieve.tasks.tokens.kind import Spans, Tags
from labelsieve.tasks.tokens.sentences import Sentence
from labelsieve.tasks.tokens.words import TaggedWords

_COLUMNS = ("probabilities", "pred_probs", "predicted", "label")
_FEWEST_MOVED = 30  # words


def user_logits(value: Any, words: TaggedWords) -> np.ndarray:
    """Of all words. Only the rows that are judged must have predictions that fit."""
    kind, sentences, judged = words.kind, words.sentences, words.judged
    cells = _rows(value, kind)
    if len(cells) != len(judged):
        raise InputError(
            f"pred_probs has {len(cells):,} rows, and the data {len(judged):,}. Give one for each."
        )
    matrices = []
    for row, (cell, sentence) in enumerate(zip(cells, sentences.all, strict=True)):
        try:
            matrices.append(_matrix(cell, kind, sentence))
        except (TypeError, ValueError) as error:
            if judged[row]:
                raise InputError(f"Row {row} of pred_probs cannot be used: {error}") from None
            matrices.append(np.ones((len(sentence), len(kind.classes))))
    logits = np.log(np.vstack(matrices) + 1e-6, dtype=np.float32)
    _refuse_other_order(logits.argmax(axis=1), words.tags, kind)
    return logits


def _refuse_other_order(predicted: np.ndarray, given: np.ndarray, kind: Tags) -> None:
    """Columns in a model's own order agree far better with the tags once they are reordered."""
    counts = np.zeros((len(kind.classes),) * 2)
    np.add.at(counts, (given[given >= 0], predicted[given >= 0]), 1)
    gain = counts[linear_sum_assignment(counts, maximize=True)].sum() - counts.trace()
    if gain > max(_FEWEST_MOVED, (counts.sum() - counts.trace()) / 2):
        raise InputError(
            "pred_probs seems to have the tags in another order. Give its columns as "
            f"{listing(kind.classes[: kind.written], 40)}, or name them in a table for each row."
        )


def _rows(value: Any, kind: Tags) -> list[Any]:
    if isinstance(value, str | os.PathLike):
        path = as_path(value)
        is_arrays = path.suffix == ".npz" and path.is_file()
        value = _arrays(path) if is_arrays else read_table(path, layouts=kind.layouts).frame
    if isinstance(value := as_pandas(value), pd.DataFrame):
        names = [name for name in _COLUMNS if name in value] or [*value] * (value.shape[1] == 1)
        if not names:
            raise InputError(f"pred_probs needs one of the columns {listing(_COLUMNS)}.")
        value = (value.sort_values("row", key=pd.to_numeric) if "row" in value else value)[names[0]]
    if not np.iterable(value):
        raise InputError("pred_probs must hold each row's probabilities, as words × tags, or tags.")
    return list(value.values() if isinstance(value, Mapping) else value)


def _arrays(path: Path) -> list[np.ndarray]:
    try:
        with np.load(path) as arrays:
            return list(arrays.values())
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise InputError(
            f"{path} cannot be read. Write it with numpy.savez(path, *rows)."
        ) from error


def _is_numbered_span(line: list[Any], kind: Tags) -> bool:
    return isinstance(kind, Spans) and [*map(type, line)] == [int] * 3


def _matrix(cell: Any, kind: Tags, sentence: Sentence) -> np.ndarray:
    width, first = len(kind.classes), (listed(cell) or [None])[0]
    if isinstance(first, Mapping) and not span_of(first):
        cell = pd.DataFrame(listed(cell))
    if isinstance(cell, pd.DataFrame):
        names = [canonical(name) for name in kind.classes]
        cell = cell.rename(columns=canonical).reindex(columns=names).fillna(0).to_numpy(float)
    elif not (line := listed(first)) or isinstance(line[-1], str) or _is_numbered_span(line, kind):
        if why := kind.misfit(label := kind.parse(cell), sentence):
            raise InputError(f"it has {why}.")
        return np.array(kind.tags_of(label, sentence), object)[:, None] == kind.scheme.tags
    matrix = np.asarray(listed(cell), float)
    if (
        matrix.ndim != 2
        or len(matrix) != len(sentence)
        or not kind.written <= matrix.shape[1] <= width
    ):
        raise InputError(
            f"it has the shape {matrix.shape}. Give a line for each of its {len(sentence)} words, "
            f"and a column for each of {listing(kind.classes[: kind.written], 40)} in this order, "
            "or name the columns in a table."
        )
    if not ((matrix >= 0).all() and np.allclose(matrix.sum(axis=1), 1, atol=0.02 + width / 200)):
        raise InputError("a word's values do not sum to 1. If these are logits, apply softmax.")
    return np.pad(matrix, ((0, 0), (0, width - matrix.shape[1])))
