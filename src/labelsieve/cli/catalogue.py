"""Every published system, whichever package holds it."""

from labelsieve import beyond, weak
from labelsieve.methods import records
from labelsieve.methods.base import SystemRecord
from labelsieve.methods.catalogue import other_records, records_in


def everything() -> dict[str, SystemRecord]:
    """By name. Those that `train --method` takes come first."""
    others = [*other_records(), *records_in(weak), *records_in(beyond)]
    others.sort(key=lambda record: (record.family, record.name))
    return {**records(), **{record.name: record for record in others}}
