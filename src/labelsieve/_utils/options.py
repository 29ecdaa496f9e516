"""Settings as dataclass fields that carry their meaning and their allowed values."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, Field, dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, Self

from labelsieve._utils.errors import InputError

_WORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None}


def option(
    default: Any,
    meaning: str,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    positive: bool = False,
    choices: Sequence[str] = (),
) -> Any:
    """A field of `Options`. Both bounds are allowed; `positive` also rules out zero."""
    limits = {"low": low, "high": high, "positive": positive, "choices": tuple(choices)}
    return field(default=default, metadata={"meaning": meaning, **limits})


@dataclass(frozen=True)
class Options:
    """Checks its fields against their annotations (bool, int, float, str) and their limits."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if getattr(value, "shape", None) == ():  # a NumPy scalar, as from a grid search
                object.__setattr__(self, setting.name, value := value.item())
            if setting.metadata and not _is_allowed(setting, value):
                raise InputError(f"{setting.name} must be {allowed(setting)}; got {value!r}.")

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some options changed. Values may be text, as typed on a command line."""
        known = {setting.name: setting for setting in fields(self)}
        parsed = {}
        for key, value in changes.items():
            if (name := key.replace("-", "_")) not in known:
                names = ", ".join(known) or "none"
                raise InputError(f"There is no option {key!r}. The options are: {names}.")
            is_text = "str" in _types(known[name])
            parsed[name] = _parse(value) if isinstance(value, str) and not is_text else value
        return replace(self, **parsed)


def allowed(setting: Field) -> str:
    """The values that a field takes, in words."""
    limits, types = setting.metadata, _types(setting)
    if limits["choices"]:
        return "one of " + ", ".join(limits["choices"])
    if "bool" in types:
        return "true or false"
    bounds = [f"at least {limits['low']:g}"] * math.isfinite(limits["low"])
    bounds = ["above 0"] if limits["positive"] else bounds
    bounds += [f"at most {limits['high']:g}"] * math.isfinite(limits["high"])
    kind = "a whole number" if "int" in types else "a number" if "float" in types else "text"
    return ", ".join([kind, *bounds])


def _types(setting: Field) -> set[str]:
    return {
        name.strip() for name in str(getattr(setting.type, "__name__", setting.type)).split("|")
    }


def _is_allowed(setting: Field, value: Any) -> bool:
    limits, types = setting.metadata, _types(setting)
    if value is None or setting.default is MISSING:
        return setting.default in (None, MISSING)
    if limits["choices"]:
        return value in limits["choices"]
    if "bool" in types:
        return isinstance(value, bool)
    if not types & {"int", "float"}:
        return types != {"str"} or isinstance(value, str)
    return (
        isinstance(value, Real if "float" in types else Integral)
        and not isinstance(value, bool)
        and (math.isfinite(value) or value == setting.default)
        and limits["low"] <= value <= limits["high"]
        and (value > 0 or not limits["positive"])  # type: ignore[operator]
    )


def _parse(text: str) -> Any:
    if (word := text.strip().lower()) in _WORDS:
        return _WORDS[word]
    for parse in (int, float, json.loads):
        try:
            return parse(text)
        except ValueError:
            continue
    return text
