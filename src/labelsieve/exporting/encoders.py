"""Texts and images through their encoders, one row at a time."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Regex, Tokenizer, normalizers, processors

from labelsieve.exporting.graph import Graph
from labelsieve.features.embeddings import PIXELS, Embedding
from labelsieve.features.encoders import MAX_CHARACTERS, ImageEncoder, TextEncoder

_PRECISION = 2**22  # of Pillow's filter weights


class Encoders:
    """Those that split texts alike share a tokenizer; the graph adds each one's own prefix."""

    def __init__(self, graph: Graph, text_columns: int) -> None:
        self.graph, self._one_column = graph, text_columns == 1
        self._tokenizers: dict[str, tuple[str, Tokenizer]] = {}  # with a suffix, by their rules
        self._tokens: dict[tuple[str, str], str] = {}  # by column and suffix

    def text(self, column: str, step: Embedding) -> str:
        graph, op, encoder = self.graph, self.graph.op, step.checked_encoder()
        assert isinstance(encoder, TextEncoder)
        tokenizer = encoder.tokenizer()
        *start, end = tokenizer.encode("").ids
        room = _longest(tokenizer) - len(start) - 1
        words = graph.part(graph.part(self._token_ids(column, tokenizer), 1, -1), 0, room)
        ids = op("Unsqueeze", graph.join(start, words, [end]), [0])
        inputs = {"input_ids": ids, "attention_mask": op("Expand", 1, op("Shape", ids))}
        return graph.include(encoder.as_onnx(), _key(step), inputs)

    def image(self, pixels: str, step: Embedding) -> str:
        graph = self.graph
        assert step.size
        pixels = resized(graph, pixels, step.size)
        if step.encoder == PIXELS:
            return graph.op("Flatten", pixels)
        encoder = step.checked_encoder()
        assert isinstance(encoder, ImageEncoder)
        return graph.include(encoder.as_onnx(), _key(step), {"pixels": pixels})

    def _token_ids(self, column: str, tokenizer: Tokenizer) -> str:
        """Without padding."""
        graph, written = self.graph, json.loads(tokenizer.to_str())
        added = [(token["id"], token["content"]) for token in written["added_tokens"]]
        rules = repr([added, *(written[key] for key in ("normalizer", "pre_tokenizer", "model"))])
        if rules not in self._tokenizers:
            number = len(self._tokenizers) + 1
            self._tokenizers[rules] = f"_{number}" * (number > 1), _for_raw_texts(tokenizer)
        suffix, shared = self._tokenizers[rules]
        shared.enable_truncation(max(_longest(shared), _longest(tokenizer)))
        graph.files[file := f"tokenizer{suffix}.json"] = shared.to_str()
        if (column, suffix) not in self._tokens:
            prefix = "" if self._one_column else f"{column}_"
            ids, mask = (
                graph.input(
                    graph.free_name(f"{prefix}{kind}{suffix}"),
                    *("int64", f"{prefix}tokens{suffix}"),
                    **{"column": column, "kind": kind, "tokenizer": file},
                )
                for kind in ("input_ids", "attention_mask")
            )
            real = graph.op("Reshape", graph.cast(mask, "bool"), [-1])
            self._tokens[column, suffix] = graph.op("Compress", ids, real)
        return self._tokens[column, suffix]


def _key(step: Embedding) -> str:
    return f"{Path(step.encoder).name}-{step.weights[:12]}"


def _longest(tokenizer: Any) -> int:
    return tokenizer.truncation["max_length"]


def _for_raw_texts(tokenizer: Tokenizer) -> Tokenizer:
    """It tidies and cuts a text as reading does, and leaves out the encoder's prefix."""
    bare = tokenizer.encode("")
    ends = [(bare.tokens[i], bare.ids[i]) for i in (0, -1)]
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{ends[0][0]} $A {ends[1][0]}", special_tokens=ends
    )
    steps: list[Any] = [
        normalizers.Strip(),
        normalizers.NFC(),
        normalizers.Replace("\xa0", " "),
        normalizers.Replace(Regex(rf"\A[\s\S]{{{MAX_CHARACTERS}}}\K[\s\S]+"), ""),
    ]
    tokenizer.normalizer = normalizers.Sequence([*steps, *filter(None, [tokenizer.normalizer])])
    return tokenizer


def resized(graph: Graph, pixels: str, size: int) -> str:
    """Pillow's bicubic filter to the byte. ONNX's Resize rounds and clips at other points."""
    op, double = graph.op, graph.double
    height, width = (op("Sub", op("Gather", op("Shape", pixels), axis), size) for axis in (1, 2))
    tall = op("Greater", height, op("Max", op("Mul", width, 2), 0))  # Pillow 13 then starts upright
    x = graph.cast(op("Transpose", _turned(graph, pixels, tall), perm=[0, 3, 1, 2]), "float64")
    for _ in ("width", "height"):
        length = graph.cast(op("Gather", op("Shape", x), -1), "float64")
        scale = op("Div", length, double(size))
        places = op("Unsqueeze", op("Range", double(0.5), length, double(1)), [1])
        offsets = op("Sub", places, op("Mul", double(np.arange(size) + 0.5), scale))
        far = op("Min", op("Div", op("Abs", offsets), op("Max", scale, double(1))), double(2))
        lobes = (_polynomial(graph, far, one) for one in ([1.5, -2.5, 0, 1], [-0.5, 2.5, -4, 2]))
        weights = op("Where", op("Less", far, double(1)), *lobes)
        weights = op("Div", weights, op("ReduceSum", weights, [0]))
        weights = op("Round", op("Mul", weights, double(_PRECISION)))
        x = op("Add", op("Div", op("MatMul", x, weights), double(_PRECISION)), double(0.5))
        x = op("Transpose", op("Clip", op("Floor", x), double(0), double(255)), perm=[0, 1, 3, 2])
    return _turned(graph, graph.cast(op("Transpose", x, perm=[0, 2, 3, 1]), "uint8"), tall)


def _turned(graph: Graph, pixels: str, condition: str) -> str:
    """With height and width swapped, if the condition holds."""
    op = graph.op
    both = op("Transpose", pixels, perm=[0, 2, 1, 3]), pixels
    values = op("Where", condition, *(op("Flatten", one) for one in both))
    return op("Reshape", values, op("Where", condition, *(op("Shape", one) for one in both)))


def _polynomial(graph: Graph, x: str, coefficients: list[float]) -> str:
    value = graph.double(coefficients[0])
    for coefficient in coefficients[1:]:
        value = graph.op("Add", graph.op("Mul", value, x), graph.double(coefficient))
    return value
