"""Settings as dataclass fields that carry their meaning and their allowed values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Annotated, Any, Literal, Self, get_type_hints

from pydantic import Field, Json, TypeAdapter, ValidationError

from labelsieve._utils.errors import InputError

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def option(
    default: Any,
    meaning: str,
    low: float | None = None,
    high: float | None = None,
    *,
    positive: bool = False,
    choices: Sequence[str] = (),
) -> Any:
    """A field of `Options`. Both bounds are allowed; `positive` also rules out zero."""
    bounds = {"gt": 0, "le": high} if positive else {"ge": low, "le": high}
    metadata = {"meaning": meaning, "choices": tuple(choices), "bounds": bounds}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Options:
    """Checks each `option` that is a bool, an int, a float or a str."""

    def __post_init__(self) -> None:
        kinds = _kinds(self)
        for setting in fields(self):
            name, about = setting.name, setting.metadata
            value, kind = getattr(self, name), kinds.get(name)
            if about and kind and not (value is None and setting.default is None):
                value = checked(name, value, kind, about["choices"], **about["bounds"])
                object.__setattr__(self, name, value)

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some options changed. Values may be text, as typed on a command line."""
        known, parsed = [setting.name for setting in fields(self)], {}
        for key, value in changes.items():
            if (name := key.replace("-", "_")) not in known:
                names = ", ".join(known) or "none"
                raise InputError(f"There is no option {key!r}. The options are: {names}.")
            kind = _kinds(self).get(name, Json)
            parsed[name] = _parse(value, kind) if isinstance(value, str) else value
        return replace(self, **parsed)


def checked(
    name: str, value: Any, kind: type = float, choices: tuple[str, ...] = (), **bounds: float | None
) -> Any:
    """`value` as a plain `kind`, if it is finite and within pydantic's gt, ge, lt and le."""
    if getattr(value, "shape", None) == ():  # a NumPy scalar, as from a grid search
        value = value.item()
    adapter = _adapter(Literal[choices] if choices else kind, **bounds)
    try:
        return adapter.validate_python(value, strict=True)
    except ValidationError:  # its message names only the one limit that was broken
        words = [f"{_BOUNDS[key]} {bound:g}" for key, bound in bounds.items() if bound is not None]
        allowed = f"one of {', '.join(choices)}" if choices else ", ".join([_KINDS[kind], *words])
        raise InputError(f"{name} must be {allowed}; got {value!r}.") from None


@cache
def _adapter(kind: Any, **bounds: Any) -> TypeAdapter[Any]:
    return TypeAdapter(Annotated[kind, Field(**bounds)], config={"allow_inf_nan": False})


def _kinds(options: Any) -> dict[str, type]:
    hints = get_type_hints(type(options)).items()
    return {name: kind for name, hint in hints for kind in _KINDS if hint in (kind, kind | None)}


def _parse(text: str, kind: Any) -> Any:
    if kind is not str and text.strip().lower() in ("none", "null"):
        return None
    try:
        return _adapter(kind).validate_python(text.strip())
    except ValidationError:
        return text  # to be refused with what is allowed
