"""Columns in memory, turned into one validated dataset."""

from labelsieve.data.aligning import aligned_rows, as_numbers
from labelsieve.data.dataset import (
    MISSING,
    Column,
    Dataset,
    Inputs,
    Kind,
    LabelKind,
    Labels,
    Schema,
)
from labelsieve.data.matching import inputs_from_table, make_inputs
from labelsieve.data.probabilities import probabilities_for

__all__ = [
    "MISSING",
    "Column",
    "Dataset",
    "Inputs",
    "Kind",
    "LabelKind",
    "Labels",
    "Schema",
    "aligned_rows",
    "as_numbers",
    "inputs_from_table",
    "make_inputs",
    "probabilities_for",
]
