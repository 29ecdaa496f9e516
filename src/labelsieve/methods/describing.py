"""A method's record as plain values and words, for the command line and the docs."""

from dataclasses import MISSING, fields
from typing import Any

from labelsieve._utils.options import Options
from labelsieve.methods.base import MethodRecord


def described_options(owner: type[Options]) -> list[dict[str, Any]]:
    return [
        {
            "name": setting.name,
            "default": None if setting.default is MISSING else setting.default,
            "meaning": setting.metadata.get("meaning", ""),
            "choices": list(setting.metadata.get("choices", ())),
        }
        for setting in fields(owner)
    ]


def facts(record: MethodRecord) -> str:
    return (
        f"Needs {', '.join(record.needs) or 'only inputs and labels'}. "
        f"Cost {record.passes:.2g}× ce. Designed for {', '.join(record.designed_for)} noise."
        + " Judges rows."
        * record.judges_rows
    )


def summary(record: MethodRecord) -> dict[str, Any]:
    return {
        "name": record.name,
        "family": record.family.value,
        "paper": record.paper,
        "needs": [need.value for need in record.needs],
        "class": record.method.__name__,
        "idea": record.idea,
        "judges_rows": record.judges_rows,
        "cost": record.passes,
        "designed_for": list(record.designed_for),
        "options": described_options(record.method),
        "departures": list(record.departures),
        "source": record.source,
    }
