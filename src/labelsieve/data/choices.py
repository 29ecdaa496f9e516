"""Label cells as labelling tools export them: one choice wrapped in JSON, or several joined."""

import ast
import json
import re
from collections.abc import Collection, Hashable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError, use_task
from labelsieve._utils.names import fold

TAGGED = f"For a tag for each word, or spans of a text, {use_task('tokens')}."
SEVERAL = f"Each row needs one label, but {{what}}. For several, {use_task('multilabel')}. {TAGGED}"
_JOINS = "#|;,"  # not / or +, which make single classes such as EUR/USD and 3+4
_LONGEST = 1000  # characters of a wrapped choice


def single_choices(
    cells: Iterable[Any], classes: Collection[Hashable] = (), exact: bool = False
) -> np.ndarray:
    """Cells such as ["cat"] and {"choices": ["cat"]} as "cat".

    A text stays as it is with `exact`, or if it is one of `classes`.
    """
    known = set(classes)
    from_text = cache(lambda text: text if exact or text in known else _from_text(text))
    return np.fromiter((from_text(c) if isinstance(c, str) else _inner(c) for c in cells), object)


def wrapped_like(cells: Iterable[Any], choices: Iterable[Any], label: Hashable) -> Any:
    """A class that no cell has, wrapped as the first of `cells` wraps its one of `choices`."""
    pairs = zip(cells, choices, strict=True)
    cell, choice = next((pair for pair in pairs if pair[1] is not None), (None, None))
    if isinstance(cell, str) and cell != choice:
        return json.dumps(_with_inner(parsed(cell), label), ensure_ascii=False)
    return _with_inner(cell, label)


def _with_inner(cell: Any, label: Hashable) -> Any:
    if isinstance(cell, dict):
        return {key: _with_inner(value, label) for key, value in cell.items()}
    return [_with_inner(cell[0], label)] if isinstance(cell, list | np.ndarray) else label


def _inner(cell: Any) -> Any:
    while isinstance(cell, list | dict | np.ndarray):
        if getattr(cell, "shape", None) == () or len(cell) > 1:
            break
        cell = next(iter(cell.values() if isinstance(cell, dict) else cell), None)
        cell = cell.item() if isinstance(cell, np.generic) else cell
    return cell


def parsed(text: str) -> Any:
    """The content of JSON, or of a list as Python or NumPy prints it; else the text itself."""
    if len(text) <= _LONGEST and text.lstrip().startswith(("[", "{")):
        with_commas = re.sub(r"'\s+'", "', '", text.strip())
        for parse, source in ((json.loads, text), (ast.literal_eval, with_commas)):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(source)
    return text


def _from_text(text: str) -> str | None:
    choice = _inner(parsed(text))
    if choice is None:
        return None
    return str(choice) if isinstance(choice, str | int | float) else text


def refuse_several(labels: Iterable[Hashable], exact: bool) -> None:
    """`labels` are distinct. With `exact`, only a column made of lists is refused."""
    labels = list(labels)
    texts = [label.strip() for label in labels if isinstance(label, str)]
    bracketed = [text for text in texts if re.fullmatch(r"\[.*\]", text)]
    # Ranges such as [0, 10] always have two unquoted items, and are fair class names.
    lists = [t for t in bracketed if re.search("['\"] *,", t) or t.count(",") > 1]
    if len(bracketed) > len(labels) / 2 and (lists or len({t.count(",") for t in bracketed}) > 1):
        example = (lists or bracketed)[0]
        raise InputError(SEVERAL.format(what=f"the labels hold lists such as {example}"))
    if not exact and (joined := _in_json(texts) or _joined(texts)):
        raise InputError(
            SEVERAL.format(what=f"the labels hold lists of several, such as {joined[:80]!r}")
            + " If each such cell is a class, use --exact-labels (exact_labels=True in Python)."
        )


def _in_json(texts: list[str]) -> str | None:
    for text in texts:
        content = _inner(parsed(text))
        if isinstance(content, list) and any(isinstance(c, str | Mapping) for c in content):
            return text
    return None


def _joined(texts: list[str]) -> str | None:
    """A cell whose parts are each a label too, or come in another order elsewhere."""
    alone = set(map(fold, texts))
    for mark in _JOINS:
        orders: dict[frozenset[str], list[str]] = {}
        for text in texts:
            if mark not in text or re.fullmatch(r"-?\d+,\d+", text):  # a decimal comma
                continue
            parts = [fold(part) for part in text.split(mark)]
            chosen = frozenset(parts)
            reordered = orders.setdefault(chosen, parts) != parts
            if all(parts) and len(chosen) > 1 and (chosen <= alone or reordered):
                return text
    return None
