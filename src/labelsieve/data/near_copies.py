"""Rows that show the same thing without being the same, whatever kinds of column they have."""

import numpy as np
import pandas as pd

from labelsieve.data.copies import value_codes
from labelsieve.data.dataset import MEDIA, MISSING, Column, Inputs, Kind
from labelsieve.data.near_points import MOST_COPIES, components, links, projection, tight_sets
from labelsieve.data.near_rows import alike_rows
from labelsieve.data.near_texts import alike_texts

_FEW_CELLS = 4  # beside a text; with more, the row is a table's, and a short text one of its cells
_TELLING_BYTES, _TELLING_BYTES_IN_TABLE = 20, 60  # shorter texts are the same by chance
_TELLING_BYTES_ALONE = 4
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_WIDER_GAP, _LESS_CLOSE = 0.45, 0.25
_LEAST_CONTRAST = 2  # in grey levels; blank images are all alike
_FEWEST_GROUPS = 5  # no group holds a larger part of the rows
_AT_ONCE = 4096


def find_near_copies(
    inputs: Inputs, copies: np.ndarray, classes: np.ndarray, closely: bool = False
) -> np.ndarray:
    """A number for each row, shared by its copies and near copies.

    `closely` takes longer, and also finds heavier edits.
    """
    rows = np.unique(copies, return_index=True)[1]
    if not inputs.columns or len(rows) < 2 * _FEWEST_GROUPS:
        return copies
    cells = [c for c in inputs.columns if c.kind not in (Kind.TEXT, *MEDIA)]
    is_table = len(cells) > _FEW_CELLS or any(c.kind == Kind.VECTOR for c in cells)
    content, length, pairs = np.zeros(len(rows), np.int64), np.zeros(len(rows)), []
    for column in inputs.columns:
        if column.kind == Kind.TEXT:
            codes, sizes = alike_texts(column.values[rows], closely)
        elif column.kind in MEDIA:
            codes = _alike_files(column, rows, closely)
            sizes = np.where(inputs.unreadable[rows], 0, np.inf)
        else:
            continue
        content = pd.factorize(content * len(rows) + pd.factorize(codes)[0])[0]
        length = length + sizes
    least = _TELLING_BYTES_IN_TABLE if is_table else _TELLING_BYTES
    telling = length >= (_TELLING_BYTES_ALONE if closely and not cells else least)
    if len(alike := np.flatnonzero(telling & (np.bincount(content) <= MOST_COPIES)[content])):
        pairs.append(np.stack([alike, np.unique(content, return_index=True)[1][content[alike]]]))
    if cells and not telling.all():
        if content.any():
            cells.append(Column("", Kind.CATEGORY, content[copies].astype(object)))
        found = alike_rows(cells, rows, closely)
        pairs += [ends[:, content[ends[0]] == content[ends[1]]] for ends in found]
    usual = np.bincount(copies) > MOST_COPIES  # such as a row of defaults
    groups = components(len(rows), [ends[:, ~usual[ends].any(axis=0)] for ends in pairs])
    groups = np.where(_are_kinds(groups, classes[rows]), -1 - np.arange(len(rows)), groups)
    return pd.factorize(groups[copies])[0].astype(np.int64)


def _alike_files(column: Column, rows: np.ndarray, closely: bool) -> np.ndarray:
    """By images' thumbnails or sounds' sketches, at equal contrast."""
    is_image = column.kind == Kind.IMAGE
    small = column.values.thumbnails() if is_image else column.values.sketches()
    directions, parts, contrasts = projection(small[0].size), [], []
    for start in range(0, len(rows), _AT_ONCE):
        levels = small[rows[start : start + _AT_ONCE]].astype(np.float32)
        levels = _folded(levels) if is_image else levels - levels.mean(axis=1, keepdims=True)
        contrasts.append(levels.std(axis=1))
        parts.append(levels @ directions / np.maximum(contrasts[-1], _LEAST_CONTRAST)[:, None])
    clear = np.flatnonzero(np.concatenate(contrasts) >= _LEAST_CONTRAST)
    pairs = [clear[links(tight_sets(np.concatenate(parts)[clear])[0])]]
    if closely and is_image:
        pairs.append(_alike_in_grey(small[rows]))
    # The same file, in rows that differ in another column.
    _, firsts, same = np.unique(value_codes(column)[rows], return_index=True, return_inverse=True)
    return components(len(rows), [*pairs, np.stack([np.arange(len(rows)), firsts[same]])])


def _alike_in_grey(thumbnails: np.ndarray) -> np.ndarray:
    """Strong compression spoils the colours of an image long before its brightness."""
    pixels = thumbnails.reshape(len(thumbnails), -1, thumbnails.shape[-1])
    grey = np.einsum("ijk,k->ij", pixels[..., :3], _LUMA) if pixels.shape[2] > 2 else pixels[..., 0]
    grey = grey - grey.mean(axis=1, keepdims=True, dtype=np.float32)
    contrasts = grey.std(axis=1)
    clear = np.flatnonzero(contrasts >= _LEAST_CONTRAST)
    sets, _ = tight_sets(grey[clear] / contrasts[clear, None], _WIDER_GAP, _LESS_CLOSE)
    return clear[links(sets)]


def _folded(pixels: np.ndarray) -> np.ndarray:
    """Down the middle, so that mirror images match."""
    pixels -= pixels.mean(axis=(1, 2), keepdims=True)
    left, right = np.split(pixels, 2, axis=2)[0], np.split(pixels[:, :, ::-1], 2, axis=2)[0]
    return np.hstack([left + right, abs(left - right)]).reshape(len(pixels), -1)


def _are_kinds(groups: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The rows of groups that are too large for copies, or are most of a small, distinct class."""
    sizes = np.bincount(groups)
    kinds = sizes > min(MOST_COPIES, len(groups) / _FEWEST_GROUPS)
    rows = np.flatnonzero((sizes[groups] > 1) & (classes != MISSING))
    keys = groups[rows] * (classes.max() + 1) + classes[rows]
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    of_class = np.bincount(classes[classes != MISSING])[classes[rows]]
    kinds[groups[rows[2 * counts[places] > np.maximum(of_class, sizes[groups[rows]])]]] = True
    return kinds[groups]


def list_near_copies(
    near: np.ndarray, copies: np.ndarray, rows: np.ndarray
) -> tuple[tuple[int, ...], ...]:
    """The groups in which not all are exact copies. `rows` holds the position of each entry."""
    kinds = np.bincount(near[np.unique(copies, return_index=True)[1]])
    listed = np.flatnonzero(kinds[near] > 1)
    listed = listed[np.argsort(near[listed], kind="stable")]
    groups = np.split(rows[listed], np.flatnonzero(np.diff(near[listed])) + 1)
    return tuple(tuple(group.tolist()) for group in groups if len(group))
