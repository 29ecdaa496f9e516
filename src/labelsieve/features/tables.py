"""Numbers, dates and categories: scaled for linear models and kernels, and raw for trees."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np

SOFT_LIMIT = 5.0  # in standard deviations: no scaled number passes it
MAX_ONE_HOT = 64  # categories of one column that get a dimension of their own
MAX_ONE_HOT_TOTAL = 1024  # the same, over all columns
MIN_CATEGORY_ROWS = 3
_TAIL = 0.005  # the share at each end that does not get to set the scale
_LARGEST = float(np.finfo(np.float32).max)
_DAY = 86_400

Blocks = tuple[np.ndarray, np.ndarray]  # scaled and raw


@dataclass
class Number:
    mean: float
    spread: float
    has_missing: bool

    @classmethod
    def fit(cls, values: np.ndarray) -> Number:
        known = values[np.isfinite(values)].clip(-_LARGEST, _LARGEST)
        has_missing = len(known) < len(values)
        if not len(known):
            return cls(0.0, 1.0, has_missing)
        # At least one value at each end, or a single sentinel would flatten a small column.
        tail = max(1, int(_TAIL * len(known))) if len(known) >= 10 else 0
        ordered = np.sort(known)
        if ordered[tail] < ordered[-1 - tail]:
            known = known.clip(ordered[tail], ordered[-1 - tail])
        spread = float(known.std()) if ordered[0] < ordered[-1] else 0.0
        return cls(float(known.mean()), spread or 1.0, has_missing)

    def blocks(self, values: np.ndarray) -> Blocks:
        return number_blocks([self], [values])


def number_blocks(steps: Sequence[Number], columns: Sequence[np.ndarray]) -> Blocks:
    """Of several columns at once, since for a few rows each NumPy call costs more than its work."""
    values = np.array(columns, np.float64).T
    means, spreads, marked = np.array([(s.mean, s.spread, s.has_missing) for s in steps]).T
    missing, values = ~np.isfinite(values), values.clip(-_LARGEST, _LARGEST)
    offsets = np.where(missing, 0, values - means)
    scaled = (SOFT_LIMIT * offsets / np.hypot(offsets, SOFT_LIMIT * spreads)).astype(
        np.float32, "C"
    )
    if len(places := np.flatnonzero(marked)):  # each mark follows its number
        scaled = np.insert(scaled, places + 1, missing[:, places], axis=1)
    return scaled, values.astype(np.float32, "C")


@dataclass
class Date:
    origin: float  # float32 cannot tell apart seconds since 1970 that are a minute from each other
    parts: dict[str, Number]

    @classmethod
    def fit(cls, seconds: np.ndarray) -> Date:
        known = np.isfinite(seconds)
        origin = float(np.median(seconds[known])) if known.any() else 0.0
        parts = _date_parts(seconds, origin)
        fitted = {"time": Number.fit(parts.pop("time"))}  # it alone marks the missing dates
        for name, values in parts.items():
            if len(np.unique(values[known])) > 1:
                fitted[name] = Number.fit(values[known])
        return cls(origin, fitted)

    def blocks(self, seconds: np.ndarray) -> Blocks:
        values = _date_parts(seconds, self.origin)
        return number_blocks(list(self.parts.values()), [values[name] for name in self.parts])


@dataclass
class Category:
    names: list[str]  # by frequency, then by name
    frequent: int  # this many have a dimension each; rarer and unseen ones share the next
    has_missing: bool

    @classmethod
    def fit(cls, values: np.ndarray, category_columns: int) -> Category:
        counts = Counter(values)
        has_missing = counts.pop(None, 0) > 0
        names = sorted(counts, key=lambda name: (-counts[name], name))
        common = sum(count >= MIN_CATEGORY_ROWS for count in counts.values())
        room = min(MAX_ONE_HOT, max(2, MAX_ONE_HOT_TOTAL // category_columns))
        return cls([str(name) for name in names], min(common, room), has_missing)

    def blocks(self, values: np.ndarray) -> Blocks:
        slots, codes = self._places
        one_hot = np.zeros((len(values), slots[None] + 1), np.float32)
        places = np.fromiter(map(slots.get, values, repeat(self.frequent)), int)
        one_hot[np.arange(len(values)), places] = 1
        raw = np.fromiter(map(codes.get, values, repeat(np.nan)), np.float32)
        return one_hot, raw[:, None]

    @cached_property
    def _places(self) -> tuple[dict[str | None, int], dict[str, int]]:
        """Each name's dimension and code."""
        slots: dict[str | None, int] = {n: i for i, n in enumerate(self.names[: self.frequent])}
        slots[None] = self.frequent + self.has_missing
        return slots, {name: code for code, name in enumerate(self.names)}


def _date_parts(seconds: np.ndarray, origin: float) -> dict[str, np.ndarray]:
    known = np.isfinite(seconds)
    days, time_of_day = np.divmod(np.where(known, seconds, 0), _DAY)
    parts = {
        "time": seconds - origin,
        "weekday": (days + 3) % 7,  # 1970 began on a Thursday
        "month": days.astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.int64) % 12,
        "hour": time_of_day // 3600,
    }
    return {name: np.where(known, values, np.nan) for name, values in parts.items()}
