"""The published methods. Each class, such as `CoTeaching`, can be imported from here."""

from typing import Any

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, LossStage, Method, MethodRecord, Need, RateMethod
from labelsieve.methods.catalogue import find_record, other_records, records

__all__ = [
    "Family",
    "LossStage",
    "Method",
    "MethodRecord",
    "Need",
    "RateMethod",
    "find_record",
    "option",
    "records",
]


def __getattr__(name: str) -> Any:
    if name[0].isupper() and name in (classes := _classes()):
        return classes[name]
    raise AttributeError(f"module 'labelsieve.methods' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_classes()])


def _classes() -> dict[str, Any]:
    every = (*records().values(), *other_records())
    return {record.method.__name__: record.method for record in every}
