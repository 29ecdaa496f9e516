"""Every method's record, gathered from the files that define them."""

import pkgutil
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from types import ModuleType

from labelsieve._utils.errors import InputError
from labelsieve.methods.base import Family, Method, MethodRecord, SystemRecord

_PACKAGES = ("data", "objective", "optimisation", "instance_dependent", "related")


def records_in(package: ModuleType) -> list[SystemRecord]:
    """Each module's `RECORD`."""
    modules = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    found = (getattr(import_module(module.name), "RECORD", None) for module in modules)
    return [record for record in found if record]


@cache
def _own_records() -> list[SystemRecord]:
    packages = (import_module(f"labelsieve.methods.{name}") for name in _PACKAGES)
    return [record for package in packages for record in records_in(package)]


@cache
def records() -> dict[str, MethodRecord]:
    """The methods that train a classifier: by name, in the order of the families."""
    found = [record for record in _own_records() if isinstance(record, MethodRecord)]
    found.sort(key=lambda record: (list(Family).index(record.family), record.name))
    return {record.name: record for record in found}


def other_records() -> list[SystemRecord]:
    """The systems here that have an interface of their own."""
    return [record for record in _own_records() if not isinstance(record, MethodRecord)]


def find_record(method: str | Method) -> MethodRecord:
    if isinstance(method, Method):
        for record in records().values():
            if type(method) is record.method:
                return record
    name = str(method).strip().lower().replace("_", "-")
    if name.endswith(".py"):
        raise InputError(
            "A method's file serves `bench` and `methods`. To train with it, import its class in "
            "Python and give that to RobustClassifier."
        )
    if name not in records():
        nearest = get_close_matches(name, ["auto", *records()], n=3)
        hint = f"Did you mean {' or '.join(nearest)}? " if nearest else ""
        raise InputError(f"There is no method {method!r}. {hint}`labelsieve methods` lists them.")
    return records()[name]
