"""Every method's record, gathered from the files that define them."""

import pkgutil
from difflib import get_close_matches
from functools import cache
from importlib import import_module

from labelsieve._utils.errors import InputError
from labelsieve.methods.base import Family, Method, MethodRecord

_PACKAGES = ("data", "objective", "optimisation", "instance_dependent")


@cache
def records() -> dict[str, MethodRecord]:
    """By name, in the order of the families."""
    found: list[MethodRecord] = []
    for name in _PACKAGES:
        package = import_module(f"labelsieve.methods.{name}")
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            found += filter(None, [getattr(import_module(module.name), "RECORD", None)])
    found.sort(key=lambda record: (list(Family).index(record.family), record.name))
    return {record.name: record for record in found}


def find_record(method: str | Method) -> MethodRecord:
    if isinstance(method, Method):
        for record in records().values():
            if type(method) is record.method:
                return record
    name = str(method).strip().lower().replace("_", "-")
    if name not in records():
        nearest = get_close_matches(name, ["auto", *records()], n=3)
        hint = f"Did you mean {' or '.join(nearest)}? " if nearest else ""
        raise InputError(f"There is no method {method!r}. {hint}`labelsieve methods` lists them.")
    return records()[name]
