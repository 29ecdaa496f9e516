"""Finding the data that an audit was made from."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import find_column, fold, listing
from labelsieve._utils.paths import StrPath, as_path
from labelsieve.data import Kind, LabelKind
from labelsieve.data.chats import readable
from labelsieve.data.columns import infer_reading
from labelsieve.io.images import Images
from labelsieve.io.reading import read_table
from labelsieve.io.sounds import Clip, Sounds
from labelsieve.io.tables import Table
from labelsieve.io.tools.reading import read_data
from labelsieve.io.workbooks.sheets import ANY_SHEET
from labelsieve.results.previews import excerpt_of
from labelsieve.results.record import Record
from labelsieve.results.report import Preview
from labelsieve.results.row_keys import audit_keys, label_keys, role_columns, table_keys

LabelNames = str | Sequence[str] | None
_SAMPLE = 200  # cells from which a column's kind is told
_PREVIEWS_CHECKED = 30
_SAME_PICTURE = 12  # mean difference of two tiny likenesses, out of 255
_SAME_LENGTH = 0.1  # seconds; an encoder may pad a clip
_SAME_WAVEFORM = 12  # mean difference of its bars, in percent


@dataclass(frozen=True)
class Origin:
    table: Table
    label_columns: list[str]  # empty if the labels came from annotators alone, or are implied
    uses: dict[str, str]  # of each column, in the words of `Record.columns`
    changed: bool = False  # since the audit; then a position may no longer name the same row

    def check_unchanged(self) -> None:
        if self.changed:
            raise InputError(
                f"{self.table.path} has changed since the audit. Run the audit again into the "
                "same folder, which keeps the decisions, or give the audited copy: --data FILE."
            )


def find_origin(record: Record, data: StrPath | None, label: LabelNames) -> Origin:
    """`data` and `label` stand in for a source that has moved or was never recorded."""
    if record.source is None:
        if data is None:
            raise InputError(
                "This audit was saved from Python, so it does not know where its data is. Name a "
                "file or folder with the same rows in the same order: --data FILE."
            )
        table = read_data(data, layouts=record.kind.layouts)
        if table.export and table.layout and len(table.frame) != len(record.codes):
            table = read_table(data)  # the audit may have had a row for each annotation
        return _vouched_for(record, table, label)
    path = as_path(data or record.source["path"])
    if label:
        raise InputError("This audit knows its label column. Leave out --label.")
    if data is None and not path.exists():
        raise InputError(f"The audited data is no longer at {path}. Say where it is: --data FILE.")
    members = record.source.get("members", ()) if path.is_dir() else ()
    paths = [path / name for name in members] or [path]
    read = read_data if record.source.get("export") else read_table
    table = read(paths, audited_sheet(record.source), record.kind.layouts)
    names = role_columns(record, "label", table.frame)
    if table.format == "folder":
        then, now = audit_keys(record), table_keys(table, record)
        same = np.array_equal(then.ids, now.ids) and np.array_equal(then.contents, now.contents)
    else:
        same = table.checksum() == record.source["sha256"]
    return Origin(table, names, record.columns, changed=not same)


def audited_sheet(source: dict[str, Any]) -> str | None:
    """The `sheet` with which `read_table` finds the audited rows again."""
    return source["options"].get("sheet", ANY_SHEET)


def _vouched_for(record: Record, table: Table, label: LabelNames) -> Origin:
    """A file holds the audit's rows if it has the same labels, and matches its excerpts."""
    frame, cure = table.frame, "Give a file with the audited rows, in the same order."
    if len(frame) != len(record.codes):
        raise InputError(
            f"{table.path} has {len(frame):,} rows, and the audit {len(record.codes):,}. {cure}"
        )
    typed = [label] if isinstance(label, str) else label or ()
    choices = [[find_column(name, frame, "--label") for name in typed]]
    if not typed:  # any one column, or a column for each class
        by_class = [str(name) for name in record.classes]
        choices = [[name] for name in frame] + [by_class] * (1 < len(by_class) < len(frame.columns))
    for count in (_SAMPLE, len(frame)):
        wanted = label_keys(record.kind, record.labels.given[:count])
        choices = [
            c for c in choices if _holds(record.kind.at(table.root), frame.iloc[:count], c, wanted)
        ]
    implied = None if choices or typed else record.kind.implied(frame)
    if implied is not None and np.array_equal(label_keys(record.kind, implied), wanted):
        choices = [[]]
    if not choices:
        which = f"Column {listing(typed)} of {table.path} does not hold"
        raise InputError(
            f"{which if typed else 'No column holds'} the audit's labels, row for row. {cure}"
        )
    names, *others = choices
    if others:
        named = listing(choice[0] for choice in choices)
        raise InputError(f"Columns {named} all hold the labels. Name one with --label.")
    heard = Kind.SOUND in record.columns.values()
    uses = {name: _kind(frame[name], heard) for name in frame} | dict.fromkeys(names, "label")
    if table.format == "folder":
        uses["id"] = "id"
    images = {name: Images(frame[name], table.root) for name in frame if uses[name] == Kind.IMAGE}
    sounds = {name: Sounds(frame[name], table.root) for name in frame if uses[name] == Kind.SOUND}
    for row, preview in islice(record.previews.items(), _PREVIEWS_CHECKED):
        # Answers that have changed places are another row.
        sides = [(_only(preview, name), [name]) for name in record.kind.compared if name in frame]
        for shown, among in [(preview, list(frame)), *sides]:
            seen = [images[name].open(row) for name in among if name in images]
            clips = [sounds[name].open(row) for name in among if name in sounds]
            if not (
                _looks_like(shown, frame.iloc[row][among], seen) and _sounds_like(shown, clips)
            ):
                raise InputError(
                    f"Row {row} of {table.path} is not the row that was audited. {cure}"
                )
    return Origin(table, names, uses)


