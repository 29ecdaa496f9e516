"""Files of votes: any table, or a matrix as NumPy and SciPy save it."""

import re
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve._utils.errors import InputError
from labelsieve.io.delimited import read_text
from labelsieve.io.formats import DELIMITED, file_format
from labelsieve.io.reading import read_table

_NUMBERS = re.compile(r"(?:[\s,;]*+(?:[-+]?\d[\d.e+-]*+|nan))+[\s,;]*")


def read_votes(path: Path, rows: int) -> Any:
    """Only the data's number of `rows` tells a header of numbers from a first row of votes."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".npy":
            return np.load(path, allow_pickle=False)
        if suffix == ".npz":
            with np.load(path, allow_pickle=False) as arrays:
                return arrays[arrays.files[0]] if len(arrays) == 1 else sparse.load_npz(path)
        if file_format(path) in DELIMITED and path.is_file():
            lines = [line for line in read_text(path).lines if line.strip()]
            if len(lines) == rows and _NUMBERS.fullmatch(lines[0]):
                mark = next((mark for mark in ",;\t" if mark in lines[0]), None)
                cells = [[cell.strip() or "nan" for cell in line.split(mark)] for line in lines]
                return pd.DataFrame(np.array(cells, float))
    except (BadZipFile, EOFError, KeyError, OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as a matrix of numbers ({error}). Save it again."
        ) from error
    return read_table(path).frame
