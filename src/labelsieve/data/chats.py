"""Conversations, as lists of messages with a role and a content, read as text."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from labelsieve.data.lists import listed

_KEYS = (("role", "content"), ("from", "value"))  # OpenAI's, and ShareGPT's
_WRITTEN = re.compile(r"""\s*\[\s*\{\s*["'](?:role|content|from|value)["']""")


def chat_text(cell: Any) -> str | None:
    """None if the cell is no conversation. In a text file, it is JSON or as Python prints it."""
    if isinstance(cell, str) and _WRITTEN.match(cell):
        with_commas = re.sub(r"\}\n \{", "}, {", cell.strip())  # NumPy prints none
        for parse, source in ((json.loads, cell), (ast.literal_eval, with_commas)):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return chat_text(list(parse(source)))
    messages = [cell] if isinstance(cell, Mapping) else cell
    if not isinstance(messages, list | tuple | np.ndarray) or getattr(messages, "ndim", 1) != 1:
        return None
    for role, content in _KEYS if len(messages) else ():
        if all(isinstance(one, Mapping) and role in one and content in one for one in messages):
            return "\n\n".join(f"{one[role]}: {_said(one[content])}" for one in messages)
    return None


def readable(cell: Any) -> Any:
    """A conversation or a list of words as text, and any other cell as it is."""
    words = None if isinstance(cell, Mapping) or getattr(cell, "ndim", 1) != 1 else listed(cell)
    if words and all(isinstance(word, str) for word in words):
        return " ".join(words)
    return chat_text(cell) or cell


def _said(content: Any) -> str:
    if isinstance(content, list | np.ndarray):  # parts, of which some are text
        return " ".join(_said(p.get("text") if isinstance(p, Mapping) else p) for p in content)
    return "" if content is None else str(content)
