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


@pytest.fixture
def dinov2(tmp_path):
    """The folder of a random DINOv2 of one narrow layer."""
    import timm
    from safetensors.numpy import save_file

    name, shape = "vit_small_patch14_dinov2", {"img_size": 28, "embed_dim": 24, "depth": 1}
    rng, weights = np.random.default_rng(0), timm.create_model(name, **shape).state_dict()
    (folder := tmp_path / "dinov2").mkdir()
    arrays = {key: rng.normal(0, 0.3, value.shape).astype("f4") for key, value in weights.items()}
    save_file(arrays, folder / "model.safetensors")
    settings = {"input_size": [3, 28, 28], "mean": [0.5] * 3, "std": [0.2] * 3}
    config = {"architecture": name, "model_args": shape, "pretrained_cfg": settings}
    (folder / "config.json").write_text(json.dumps(config))
    return folder