def _only(preview: Preview, name: str) -> Preview:
    return {"cells": [], "texts": [text for text in preview["texts"] if text[0] == name]} | {
        key: [shown for shown in preview.get(key, ()) if shown["column"] == name]
        for key in ("images", "sounds")
    }


def _holds(kind: LabelKind, frame: pd.DataFrame, names: list[str], keys: np.ndarray) -> bool:
    try:
        return np.array_equal(label_keys(kind, kind.cells(frame[names], "--label")), keys)
    except (InputError, KeyError, TypeError):  # cells of another kind, or no such columns
        return False


def _kind(cells: pd.Series, sounds: bool) -> str:
    sample = cells.dropna().head(_SAMPLE)
    return infer_reading(sample, ".", [], sounds).kind if len(sample) else Kind.CATEGORY


def _looks_like(preview: Preview, cells: pd.Series, images: list[Any]) -> bool:
    texts = [fold(cell) for cell in (*cells, *map(readable, cells)) if isinstance(cell, str)]
    for _, excerpt in preview["texts"]:
        part = fold(excerpt.removesuffix("…").removeprefix("…"))
        holds = str.__contains__ if excerpt.startswith("…") else str.startswith
        if excerpt != "(empty)" and not any(holds(text, part) for text in texts):
            return False
    for name, shown in preview["cells"]:
        with suppress(KeyError, TypeError, ValueError):  # only numbers read the same everywhere
            if not np.isclose(float(shown), float(cells[name]), rtol=1e-4):
                return False
    likenesses = [_likeness(image) for image in images if image]
    return not likenesses or all(
        any(abs(_likeness(shown) - other).mean() < _SAME_PICTURE for other in likenesses)
        for shown in preview_images(preview)
    )


def _sounds_like(preview: Preview, clips: list[Clip | None]) -> bool:
    excerpts = [excerpt_of(clip) for clip in clips if clip]
    return not excerpts or all(
        any(
            abs(shown["seconds"] - one["seconds"]) <= _SAME_LENGTH
            and abs(np.subtract(shown["peaks"], one["peaks"])).mean() < _SAME_WAVEFORM
            for one in excerpts
        )
        for shown in preview.get("sounds", ())
    )


def preview_sound(shown: dict[str, Any]) -> Clip | None:
    clip = Sounds([base64.b64decode(shown["uri"].partition(",")[2])]).open(0)
    return clip and replace(clip, seconds=shown["seconds"])


def preview_images(preview: Preview) -> list[Any]:
    encoded = Images(
        base64.b64decode(image["uri"].partition(",")[2]) for image in preview["images"]
    )
    return [encoded.open(place) for place in range(len(encoded))]


def _likeness(image: Any) -> np.ndarray:
    return np.asarray(image.resize((8, 8)), dtype=float)
