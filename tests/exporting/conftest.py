import json

import numpy as np
import onnxruntime
import pytest
from tokenizers import Tokenizer


@pytest.fixture(scope="session")
def started():
    """Makes a function of a graph, which gives the matrices `values` for the inputs."""

    def start(graph, *values):
        for value in values:
            graph.output("value", graph.cast(value, "float64"), "float64", "width")
        session = onnxruntime.InferenceSession(graph.model().SerializeToString())
        return lambda **inputs: session.run(None, inputs)

    return start


@pytest.fixture(scope="session")
def served():
    """Runs an exported folder on columns of raw values, by its metadata alone."""

    def serve(folder, columns):
        inputs = {}
        for one in json.loads((folder / "metadata.json").read_text())["inputs"]:
            values = list(columns[one["column"]])
            if "tokenizer" in one:
                encoded = Tokenizer.from_file(str(folder / one["tokenizer"])).encode_batch(values)
                values = [
                    e.ids if one["kind"] == "input_ids" else e.attention_mask for e in encoded
                ]
            inputs[one["name"]] = np.array(values, one["type"].replace("string", "object"))
        return onnxruntime.InferenceSession(folder / "model.onnx").run(None, inputs)

    return serve
