"""Which rows of an audit the lines of another file are about."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import canonical, fold, listing, match_column
from labelsieve.results.origin import find_origin
from labelsieve.results.record import Record

_ROW, _ID, _INDEXES = "row", "id", ("Unnamed: 0", "index", "__index_level_0__")
_ID_USES = ("id", "left out: looks like an id")


class Placer:
    def __init__(self, record: Record, split: str | None = None) -> None:
        self.record, count = record, len(record.codes)
        self.wanted, self._blocks = np.ones(count, bool), [np.ones(count, bool)]
        splits = record.by_split
        if split is not None:
            names = [fold(name) for name in splits.names] if splits else []
            if not splits or fold(split) not in names:
                known = (
                    f"Its splits are {listing(splits.names)}" if splits else "Audit with --split"
                )
                raise InputError(f"The audit has no split {split!r}. {known}.")
            self.wanted = splits.codes == names.index(fold(split))
            self._blocks.append(self.wanted)
        elif splits:
            self._blocks += [
                splits.codes == code for code in np.unique(splits.codes[splits.test_rows])
            ]
            self._blocks.append(splits.test_rows)

    def fitting(self, count: int) -> list[np.ndarray]:
        """The sets of rows that so many lines could stand for, in the data's order."""
        found = {block.tobytes(): block for block in self._blocks if block.sum() == count}
        return [np.flatnonzero(block) for block in found.values()]

    def place(self, frame: pd.DataFrame, notes: list[str]) -> tuple[np.ndarray, pd.DataFrame]:
        """The rows, and their lines without the columns that name them."""
        record, counting = self.record, _keys(range(len(frame)))
        own = [name for name, use in record.columns.items() if use in _ID_USES]
        ids = {found: name for name in [*own, _ID] if (found := match_column(name, [*frame]))}
        ids |= {name: _ID for name in frame if self._holds_paths(frame[name])}
        numbers = [name for name in (_ROW, *_INDEXES) if name in frame and name not in ids]
        rest = frame.drop(columns=[*ids, *numbers])
        # Without ids, `labelsieve predict` numbers its lines under both names, whatever it read.
        numbered = all(
            name in frame and _keys(frame[name]).equals(counting) for name in (_ROW, _ID)
        )
        for column, name in () if numbered else ids.items():
            if (known := self._ids(name)) is not None:
                return _looked_up(frame[column], known, rest, notes)
            if name in record.columns:
                notes.append(f"The audit does not keep {name!r}, so lines were not matched by it.")
            else:
                numbers.append(column)
        for column in numbers:
            keys = _keys(frame[column])
            from_one = column != _ROW and keys.equals(_keys(range(1, len(frame) + 1)))
            first_rows = column == _ROW and not numbered and not self.fitting(len(frame))
            if first_rows or not (from_one or keys.equals(counting)):
                return _looked_up(frame[column], _keys(range(len(record.codes))), rest, notes)
        if len(fitting := self.fitting(len(frame))) == 1:
            return fitting[0], rest
        if fitting:
            raise InputError(f"Several splits have {len(frame):,} rows. Name one with --split.")
        sizes = " or ".join(
            dict.fromkeys(f"{block.sum():,}" for block in self._blocks if block.any())
        )
        raise InputError(
            f"There are {len(frame):,} lines for {sizes} rows, and nothing tells which rows they "
            "are for. Add the ids that the audit was given with --id, or the audit's 'row'."
        )

    def _ids(self, name: str) -> pd.Index | None:
        use = self.record.columns.get(name)
        if use == "id" or (name == _ID and self._own_ids is not None):
            return _keys(self.record.ids)
        if use and self.record.source:
            with suppress(InputError):
                if not (origin := find_origin(self.record, None, None)).changed:
                    return _keys(origin.table.frame[name])
        return None

    @cached_property
    def _own_ids(self) -> pd.Index | None:
        ids = _keys(self.record.ids)
        return None if ids.equals(_keys(range(len(ids)))) else ids

    def _holds_paths(self, cells: pd.Series) -> bool:
        """Ids that are no numbers are known under any name."""
        some = _keys(cells.head(20))
        if self._own_ids is None or not some.is_unique or some.str.fullmatch(r"[-\d.]*").any():
            return False
        return len(some) > 1 and bool(some.isin(self._own_ids).all())


def _keys(cells: Any) -> pd.Index:
    return pd.Index([canonical(cell) for cell in cells], dtype=object)


def _looked_up(
    cells: pd.Series, known: pd.Index, rest: pd.DataFrame, notes: list[str]
) -> tuple[np.ndarray, pd.DataFrame]:
    keys = _keys(cells)
    if keys.equals(known):
        return np.arange(len(keys)), rest
    repeated = [*keys[keys.duplicated()], *known[known.duplicated() & known.isin(keys)]]
    if repeated:
        raise InputError(
            f"{cells.name!r} names several lines or rows alike: {listing(repeated, 3)}. Give each "
            "its own, or remove the column and give the lines in the data's order."
        )
    rows = pd.Series(np.arange(len(known)), known)[~known.duplicated()].reindex(keys).to_numpy()
    if (strange := np.isnan(rows)).any():
        fault = f"{cells.name!r} names rows that were not audited: {listing(keys[strange], 3)}."
        # Numbers that run past the end were counted in another way, so none of them can be trusted.
        if strange.mean() > 0.9 or known.equals(_keys(range(len(known)))):
            raise InputError(f"{fault} Use the audit's ids, or rows counted from 0.")
        notes.append(f"{fault} Lines left out: {strange.sum():,}.")
    return rows[~strange].astype(np.int64), rest[~strange]
