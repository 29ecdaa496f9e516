"""Refusals and warnings about a dataset as a whole."""

from pathlib import Path

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve.data.dataset import MEDIA, MISSING, Inputs, Kind, Labels, media_name
from labelsieve.data.sources import Source
from labelsieve.io.limits import MAX_PIXELS
from labelsieve.io.sounds import FORMATS
from labelsieve.io.tables import Table

_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev", "eval"}


def check_class_folders(table: Table) -> None:
    names = set(table.frame["label"].dropna())
    if {name.lower() for name in names} <= _SPLITS:
        raise InputError(
            f"The subfolders of {table.path} are splits, not classes: {listing(sorted(names))}. "
            "Put each class's files in a subfolder of its split."
        )


def check_media(inputs: Inputs, source: Source, warnings: list[str]) -> None:
    if not inputs.unreadable.any():
        return
    readable, kinds = int((~inputs.unreadable).sum()), inputs.schema.values()
    if readable < (2 if len(inputs.columns) == 1 else 1):
        media = [column for column in inputs.columns if column.kind in MEDIA]
        paths = (
            c.values.path(i) for c in media for i in np.flatnonzero(c.values.find_unreadable())
        )
        example = next((f", such as {path}" for path in paths if path), "")
        raise InputError(
            f"{'Only one' if readable else 'No'} row has a readable {media_name(kinds)} in column "
            f"{listing([column.name for column in media])}. Relative paths start from the folder "
            f"{Path(source.root or '.').absolute()}. Mend those that fail{example}, or leave the "
            "column out with --ignore."
            + f" The formats of sound are {FORMATS}."
            * (Kind.SOUND in kinds)
        )
    limits = {
        Kind.IMAGE: f"any image of over {MAX_PIXELS:,} pixels",
        Kind.SOUND: f"any sound in another format than {FORMATS}",
    }
    warnings.append(
        f"Damaged or missing {media_name(kinds)}s: {inputs.unreadable.sum():,} "
        f"({listing(inputs.ids[inputs.unreadable], 5)}). Their rows are listed as unreadable, as "
        f"is {' and '.join(limit for kind, limit in limits.items() if kind in kinds)}."
    )


def check_unlabelled(labels: Labels, margins: np.ndarray, warnings: list[str]) -> None:
    if len(unlabelled := np.flatnonzero((labels.codes == MISSING) & ~margins)):
        warnings.append(
            f"Rows without a label: {len(unlabelled):,} (row {listing(unlabelled[:3])}"
            f"{', …' * (len(unlabelled) > 3)}). They are never flagged."
        )
