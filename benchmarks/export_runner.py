"""Runs an exported model on the rows in a folder, where labelsieve is not installed."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer


def main(folder: Path) -> None:
    export, options = folder / "export", onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", 0))
    session = onnxruntime.InferenceSession(export / "model.onnx", options)
    columns, inputs = json.loads((folder / "rows.json").read_text()), {}
    for one in json.loads((export / "metadata.json").read_text())["inputs"]:
        values = (
            np.load(folder / "pixels.npy") if one["kind"] == "image" else columns[one["column"]]
        )
        if "tokenizer" in one:
            tokenizer = Tokenizer.from_file(str(export / one["tokenizer"]))
            ready = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # from 1.0
            encoded = ready.encode_batch(values)
            values = [e.ids if one["kind"] == "input_ids" else e.attention_mask for e in encoded]
        inputs[one["name"]] = values
    labels, probabilities = session.run(None, inputs)
    np.savez(folder / "served.npz", labels=labels.astype(str), probabilities=probabilities)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
