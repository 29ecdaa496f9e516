"""A JSON form for labels that brings each value back with its type."""

import datetime as dt
import math
import sys
from collections.abc import Callable, Hashable, Iterable
from decimal import Decimal
from enum import Enum, EnumType, Flag
from fractions import Fraction
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError

# Subclasses come before their bases: a Timestamp is a datetime, which is a date.
_TAGGED: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "timestamp": (pd.Timestamp, pd.Timestamp.isoformat, pd.Timestamp),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "pandas timedelta": (pd.Timedelta, str, pd.Timedelta),
    "timedelta": (
        dt.timedelta,
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda parts: dt.timedelta(*parts),
    ),
    "period": (
        pd.Period,
        lambda period: [period.ordinal, period.freqstr],
        lambda parts: pd.Period(ordinal=parts[0], freq=parts[1]),
    ),
    "fraction": (Fraction, lambda f: list(f.as_integer_ratio()), lambda parts: Fraction(*parts)),
    "complex": (complex, str, complex),
    "uuid": (UUID, str, UUID),
    "path": (Path, str, Path),
}
_COLLECTIONS = {"tuple": tuple, "list": list, "frozenset": frozenset, "dict": dict}
_ABSENT = {"NA": pd.NA, "NaT": pd.NaT}


def labels_to_json(values: Iterable[Hashable]) -> list[Any]:
    """Plain values stay as they are; others become a one-key object such as {"date": "…"}."""
    return [_encode(value) for value in values]


def labels_from_json(records: Iterable[Any]) -> list[Hashable]:
    try:
        return [_decode(record) for record in records]
    except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError("The stored labels are damaged. Make the result again.") from error


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind in "biufUSMm":
        plain = value.astype(np.int64).item() if value.dtype.kind in "Mm" else value.item()
        return {"numpy": [value.dtype.str, _encode(plain)]}
    if value is None or type(value) in (str, int, bool):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    if value is pd.NA or value is pd.NaT:
        return {"absent": "NA" if value is pd.NA else "NaT"}
    if isinstance(value, Enum):
        return {"enum": _encode_member(value)}
    if isinstance(value, str | int):  # a subclass, which equals its plain value
        return "".join(value) if isinstance(value, str) else int(value)
    if isinstance(value, pd.Interval):
        return {"interval": labels_to_json([value.left, value.right, value.closed])}
    if isinstance(value, frozenset):
        return {"frozenset": sorted(labels_to_json(value), key=repr)}
    if isinstance(value, dict):
        return {"dict": labels_to_json(value.items())}
    if isinstance(value, tuple | list):
        return {"tuple" if isinstance(value, tuple) else "list": labels_to_json(value)}
    for tag, (kind, write, _) in _TAGGED.items():
        if isinstance(value, kind):
            return {tag: write(value)}
    raise InputError(
        f"The label {value!r}, of type {type(value).__name__}, cannot be stored. "
        "Use strings, numbers, booleans, dates, intervals, enums, bytes or tuples of these."
    )


def _decode(record: Any) -> Any:
    if record is None or isinstance(record, str | int | float):
        return record
    ((tag, content),) = record.items()
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](map(_decode, content))
    if tag == "absent":
        return _ABSENT[content]
    if tag == "enum":
        return _decode_member(**content)
    if tag == "interval":
        left, right, closed = map(_decode, content)
        if getattr(left, "tz", None):  # the ends may lie either side of a clock change
            right = right.tz_convert(left.tz)
        return pd.Interval(left, right, closed)
    if tag == "numpy":
        dtype = np.dtype(content[0])
        value = _decode(content[1])
        return dtype.type(value) if dtype.kind in "US" else np.array(value, dtype=dtype)[()]
    return _TAGGED[tag][2](content)


def _encode_member(member: Enum) -> dict[str, Any]:
    kind = type(member)
    equals_value = isinstance(member, str | int | float)
    return {
        "module": kind.__module__,
        "path": kind.__qualname__,
        "key": member.value if isinstance(member, Flag) else member.name,
        "plain": _encode(member.value if equals_value else member.name or str(member)),
    }


def _decode_member(module: str, path: str, key: str | int, plain: Any) -> Any:
    """The member if the program has its enum loaded, else a plain stand-in. Nothing is imported."""
    found: Any = sys.modules.get(module)
    for name in path.split("."):
        found = getattr(found, "__dict__", {}).get(name)  # unlike getattr, runs no lazy import
    if isinstance(found, EnumType):
        members: Any = found.__members__
        if issubclass(found, Flag) and isinstance(key, int):
            return found(key)
        if key in members:
            return members[key]
    return _decode(plain)
