"""A trained model as files that run without labelsieve."""

import json
import math
import shutil
from typing import Any

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath
from labelsieve.api.checking import opened
from labelsieve.api.model_store import WEAK_KIND
from labelsieve.io.storage import atomic_folder, check_output, kind_of
from labelsieve.tasks import find_task
from labelsieve.tasks.base import Trained

KIND = "export"
_MODEL, _WEIGHTS = "model.onnx", "model.onnx.data"
_LARGEST_INLINE = 1.5e9  # bytes of weights; an ONNX file cannot pass 2 GB


def export(model: Any, out: StrPath) -> dict[str, Any]:
    """Write a model with its preprocessing as ONNX, which runs without labelsieve.

    Args:
        model: A fitted `RobustClassifier` or `RobustRegressor`, or the folder of one.
        out: The folder for `model.onnx`, `metadata.json` and, for texts, `tokenizer.json`.

    Returns:
        What `metadata.json` holds: the `task`, `classes`, `inputs` and `outputs`.

    Raises:
        InputError: For a model that cannot be exported. The message names the part.

    Examples:
        >>> import labelsieve, onnxruntime
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> labelsieve.export(labelsieve.RobustClassifier().fit(X, y), "iris")["classes"]
        ['0', '1', '2']
        >>> session = onnxruntime.InferenceSession("iris/model.onnx")
        >>> session.run(["label"], {"features": X[:2]})[0].tolist()
        ['0', '0']
    """
    import onnx

    check_output(out, KIND)
    trained = _trained(model)
    graph = find_task(trained.kind.task).as_graph(trained)
    metadata = {
        "task": trained.kind.task,
        "classes": [str(name) for name in trained.kind.classes],
        "inputs": graph.inputs,
        "outputs": graph.outputs,
    }
    described = json.dumps(metadata, indent=2)
    is_large, written = graph.bytes_held() > _LARGEST_INLINE, graph.model()
    onnx.helper.set_model_props(written, {key: json.dumps(one) for key, one in metadata.items()})
    for tensor in written.graph.initializer if is_large else ():
        if math.prod(tensor.dims) > 256 and tensor.HasField("raw_data"):  # shapes must stay inside
            onnx.external_data_helper.set_external_data(tensor, _WEIGHTS)
    with atomic_folder(out, KIND) as folder:
        for name, text in (graph.files | {"metadata.json": described}).items():
            (folder / name).write_text(text, encoding="utf-8")
        onnx.save(written, folder / _MODEL)
        if is_large:  # onnx lets only the owner read it
            shutil.copymode(folder / _MODEL, folder / _WEIGHTS)
    return json.loads(described)


def _trained(model: Any) -> Trained:
    in_memory = hasattr(model, "fit")
    if not in_memory and kind_of(model) != WEAK_KIND:
        return opened(model)[0]
    if not isinstance(trained := getattr(model, "trained_", None), Trained):
        name = f"This {type(model).__name__}" if in_memory else f"The weak-label model in {model}"
        raise InputError(
            f"{name} cannot be exported. Give a fitted RobustClassifier or RobustRegressor, or its "
            "folder."
        )
    if model.estimator is not None:
        raise InputError(
            f"Your {type(model.estimator).__name__} cannot be exported. Train without estimator, "
            "or convert estimator_ with its own library's tools."
        )
    return trained
