"""Writing a transformer's layers as an ONNX graph, and running the graph on a CPU."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np

from labelsieve._utils.hardware import cpu_threads
from labelsieve.features import onnx_files

Affine = tuple[np.ndarray, np.ndarray]  # weights, a row for each output, and a bias
OUTPUT = "vector"
_PRODUCT = "com.microsoft.MatMulIntegerToFloat"
_RUNS_AT_ONCE = 32  # for each thread


class Graph:
    """Values are known by their names, and tokens are the rows of a matrix.

    With `integers`, products with weights are taken in 8 bits. Each token has a scale of its own,
    which is more exact than one for the batch and leaves an item unaffected by the others.
    """

    def __init__(self, integers: bool) -> None:
        self.integers = integers
        self._nodes: list[onnx_files.Pieces] = []
        self._constants: list[onnx_files.Pieces] = []
        self._inputs: list[onnx_files.Value] = []

    def input(self, name: str, dtype: str, *shape: int | str) -> str:
        self._inputs.append((name, dtype, shape))
        return name

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input that is not a name becomes a constant."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(onnx_files.node(kind, names, output, attributes))
        return output

    def norm(self, x: str, affine: Affine, epsilon: float) -> str:
        return self.op("LayerNormalization", x, *affine, epsilon=epsilon)

    def linear(self, x: str, *layers: tuple[np.ndarray, np.ndarray | None]) -> list[str]:
        """Each of the layers applied to `x`."""
        if self.integers:
            peak = self.op("ReduceMax", self.op("Abs", x), [1])
            step = self.op("Max", self.op("Div", peak, 127.0), 1e-20)
            steps = self.op("Squeeze", step, [1])
            zero = self.op("Expand", np.uint8(128), self.op("Shape", steps))
            x = self.op("QuantizeLinear", x, steps, zero, axis=0)
        outputs = []
        for weights, bias in layers:
            if self.integers:
                whole, scales = to_integers(weights)
                y = self.op(_PRODUCT, x, whole.T, 1.0, scales, np.uint8(128))
                y = self.op("Mul", y, step)
            else:
                y = self.op("MatMul", x, weights.T)
            outputs.append(y if bias is None else self.op("Add", y, bias))
        return outputs

    def attention(
        self, x: str, layers: Sequence[Affine], heads: int, items: str, mask: str | None = None
    ) -> str:
        """`layers` give queries, keys, values and the output. `items` is [batch, tokens]."""
        (query, query_bias), (key, _), (value, value_bias), (out, out_bias) = layers
        width = len(query)
        scale = np.float32(width // heads) ** -0.5
        # Softmax ignores the keys' bias, and passes that of the values on unchanged.
        parts = self.linear(x, (query * scale, query_bias * scale), (key, None), (value, None))
        shape = self.op("Concat", items, [heads, width // heads], axis=0)
        orders = [0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]
        queries, keys, values = (
            self.op("Transpose", self.op("Reshape", part, shape), perm=order)
            for part, order in zip(parts, orders, strict=True)
        )
        scores = self.op("MatMul", queries, keys)
        shares = self.op("Softmax", self.op("Add", scores, mask) if mask else scores)
        mixed = self.op("Transpose", self.op("MatMul", shares, values), perm=orders[0])
        mixed = self.op("Reshape", mixed, [-1, width])
        return self.linear(mixed, (out, out_bias + out @ value_bias))[0]

    def perceptron(self, x: str, first: Affine, second: Affine) -> str:
        return self.linear(self.op("Gelu", *self.linear(x, first)), second)[0]

    def finish(self, vectors: str, width: int) -> bytes:
        """The file of a model that gives `vectors` at unit length."""
        nodes = [*self._nodes, onnx_files.node("LpNormalization", [vectors], OUTPUT, {})]
        output = OUTPUT, "float32", ("batch", width)
        return onnx_files.model(nodes, self._constants, self._inputs, output)

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant{len(self._constants)}"
        if array.dtype.kind == "f":
            array = array.astype(np.float32, copy=False)
        self._constants.append(onnx_files.tensor(name, array))
        return name


def to_integers(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row in 8 bits, and its scale.

    Without VNNI, an x86 processor adds the products of two neighbouring weights in 16 bits. The
    scale keeps the sum of such a pair within 128, so that 255 times it cannot overflow.
    """
    pairs = weights[:, :-1:2] + weights[:, 1::2]
    peaks = np.maximum(np.abs(weights).max(axis=1), np.abs(pairs).max(axis=1))
    scales = np.maximum(peaks / 127, 1e-20)
    return np.rint(weights / scales[:, None]).astype(np.int8), scales


def open_session(model: bytes) -> Callable[[np.ndarray], np.ndarray]:
    """A model of one input as a function, which takes one core and may be called from threads."""
    # Read at its start. By default it sends usage reports to its maker.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # if the program has started it already
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    # Its fused layers are slower than the plain ones, and a plan for each length wastes memory.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda values: session.run(None, {name: values})[0]


def on_all_cores(
    run: Callable[[np.ndarray], np.ndarray], batches: Iterator[tuple[Any, np.ndarray]]
) -> Iterator[tuple[list[int], np.ndarray]]:
    """Positions and vectors of many batches at a time. The next are run while these are stored."""
    count = cpu_threads()
    threads = ThreadPoolExecutor(count)

    def submit() -> list[tuple[Any, Future[np.ndarray]]]:
        drawn = islice(batches, _RUNS_AT_ONCE * count)
        return [(positions, threads.submit(run, values)) for positions, values in drawn]

    try:
        ahead = submit()
        while running := ahead:
            ahead = submit()
            vectors = np.vstack([future.result() for _, future in running])
            yield [i for positions, _ in running for i in positions], vectors
    finally:
        threads.shutdown(cancel_futures=True)
