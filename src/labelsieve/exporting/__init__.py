"""A fitted model as one ONNX graph, from raw values to predictions."""
