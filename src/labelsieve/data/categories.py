"""Reading the spellings of one category, such as Red and RED, as one."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from labelsieve._utils.names import fold, listing
from labelsieve.data.dataset import Column


def usual_spellings(column: Column, warnings: list[str]) -> tuple[str, ...]:
    """The most frequent spelling of each category."""
    counts = Counter(value for value in column.values if value is not None)
    alike = defaultdict(list)
    for spelling in sorted(counts, key=lambda s: (-counts[s], len(s), s)):
        alike[fold(spelling)].append(spelling)
    if mixed := [spellings for spellings in alike.values() if len(spellings) > 1]:
        warnings.append(
            f"In column {column.name!r}, spellings such as {listing(mixed[0], 3)} were read as one "
            "category. To keep them apart, name the column with --keep."
        )
    return tuple(sorted(spellings[0] for spellings in alike.values()))


def respell(column: Column, spellings: tuple[str, ...]) -> Column:
    if not spellings:
        return column
    usual = {fold(spelling): spelling for spelling in spellings}
    codes, distinct = pd.factorize(column.values)
    values = np.array([*(usual.get(fold(value), value) for value in distinct), None], dtype=object)
    return replace(column, values=values[codes])
