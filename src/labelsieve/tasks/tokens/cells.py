"""The ways in which people write words, tags and spans into cells."""

import json
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from labelsieve._utils.names import canonical
from labelsieve.data.lists import listed, loaded
from labelsieve.tasks.tokens.scheme import Span

_KEYS = (  # of a span's start, end and type
    ("start", "start_offset", "begin"),
    ("end", "end_offset"),
    ("label", "labels", "type", "entity_group", "entity", "tag"),
)


def items_of(cell: Any) -> list[Any]:
    """Words or tags, from a list or from a text with spaces between them."""
    items = listed(cell)
    return items if items is not None else cell.split() if isinstance(cell, str) else []


def span_of(item: Any) -> Span | None:
    if isinstance(item, Mapping):
        item = [item.get(_key(item, names)) for names in _KEYS]
    match listed(item):
        case [Real() as start, Real() as end, name] if start % 1 == 0 == end % 1:
            name = (listed(name) or [name])[0]  # Label Studio has a list
            return None if name is None else (int(start), int(end), canonical(name))  # type: ignore[call-overload]
    return None


def respanned(
    items: list[Any], spans: Sequence[Span], example: Any, text: str, tokens: list[Any]
) -> list[Any]:
    """The items that stay are as they were, with all their fields and in their order."""
    kept = [item for item in items if span_of(item) in spans]
    gone = {span[:2]: item for item in items if (span := span_of(item)) and span not in spans}
    in_order = items == sorted(items, key=lambda item: (span_of(item) or (0,))[0])
    keys = [_key(example, names) for names in _KEYS] if isinstance(example, Mapping) else []
    usual = example[keys[2] if keys else 2]  # of a type
    for span in sorted(set(spans) - set(map(span_of, kept))):
        name: Any = int(span[2]) if isinstance(usual, int) and span[2].isdecimal() else span[2]
        new: Any = [*span[:2], name if listed(usual) is None else [name]]
        if keys:
            derived = {key: v for key, v in _derived(span, text, tokens).items() if key in example}
            new = dict(zip(keys, new, strict=True))
            new = gone[span[:2]] | new if span[:2] in gone else new | derived
            new = {key: new[key] for key in example if key in new} | new
        kept.append(new)
    return sorted(kept, key=lambda item: (span_of(item) or (0,))[0]) if in_order else kept


def _derived(span: Span, text: str, tokens: list[Any]) -> dict[str, Any]:
    """The fields that Label Studio and Prodigy write beside a span's place."""
    start, end, _ = span
    own = [i for i, t in enumerate(tokens) if t.get("start", end) < end and start < t.get("end", 0)]
    return {"text": text[start:end]} | (
        {"token_start": own[0], "token_end": own[-1]} if own else {}
    )


def written_like(cell: Any, items: list[Any]) -> Any:
    """The items as a cell of this one's form."""
    content = loaded(cell)
    new = dict.fromkeys(content, items) if isinstance(content, Mapping) else items
    if not isinstance(cell, str):
        return new
    if listed(cell) is None:
        return " ".join(map(str, items))
    return str(new) if re.match(r"\W*?'", cell) else json.dumps(new, ensure_ascii=False)


def _key(item: Mapping[str, Any], names: Sequence[str]) -> str:
    return next((name for name in names if name in item), names[0])
