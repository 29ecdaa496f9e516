"""Columns in memory, turned into one validated dataset."""

from labelsieve.data.aligning import aligned_rows, as_numbers
from labelsieve.data.building import dataset_from_table, make_dataset
from labelsieve.data.dataset import MISSING, Column, Dataset, Inputs, Kind, Labels, Schema
from labelsieve.data.matching import inputs_from_table, make_inputs
from labelsieve.data.probabilities import probabilities_for

__all__ = [
    "MISSING",
    "Column",
    "Dataset",
    "Inputs",
    "Kind",
    "Labels",
    "Schema",
    "aligned_rows",
    "as_numbers",
    "dataset_from_table",
    "inputs_from_table",
    "make_dataset",
    "make_inputs",
    "probabilities_for",
]
