"""A method's record as plain values and words, for the command line and the docs."""

import inspect
from dataclasses import MISSING, fields
from typing import Any

from labelsieve._utils.options import Options
from labelsieve.methods.base import MethodRecord, SystemRecord


def described_options(owner: Any) -> list[dict[str, Any]]:
    """Of a method's dataclass, or else the keyword parameters of a class or function."""
    if not (isinstance(owner, type) and issubclass(owner, Options)):
        named = inspect.signature(owner).parameters.values()
        return [
            {"name": one.name, "default": one.default, "meaning": "", "choices": []}
            for one in named
            if one.default is None or isinstance(one.default, str | int | float | tuple)
        ]
    return [
        {
            "name": setting.name,
            "default": None if setting.default is MISSING else setting.default,
            "meaning": setting.metadata.get("meaning", ""),
            "choices": list(setting.metadata.get("choices", ())),
        }
        for setting in fields(owner)
    ]


def public_name(record: SystemRecord) -> str:
    if not record.method.__module__.startswith("labelsieve."):
        return record.method.__name__
    return ".".join([*record.method.__module__.split(".")[:2], record.method.__name__])


def facts(record: SystemRecord) -> str:
    needs = f"Needs {', '.join(record.needs) or 'only inputs and labels'}."
    if not isinstance(record, MethodRecord):
        return needs
    noises, judges = ", ".join(record.designed_for), " Judges rows." * record.judges_rows
    return f"{needs} Cost {record.passes:.2g}× ce. Designed for {noises} noise.{judges}"


def summary(record: SystemRecord) -> dict[str, Any]:
    return {
        "name": record.name,
        "family": str(record.family),
        "paper": record.paper,
        "needs": list(map(str, record.needs)),
        "class": record.method.__name__,
        "import": public_name(record),
        "trainable": isinstance(record, MethodRecord),  # by `train --method`
        "idea": record.idea,
        "judges_rows": getattr(record, "judges_rows", False),
        "cost": getattr(record, "passes", None),
        "designed_for": list(getattr(record, "designed_for", ())),
        "options": described_options(record.method),
        "departures": list(record.departures),
        "source": record.source,
    }
