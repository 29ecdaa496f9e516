"""Fitted dataclasses as plain JSON values and named arrays, and back."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Packer:
    prefix: str  # of the names of arrays
    types: Mapping[str, Any]  # the only types that stored data can name

    def pack(self, value: Any, arrays: dict[str, np.ndarray]) -> Any:
        """`value` for JSON, with its arrays moved into `arrays`. Lists hold only plain values."""
        if isinstance(value, np.ndarray):
            name = f"{self.prefix}.{len(arrays)}"
            arrays[name] = value.copy()
            return {"array": name}
        if isinstance(value, dict):  # as pairs, since the order matters and JSON need not keep it
            return {"pairs": [[key, self.pack(item, arrays)] for key, item in value.items()]}
        for name, stored_type in self.types.items():
            if type(value) is stored_type:
                packed = {f.name: self.pack(getattr(value, f.name), arrays) for f in fields(value)}
                return {"type": name, "fields": packed}
        return value

    def unpack(self, value: Any, arrays: Mapping[str, np.ndarray]) -> Any:
        if not isinstance(value, dict):
            return value
        if "array" in value:
            return arrays[value["array"]]
        if "pairs" in value:
            return {key: self.unpack(item, arrays) for key, item in value["pairs"]}
        unpacked = {name: self.unpack(item, arrays) for name, item in value["fields"].items()}
        return self.types[value["type"]](**unpacked)
