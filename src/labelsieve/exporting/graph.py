"""An ONNX graph under construction, with what its user needs to know about it."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from labelsieve._utils.names import unused_name

END = 2**62  # of a slice
_OPSETS = {"": 20, "ai.onnx.ml": 3, "com.microsoft": 1}
_INNER = "labelsieve/"  # keeps the graph's own names apart from those of columns
_ROW = f"{_INNER}row"


class Graph:
    """Values are known by their names. An operand that is not a name becomes a constant.

    With `by_row`, all that comes before `all_rows` sees one row at a time: texts then need no
    padding, and a large batch takes no more memory than its inputs.
    """

    def __init__(self, columns: Collection[str], by_row: bool) -> None:
        self.by_row = by_row
        self.inputs: list[dict[str, Any]] = []
        self.outputs: list[dict[str, Any]] = []
        self.files: dict[str, str] = {}  # to lie beside the model, by name
        self._taken = {"", *columns}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, np.ndarray] = {}
        self._numbers = count()

    def free_name(self, name: str) -> str:
        """For an input or output that is not a column."""
        name = unused_name(name, self._taken)
        self._taken.add(name)
        return name

    def input(self, name: str, dtype: str, *shape: int | str, **notes: Any) -> str:
        name = name or self.free_name("column")
        self.inputs.append({"name": name, "type": dtype, "shape": ["batch", *shape], **notes})
        return self.op("Gather", name, self.op("Reshape", _ROW, [1])) if self.by_row else name

    def output(self, name: str, value: str, dtype: str, *shape: int) -> None:
        name = self.free_name(name)
        self.outputs.append({"name": name, "type": dtype, "shape": ["batch", *shape]})
        self._nodes.append(helper.make_node("Identity", [value], [name]))

    def op(self, kind: str, *operands: Any, **attributes: Any) -> str:
        return self.ops(1, kind, *operands, **attributes)[0]

    def ops(self, results: int, kind: str, *operands: Any, **attributes: Any) -> list[str]:
        domain, _, kind = kind.rpartition(".")
        names = [one if isinstance(one, str) else self.constant(one) for one in operands]
        outputs = [self._name() for _ in range(results)]
        self._nodes.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))
        return outputs

    def constant(self, value: Any, dtype: Any = None) -> str:
        """Fractions are float32 by default."""
        array, name = np.asarray(value, dtype), self._name()
        narrowed = dtype is None and array.dtype.kind == "f"
        self._constants[name] = array.astype(np.float32, copy=False) if narrowed else array
        return name

    def double(self, value: Any) -> str:
        return self.constant(value, np.float64)

    def text(self, value: str | Sequence[str]) -> str:
        return self.constant(value, object)

    def cast(self, x: str, dtype: str) -> str:
        return self.op("Cast", x, to=_element(dtype))

    def join(self, *parts: Any) -> str:
        return self.op("Concat", *parts, axis=-1)

    def part(self, x: str, start: int, stop: int = END, step: int = 1) -> str:
        """A slice of the last axis."""
        return self.op("Slice", x, [start], [stop], [-1], [step])

    def look_up(self, strings: str, table: Mapping[str, Any], default: int | str) -> str:
        kind = "string" if isinstance(default, str) else "int64"
        table = table or {"": default}
        values: dict[str, Any] = {f"values_{kind}s": [*table.values()], f"default_{kind}": default}
        return self.op("ai.onnx.ml.LabelEncoder", strings, keys_strings=[*table], **values)

    def include(self, model: onnx.ModelProto, key: Hashable, inputs: Mapping[str, str]) -> str:
        """Another model's output. Those with the same `key` share their weights."""
        names = dict(inputs)
        for tensor in model.graph.initializer:
            name = names[tensor.name] = f"{_INNER}{key}/{tensor.name}"
            if name not in self._constants:
                self._constants[name] = numpy_helper.to_array(tensor)
        for node in model.graph.node:
            names |= {name: self._name() for name in node.output}
            reads, writes = ([names[name] for name in side] for side in (node.input, node.output))
            self._nodes.append(helper.make_node(node.op_type, reads, writes, domain=node.domain))
            self._nodes[-1].attribute.extend(node.attribute)
        return names[model.graph.output[0].name]

    def all_rows(self, x: str, width: int) -> str:
        """The float32 matrix `x` for the whole batch."""
        if not self.by_row:
            return x
        go, still = self._name(), self._name()
        x = self.op("Reshape", x, [width])
        body = helper.make_graph(
            [*self._take_nodes([x]), helper.make_node("Identity", [go], [still])],
            "one row",
            [_value(_ROW, "int64", []), _value(go, "bool", [])],
            [_value(still, "bool", []), _value(x, "float32", [width])],
        )
        rows = self.op("Gather", self.op("Shape", self.inputs[0]["name"]), 0)
        return self.op("Loop", rows, True, body=body)

    def bytes_held(self) -> int:
        return sum(array.nbytes for array in self._constants.values())

    def model(self) -> onnx.ModelProto:
        """The graph is empty afterwards."""
        nodes = self._take_nodes([one["name"] for one in self.outputs])
        inputs, outputs = (
            [_value(one["name"], one["type"], one["shape"]) for one in side]
            for side in (self.inputs, self.outputs)
        )
        model = helper.make_model(
            helper.make_graph(nodes, "model", inputs, outputs),
            ir_version=9,
            opset_imports=[helper.make_opsetid(*one) for one in _OPSETS.items()],
            producer_name="labelsieve",
        )
        inner = [node for one in nodes for held in one.attribute for node in held.g.node]
        used = {name for node in (*nodes, *inner) for name in node.input}
        for name in [name for name in self._constants if name in used]:  # one copy at a time
            model.graph.initializer.append(numpy_helper.from_array(self._constants.pop(name), name))
        return model

    def _take_nodes(self, results: list[str]) -> list[onnx.NodeProto]:
        """Those that `results` depend on. A model need not use every block of its features."""
        needed, nodes = set(results), []
        while self._nodes:
            if needed.intersection((node := self._nodes.pop()).output):
                needed.update(node.input)
                nodes.append(node)
        return nodes[::-1]

    def _name(self) -> str:
        return f"{_INNER}{next(self._numbers)}"


def _element(dtype: str) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(object if dtype == "string" else dtype))


def _value(name: str, dtype: str, shape: Sequence[int | str]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, _element(dtype), shape)
