"""Lists in cells, as objects or as text."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

_PRINTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+""")  # an item of an array


def listed(cell: Any) -> list[Any] | None:
    """The items of a list, which may be written as JSON, or as Python or NumPy prints it."""
    if isinstance(cell := loaded(cell), Mapping) and len(cell) == 1:  # as {"entities": [...]}
        (cell,) = cell.values()
    if isinstance(cell, np.ndarray | pd.Series):
        return cell.tolist() if cell.ndim else None
    return list(cell) if isinstance(cell, list | tuple) else None


def loaded(cell: Any) -> Any:
    """The list or object that a text spells, or None if it is broken. Other cells stay."""
    if not (isinstance(cell, str) and re.fullmatch(r"(?s)[\[{].*[\]}]", text := cell.strip())):
        return cell
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if not _PRINTED.sub("", text[1:-1]).strip():
            return [ast.literal_eval(item) for item in _PRINTED.findall(text)]
        with suppress(ValueError):
            return json.loads(text)
        return ast.literal_eval(re.sub(r"}\r?\n\s*{", "}, {", text))
    return None
