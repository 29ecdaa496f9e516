"""The bytes of an ONNX file, whose field numbers are those of the standard's onnx.proto.

Importing the onnx package takes longer than building an encoder and running it on a text.
"""

import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

Pieces = list[bytes]  # joined only once, since the weights are large
Value = tuple[str, str, Sequence[int | str]]  # a name, a dtype and a shape
_DTYPES = {"float32": 1, "uint8": 2, "int8": 3, "int64": 7}
_FLOAT, _INT, _INTS = 1, 2, 7  # types of attributes
_IR_VERSION = 9
_OPSETS = {"": 20, "com.microsoft": 1}


def node(kind: str, inputs: Sequence[str], output: str, attributes: Mapping[str, Any]) -> Pieces:
    """`kind` may begin with its domain and a dot."""
    domain, _, kind = kind.rpartition(".")
    settings = [_attribute(*one) for one in attributes.items()]
    return (
        _field(1, *inputs)
        + _field(2, output)
        + _field(4, kind)
        + _field(5, *settings)
        + _field(7, domain)
    )


def tensor(name: str, values: np.ndarray) -> Pieces:
    kind = _DTYPES[values.dtype.name]
    return (
        _field(1, *values.shape) + _field(2, kind) + _field(8, name) + _field(9, [values.tobytes()])
    )


def model(nodes: list[Pieces], tensors: list[Pieces], inputs: list[Value], output: Value) -> bytes:
    graph = _field(1, *nodes) + _field(2, "encoder") + _field(5, *tensors)
    graph += _field(11, *map(_value, inputs)) + _field(12, _value(output))
    opsets = [_field(1, domain) + _field(2, version) for domain, version in _OPSETS.items()]
    return b"".join(_field(1, _IR_VERSION) + _field(7, graph) + _field(8, *opsets))


def _attribute(name: str, value: float | list[int]) -> Pieces:
    if isinstance(value, list):
        return _field(1, name) + _field(8, *value) + _field(20, _INTS)
    number, kind = (2, _FLOAT) if isinstance(value, float) else (3, _INT)
    return _field(1, name) + _field(number, value) + _field(20, kind)


def _value(value: Value) -> Pieces:
    name, dtype, shape = value
    sizes = [_field(2 if isinstance(size, str) else 1, size) for size in shape]
    kind = _field(1, _DTYPES[dtype]) + _field(2, _field(1, *sizes))
    return _field(1, name) + _field(2, _field(1, kind))


def _field(number: int, *values: float | str | Pieces) -> Pieces:
    pieces = []
    for value in values:
        if isinstance(value, int):
            pieces.append(_varint(number << 3) + _varint(value))
        elif isinstance(value, float):
            pieces.append(_varint(number << 3 | 5) + struct.pack("<f", value))
        else:
            content = [value.encode()] if isinstance(value, str) else value
            pieces += [_varint(number << 3 | 2) + _varint(sum(map(len, content))), *content]
    return pieces


@lru_cache(maxsize=1024)
def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
