"""Copies of a user's table or image folder with open-set noise."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from labelsieve._utils.errors import InputError
from labelsieve.data import Dataset, Kind
from labelsieve.io.copying import write_like
from labelsieve.io.images import Images
from labelsieve.io.tables import Table
from labelsieve.noise.open_set import choose_rows, damage_image, damage_inputs, draw_from_pool


def write_open_set(
    table: Table,
    dataset: Dataset,
    path: Path,
    label_column: str,
    rate: float,
    pool: Table | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Take some rows' inputs from the pool, or damage them if there is none. Returns their mask."""
    if Kind.SOUND in dataset.inputs.schema.values():
        raise InputError("Sounds cannot be replaced or damaged. Use a noise that changes labels.")
    if pool is not None and _holds_images(pool) != _holds_images(table):
        raise InputError("The pool must be like the data: both tables, or both folders of images.")
    codes = np.where(dataset.inputs.unreadable, -1, dataset.labels.codes)
    rows = choose_rows(codes, rate, rng)
    if table.format == "folder":
        write_like(table, path, {label_column: {}})
        _replace_images(table, path, rows, pool, rng)
        return rows
    frame = table.frame.copy()
    for name, cells in _new_cells(table, dataset, rows, pool, rng).items():
        values = frame[name].to_numpy(dtype=object, copy=True)
        values[rows] = cells
        frame[name] = values
    # With no format of its own, the table is written from the frame and not copied from its file.
    write_like(replace(table, frame=frame, format=""), path, {label_column: {}})
    return rows


def _holds_images(table: Table) -> bool:
    return table.format == "folder" and "image" in table.frame


def _new_cells(
    table: Table, dataset: Dataset, rows: np.ndarray, pool: Table | None, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    columns = dataset.inputs.columns
    if any(column.kind is Kind.IMAGE for column in columns):
        raise InputError("Images that a table lists cannot be replaced. Give a folder of images.")
    if pool is None:
        if other := [column.name for column in columns if column.kind is not Kind.NUMBER]:
            raise InputError(
                f"Only images and numbers can be damaged, and {other[0]!r} is neither. Leave it "
                "out with --ignore, or use open-set noise with --pool."
            )
        damaged = damage_inputs(np.column_stack([c.values for c in columns]), rows, rng)[rows]
        return {column.name: cells for column, cells in zip(columns, damaged.T, strict=True)}
    if absent := [column.name for column in columns if column.name not in pool.frame]:
        raise InputError(f"The pool has no column {absent[0]!r}. Add it, or use --ignore.")
    donors = draw_from_pool(len(pool.frame), int(rows.sum()), rng)
    return {c.name: pool.frame[c.name].to_numpy(dtype=object)[donors] for c in columns}


def _replace_images(
    table: Table, copy: Path, rows: np.ndarray, pool: Table | None, rng: np.random.Generator
) -> None:
    images, donors = Images(table.frame["image"], table.root), None
    if pool is not None:
        donors = Images(pool.frame["image"], pool.root)
        donors = donors[np.flatnonzero(~donors.find_unreadable())]
        donors = donors[draw_from_pool(len(donors), int(rows.sum()), rng)]
    for turn, row in enumerate(np.flatnonzero(rows)):
        old, target = _opened(images, int(row)), copy / table.frame["id"].iloc[row]
        if donors is None:
            new = Image.fromarray(damage_image(np.asarray(old), 0, 255, rng))
        else:
            new = _opened(donors, turn).resize(old.size)
        with Image.open(target) as stored:
            form, grey = stored.format, stored.mode == "L"
        target.unlink()  # the copy is read-only if the original is
        (new.convert("L") if grey else new).save(target, form)


def _opened(images: Images, position: int) -> Image.Image:
    if (image := images.open(position)) is None:
        raise InputError(f"Cannot read {images.path(position)}. Remove or replace it.")
    return image
