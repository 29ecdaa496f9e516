"""A pretrained network that turns sound clips into vectors of unit length."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from labelsieve._utils.cluster import is_connected
from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import best_device, fast_dtype
from labelsieve._utils.hub import find_model, fingerprint, quiet_transformers
from labelsieve._utils.paths import StrPath
from labelsieve.features.cache import Batches, embed_through_cache
from labelsieve.features.encoders import _in_shards, _lasting_name, _unit_rows
from labelsieve.features.torch_models import load
from labelsieve.io.sounds import EXCERPT_SECONDS, RATE, Sounds

if TYPE_CHECKING:
    import torch

DEFAULT_AUDIO_ENCODER = "openai/whisper-base"
_OPTION = "--audio-encoder"
_WAVEFORM_MODELS = ("hubert", "wav2vec2", "wavlm")
_LATE = (0.6, 0.8)  # of the depth: earlier layers tell speakers apart, and the last serves its task
_LOUDNESS_POWER = 0.4  # a frame's weight is its energy to this power, so that pauses count little
_STEP = RATE // 5  # windows are padded to multiples of this, since each new shape has its cost
_FOURIER, _HOP = 400, 160  # Whisper's, in samples
_STORED_AT_ONCE = 32


class SoundEncoder:
    """A Whisper, wav2vec 2.0, HuBERT or WavLM model, by its name on the hub or from a folder.

    A vector has two halves, each a mean over time. Late layers give what is said, whoever says it.
    The convolutions before the first layer give the timbre, by which other sounds differ.
    """

    def __init__(self, name_or_folder: StrPath = DEFAULT_AUDIO_ENCODER) -> None:
        self.name = _lasting_name(name_or_folder)

    def folder(self) -> Path:
        return find_model(self.name, _OPTION)

    def embed(self, sounds: Sounds) -> np.ndarray:
        """An n × d float32 array with rows of unit length, or of zeros for a damaged clip."""
        import torch

        folder, device = self.folder(), best_device()
        files, dtype = fingerprint(folder), fast_dtype(device)
        model = partial(load, _sound_model, folder, files, device, dtype)

        # Each clip goes alone: it is a batch of frames already, and no other can round it.
        def encode(samples: np.ndarray) -> np.ndarray:
            network = model()
            with torch.inference_mode():
                sums = [_pooled(network, window.to(device)) for window in _windows(samples)]
                halves = torch.nn.functional.normalize(torch.stack(sums).sum(dim=0))
                return _unit_rows(halves.view(1, -1), self.name)

        def compute(positions: list[int]) -> Batches:
            vectors = ((i, encode(clip.samples)) for i in positions if (clip := sounds.open(i)))
            while batch := list(islice(vectors, _STORED_AT_ONCE)):
                yield [i for i, _ in batch], np.concatenate([vector for _, vector in batch])

        return embed_through_cache(
            f"sound {files} {dtype}",
            [sounds.digest(position) for position in range(len(sounds))],
            partial(_in_shards, self, sounds) if is_connected() else compute,
            lambda: encode(np.zeros(1, np.float32)).shape[1],
            "Embedding sounds",
        )


def _windows(samples: np.ndarray) -> Iterator[torch.Tensor]:
    """At one loudness. Whisper's usual padding to 30 seconds would be most of the work."""
    import torch

    samples = samples - samples.mean()
    samples *= 0.5 / max(np.abs(samples).max(), 1e-6)
    for window in np.array_split(samples, math.ceil(len(samples) / (EXCERPT_SECONDS * RATE))):
        yield torch.from_numpy(np.pad(window, (0, _STEP + -len(window) % _STEP)))


def _pooled(network: Any, window: torch.Tensor) -> torch.Tensor:
    """The early and the late frames, each summed by loudness."""
    import torch
    from torch.nn import functional

    is_whisper = network.config.model_type == "whisper"
    states = (_whisper_states if is_whisper else _waveform_states)(network, window)
    first, last = _late_layers(network.config)
    early, *late = (
        functional.layer_norm(state[0].float(), state.shape[-1:])
        for state in (states[0], *states[first : last + 1])
    )
    energy = functional.adaptive_avg_pool1d(window.cpu()[None] ** 2, len(early))[0]
    weights = (energy.to(early.device) + 1e-12) ** _LOUDNESS_POWER
    return weights @ torch.stack([early, torch.stack(late).mean(dim=0)])


def _late_layers(config: Any) -> tuple[int, int]:
    first, last = (math.ceil(share * config.num_hidden_layers) for share in _LATE)
    return first, last


def _whisper_states(network: Any, window: torch.Tensor) -> list[torch.Tensor]:
    """The encoder's own forward pass, which takes no other length than 30 seconds."""
    import torch
    from torch.nn.functional import gelu

    taper = torch.hann_window(_FOURIER, device=window.device)
    power = torch.stft(window, _FOURIER, _HOP, window=taper, return_complex=True)[:, :-1].abs() ** 2
    logs = (power.new_tensor(network.mel_filters) @ power).clamp(min=1e-10).log10()
    mels = (logs.clamp(min=logs.max() - 8) + 4) / 4
    states = [gelu(network.conv2(gelu(network.conv1(mels[None].to(network.dtype))))).mT]
    state = states[0] + network.embed_positions.weight[: states[0].shape[1]]
    for layer in network.layers[: _late_layers(network.config)[1]]:
        states.append(state := layer(state, None))
    return states


def _waveform_states(network: Any, window: torch.Tensor) -> list[torch.Tensor]:
    standard = (window / (window.std() + 1e-7))[None].to(network.dtype)
    return list(network(standard, output_hidden_states=True).hidden_states)


def _sound_model(folder: Path) -> Any:
    from transformers import AutoModel, PretrainedConfig, WhisperFeatureExtractor

    kind = PretrainedConfig.get_config_dict(folder)[0].get("model_type")
    if kind not in ("whisper", *_WAVEFORM_MODELS):
        raise InputError(
            f"The encoder in {folder} is not supported: its type is {kind!r}. "
            f"Give {_OPTION} a Whisper, wav2vec 2.0, HuBERT or WavLM model."
        )
    with quiet_transformers():
        model = AutoModel.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False, use_safetensors=True
        )
    if kind != "whisper":
        return model
    model.encoder.mel_filters = WhisperFeatureExtractor(model.config.num_mel_bins).mel_filters.T
    return model.encoder
