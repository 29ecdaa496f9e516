"""A text transformer as a body, and the tokens that it reads."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from labelsieve._utils.errors import InputError
from labelsieve._utils.hub import find_model, hushed, quiet_transformers
from labelsieve._utils.paths import as_path
from labelsieve.networks.network import evaluating

PREFIX = "transformer:"  # and then its configuration, as JSON
MAX_TOKENS = 256
PADDING = -1  # other entries are 2 × a token's id, plus 1 in the second text of a pair
_MAX_CHARACTERS = 8 * MAX_TOKENS  # cut first, so that a huge cell is never tokenised whole
_TOKENISED_AT_ONCE = 2048


def names_a_repository(network: Any) -> bool:
    """Whether it is OWNER/MODEL or a folder, and so not a built-in or timm name."""
    return isinstance(network, str) and ("/" in network or as_path(network).is_dir())


@dataclass
class Tokenizer:
    """All that is needed of a model's tokenizer, as data."""

    definition: np.ndarray  # the bytes of a tokenizer.json

    @classmethod
    def of(cls, name: str) -> Tokenizer:
        with _loading(name):
            from transformers import AutoTokenizer

            folder = find_model(name, "--network")
            config = _configuration((folder / "config.json").read_bytes())
            loaded = AutoTokenizer.from_pretrained(folder, config=config, trust_remote_code=False)
            # RoBERTa keeps two of its positions for padding.
            positions = getattr(config, "max_position_embeddings", 0) - 2
            limits = (MAX_TOKENS, loaded.model_max_length, positions)
            backend = loaded.backend_tokenizer
            backend.no_padding()
            backend.enable_truncation(min(limit for limit in limits if limit > 0))
        return cls(np.frombuffer(backend.to_str().encode(), np.uint8))

    def encode(self, columns: Sequence[np.ndarray]) -> Tensor:
        """A row of int32 for each text, or for each pair if there are two columns."""
        import tokenizers

        backend = tokenizers.Tokenizer.from_str(self.definition.tobytes().decode())
        rows: list[np.ndarray] = []
        for start in range(0, len(columns[0]), _TOKENISED_AT_ONCE):
            sides = [list(map(_cut, c[start : start + _TOKENISED_AT_ONCE])) for c in columns]
            texts = sides[0] if len(sides) == 1 else list(zip(*sides, strict=True))
            for one in backend.encode_batch_fast(texts):
                rows.append(2 * np.array(one.ids, np.int32) + (np.array(one.type_ids) == 1))
        tokens = np.full((len(rows), max([1, *map(len, rows)])), PADDING, np.int32)
        for target, row in zip(tokens, rows, strict=True):
            target[: len(row)] = row
        return torch.from_numpy(tokens)


class MeanOfTokens(nn.Module):
    """The mean of a text's last states, standardised so that a new head learns at a small rate."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.takes_segments = getattr(model.config, "type_vocab_size", 0) > 1
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model
        if hasattr(model, "pooler"):
            model.pooler = None

    def forward(self, tokens: Tensor) -> Tensor:
        lengths = (tokens != PADDING).sum(dim=1).clamp(min=1).cpu()
        tokens = tokens[:, : int(lengths.max())].long()
        present, tokens = tokens != PADDING, tokens.clamp(min=0)
        vectors = self.model.get_input_embeddings()(tokens // 2)
        # A CPU pays for all padding, so texts of like length go together. A GPU pays for each pass.
        bands = lengths.log2().ceil() * (tokens.device.type == "cpu")
        groups = [(bands == band).nonzero()[:, 0] for band in bands.unique()]
        means = []
        for group in groups:
            part = group.to(tokens.device), slice(int(lengths[group].max()))
            mask = present[part]
            segments = {"token_type_ids": tokens[part] % 2} if self.takes_segments else {}
            states = self.model(inputs_embeds=vectors[part], attention_mask=mask.long(), **segments)
            total = (states.last_hidden_state.float() * mask[:, :, None]).sum(dim=1)
            means.append(total / mask.sum(dim=1, keepdim=True).clamp(min=1))
        features = torch.cat(means)[torch.cat(groups).argsort().to(tokens.device)]
        return layer_norm(features, features.shape[1:])


def transformer_body(name: str, pretrained: bool) -> tuple[nn.Module, int, str]:
    """The layers, their width, and a name that rebuilds them without the model's files."""
    stored = name.startswith(PREFIX)
    if not (pretrained or stored):
        raise InputError(f"{name} would start from random weights. Add --pretrained.")
    with _loading("of this model" if stored else name):
        from transformers import AutoModel

        if stored:
            config = _configuration(name.removeprefix(PREFIX))
            model = AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False)
        else:
            model = _pretrained(find_model(name, "--network"))
        settings = json.dumps(_layout(model.config.to_json_string(use_diff=False)))
        body = MeanOfTokens(model)
        with evaluating(body), torch.no_grad():
            _, width = body(torch.zeros(1, 4, dtype=torch.int32)).shape
    return body, width, PREFIX + settings


def _pretrained(folder: Path) -> Any:
    from transformers import AutoModel

    model, report = AutoModel.from_pretrained(
        folder,
        config=_configuration((folder / "config.json").read_bytes()),
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    if lacking := [key for key in report["missing_keys"] if not key.startswith(("pooler", "dec"))]:
        raise ValueError(f"it has no weights for {min(lacking)}")
    return model


def _configuration(text: str | bytes) -> Any:
    from transformers import CONFIG_MAPPING

    settings = _layout(text)
    if "vocab_size" not in settings or settings.get("model_type") not in CONFIG_MAPPING:
        raise ValueError("it is no text model of a type that transformers knows")
    return CONFIG_MAPPING[settings["model_type"]].from_dict(settings)


def _layout(text: str | bytes) -> dict[str, Any]:
    """A configuration without this machine's paths, and without the keys that can name code."""

    def is_plain(key: str) -> bool:
        names_code = key in ("auto_map", "quantization_config") or "implementation" in key
        return not (names_code or key.startswith("_"))

    return json.loads(text, object_hook=lambda held: {k: v for k, v in held.items() if is_plain(k)})


def _cut(text: str) -> str:
    return text[:_MAX_CHARACTERS].encode(errors="replace").decode()  # lone surrogates are refused


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        with hushed(), quiet_transformers():
            yield
    except InputError:
        raise
    except Exception as error:  # a damaged file surfaces as any of a dozen types
        raise InputError(
            f"The text transformer {name} cannot be loaded: {error}\n"
            "Fetch its files again, or give --network another."
        ) from error
