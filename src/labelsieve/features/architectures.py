"""BERT and DINOv2 as ONNX graphs, written straight from their weights without PyTorch.

`read` gives None for a model that differs from these in any way, and PyTorch then runs it.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from labelsieve.features.graphs import Affine, Graph

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_UNREADABLE = (AttributeError, LookupError, OSError, TypeError, ValueError)
_POOLINGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_mean_tokens": "mean",
}
_DINOV2_HEADS = {"vit_small_patch14_dinov2": 6}


class Weights:
    """A safetensors file whose arrays are mapped singly, so that only those in use take memory."""

    def __init__(self, folder: Path) -> None:
        path = folder / "model.safetensors"
        self._path, size = str(path), path.stat().st_size  # NumPy would resolve a Path each time
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            self._entries = json.loads(file.read(min(length, size)))
        self._entries.pop("__metadata__", None)
        self._start = 8 + length
        if self._start + max(one["data_offsets"][1] for one in self._entries.values()) != size:
            raise ValueError("cut short")

    def __contains__(self, name: str) -> bool:
        return name in self._entries and self._entries[name]["dtype"] == "F32"

    def __getitem__(self, name: str) -> np.ndarray:
        entry = self._entries[name]
        offset = self._start + entry["data_offsets"][0]
        return np.asarray(np.memmap(self._path, "<f4", "r", offset, tuple(entry["shape"])))

    def affine(self, name: str) -> Affine:
        return self[f"{name}.weight"], self[f"{name}.bias"]


@dataclass(frozen=True)
class Bert:
    """A sentence encoder: BERT, its mean or first token, and perhaps one dense layer with tanh."""

    folder: Path
    layers: int
    heads: int
    epsilon: float
    max_tokens: int
    pooling: str
    dense: Path | None

    @classmethod
    def read(cls, folder: Path, max_tokens: int) -> Bert | None:
        try:
            config, tokens = _json(folder / "config.json"), _json(folder / "tokenizer_config.json")
            sentences = _json(folder / "sentence_bert_config.json")
            modules = _json(folder / "modules.json")
            kinds = [module["type"].rpartition(".")[2] for module in modules]
            homes = dict(zip(kinds, (folder / module["path"] for module in modules), strict=True))
            pooling = _pooling(_json(homes["Pooling"] / "config.json")) if modules else "mean"
            dense, weights = homes.get("Dense"), Weights(folder)
            last = config["num_hidden_layers"] - 1
            usual = (
                config["model_type"] == "bert"
                and config["hidden_act"] == "gelu"
                and config.get("position_embedding_type", "absolute") == "absolute"
                and not config.keys() & {"architecture", "auto_map", "quantization_config"}
                and not config.get("is_decoder")
                and f"encoder.layer.{last}.output.LayerNorm.weight" in weights
                and (folder / "tokenizer.json").is_file()
                and tokens.get("truncation_side", "right") == "right"
                and {key for key, value in sentences.items() if value} <= {"max_seq_length"}
                and not _json(folder / "config_sentence_transformers.json").get(
                    "default_prompt_name"
                )
                and " ".join(kinds).removesuffix(" Normalize")
                in ("", "Transformer Pooling", "Transformer Pooling Dense")
                and homes.get("Transformer", folder) == folder
                and (dense is None or _has_tanh(dense))
            )
            own = sentences.get("max_seq_length") or tokens.get("model_max_length", max_tokens)
            longest = int(min(max_tokens, own, config["max_position_embeddings"]))
            heads, epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        except _UNREADABLE:
            return None
        return cls(folder, last + 1, heads, epsilon, longest, pooling, dense) if usual else None

    def tokenizer(self, prefix: str) -> Tokenizer:
        """It puts `prefix` before each text and cuts it, and does not pad."""
        from tokenizers import Tokenizer, normalizers, processors

        tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.max_tokens)
        if isinstance(tokenizer.normalizer, normalizers.BertNormalizer):
            # Where the two files disagree, transformers follows this one.
            settings = _json(self.folder / "tokenizer_config.json")
            tokenizer.normalizer = normalizers.BertNormalizer(
                handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
                strip_accents=settings.get("strip_accents"),
                lowercase=settings.get("do_lower_case", True),
            )
        if prefix:
            bare = tokenizer.encode(prefix.strip())
            tokenizer.post_processor = processors.TemplateProcessing(
                single="start $A end",
                special_tokens=[
                    {"id": name, "ids": bare.ids[part], "tokens": bare.tokens[part]}
                    for name, part in (("start", slice(-1)), ("end", slice(-1, None)))
                ],
            )
        return tokenizer

    def words(self) -> np.ndarray:
        """A row for each token. It is most of the file, and few of its rows are ever read."""
        return Weights(self.folder)["embeddings.word_embeddings.weight"]

    def model(self, integers: bool, standalone: bool = False) -> bytes:
        """From rows of `words` for texts of one length; if `standalone`, from padded token ids."""
        graph, weights, width = Graph(integers), Weights(self.folder), self.words().shape[1]
        op, mask = graph.op, None
        if standalone:
            x = op("Gather", self.words(), graph.input("input_ids", "int64", "batch", "tokens"))
            real = op("Cast", graph.input("attention_mask", "int64", "batch", "tokens"), to=1)
            mask = op("Unsqueeze", op("Mul", op("Sub", real, 1.0), 1e30), [1, 2])
        else:
            x = graph.input("words", "float32", "batch", "tokens", width)

        def norm(x: str, name: str) -> str:
            return graph.norm(x, weights.affine(f"{name}.LayerNorm"), self.epsilon)

        shape, items = op("Shape", x), op("Shape", x, end=2)
        places = weights["embeddings.position_embeddings.weight"][: self.max_tokens]
        places = places + weights["embeddings.token_type_embeddings.weight"][0]
        x = op("Add", x, op("Slice", places, [0], op("Shape", x, start=1, end=2)))
        x = norm(op("Reshape", x, [-1, width]), "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(self.layers)):
            names = "self.query", "self.key", "self.value", "output.dense"
            parts = [weights.affine(f"{layer}.attention.{name}") for name in names]
            attended = graph.attention(x, parts, self.heads, items, mask)
            x = norm(op("Add", x, attended), f"{layer}.attention.output")
            parts = [weights.affine(f"{layer}.{name}.dense") for name in ("intermediate", "output")]
            x = norm(op("Add", x, graph.perceptron(x, *parts)), f"{layer}.output")
        x = op("Reshape", x, shape)
        if self.pooling == "cls":
            x = op("Gather", x, 0, axis=1)
        elif standalone:
            total = op("ReduceSum", op("Mul", x, op("Unsqueeze", real, [2])), [1], keepdims=0)
            x = op("Div", total, op("ReduceSum", real, [1]))
        else:
            x = op("ReduceMean", x, [1], keepdims=0)
        if self.dense:
            matrix, bias = Weights(self.dense).affine("linear")
            x, width = op("Tanh", op("Gemm", x, matrix, bias, transB=1)), len(matrix)
        return graph.finish(x, width)


@dataclass(frozen=True)
class Dinov2:
    """timm's vision transformer with DINOv2's layer scales, to its class token."""

    folder: Path
    size: int
    heads: int

    @classmethod
    def read(cls, folder: Path, size: int) -> Dinov2 | None:
        try:
            config = _json(folder / "config.json")
            usual = (
                config.get("global_pool", "token") == "token"
                and set(config.get("model_args", ())) <= {"img_size", "embed_dim", "depth"}
                and {"mean", "std"} <= config["pretrained_cfg"].keys()
                and "blocks.0.ls1.gamma" in Weights(folder)
                and size % 14 == 0
            )
            return cls(folder, size, _DINOV2_HEADS[config["architecture"]]) if usual else None
        except _UNREADABLE:
            return None

    def model(self, integers: bool) -> bytes:
        """From the bytes of RGB images."""
        graph, weights = Graph(integers), Weights(self.folder)
        op, settings = graph.op, _json(self.folder / "config.json")["pretrained_cfg"]
        kernel, bias = weights.affine("patch_embed.proj")
        width, _, _, patch = kernel.shape
        side = self.size // patch

        def norm(x: str, name: str) -> str:
            return graph.norm(x, weights.affine(name), 1e-6)

        def scaled(name: str, scale: str) -> Affine:
            (matrix, bias), gamma = weights.affine(name), weights[f"{scale}.gamma"]
            return matrix * gamma[:, None], bias * gamma

        x = op("Cast", graph.input("pixels", "uint8", "batch", self.size, self.size, 3), to=1)
        x = op("Reshape", x, [-1, side, patch, side, 3 * patch])
        x = op("Reshape", op("Transpose", x, perm=[0, 1, 3, 2, 4]), [0, side**2, -1])
        mean, std = (255.0 * np.tile(settings[key], patch**2) for key in ("mean", "std"))
        matrix = kernel.transpose(2, 3, 1, 0).reshape(-1, width) / std[:, None]
        x = op("Pad", op("MatMul", op("Sub", x, mean), matrix), [0, 1, 0, 0, 0, 0])
        places = weights["pos_embed"][0]
        first = places[:1] + weights["cls_token"][0]
        x = op("Add", x, np.vstack([first, _resized(places[1:], side) + bias]))
        shape, items = op("Shape", x), op("Shape", x, end=2)
        x, depth = op("Reshape", x, [-1, width]), 0
        while f"{(block := f'blocks.{depth}')}.ls1.gamma" in weights:
            depth += 1
            thirds = (np.split(one, 3) for one in weights.affine(f"{block}.attn.qkv"))
            parts = [*zip(*thirds, strict=True), scaled(f"{block}.attn.proj", f"{block}.ls1")]
            x = op("Add", x, graph.attention(norm(x, f"{block}.norm1"), parts, self.heads, items))
            if f"blocks.{depth}.ls1.gamma" not in weights:  # no later block reads the patches
                x = op("Gather", op("Reshape", x, shape), 0, axis=1)
            parts = [weights.affine(f"{block}.mlp.fc1"), scaled(f"{block}.mlp.fc2", f"{block}.ls2")]
            x = op("Add", x, graph.perceptron(norm(x, f"{block}.norm2"), *parts))
        return graph.finish(norm(x, "norm"), width)


def _resized(places: np.ndarray, side: int) -> np.ndarray:
    """A square of position vectors at another size, by the bicubic filter that timm uses."""
    from PIL import Image

    old = round(len(places) ** 0.5)
    identity = Image.fromarray(np.eye(old, dtype=np.float32))
    shares = np.asarray(identity.resize((old, side), Image.Resampling.BICUBIC))
    rows = (shares @ places.reshape(old, -1)).reshape(side, old, -1)
    return (shares @ rows).reshape(side * side, -1)


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}


def _pooling(config: dict[str, Any]) -> str:
    (mode,) = (key for key, value in config.items() if key.startswith("pooling_mode") and value)
    return _POOLINGS[mode]


def _has_tanh(dense: Path) -> bool:
    activation = _json(dense / "config.json")["activation_function"]
    return activation.endswith(".Tanh") and "linear.bias" in Weights(dense)
