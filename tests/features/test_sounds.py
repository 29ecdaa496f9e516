import io

import numpy as np
import pytest
import soundfile
import torch

from labelsieve import InputError
from labelsieve.features import SoundEncoder
from labelsieve.features import sounds as module
from labelsieve.io.sounds import RATE, Sounds


def test_a_vector_does_not_depend_on_the_other_clips(
    tiny_audio_encoder, beep, tmp_path, monkeypatch
):
    clips = [beep(seed=i, seconds=s) for i, s in enumerate([0.4, 0.4, 0.001, 11])] + [b"RIFF"]
    encoder = SoundEncoder(tiny_audio_encoder)
    together = encoder.embed(Sounds(clips))
    monkeypatch.setenv("LABELSIEVE_CACHE", str(tmp_path))
    np.testing.assert_array_equal(together, [encoder.embed(Sounds([c]))[0] for c in clips])
    assert np.linalg.norm(together, axis=1) == pytest.approx([1, 1, 1, 1, 0], abs=1e-5)
    monkeypatch.setattr(module, "load", lambda *_: pytest.fail("The cache was not used."))
    np.testing.assert_array_equal(encoder.embed(Sounds(clips)), together)


def test_loudness_offset_and_pauses_matter_less_than_pitch(tiny_audio_encoder, beep):
    tone, other = (soundfile.read(io.BytesIO(beep(pitch)))[0] for pitch in (440, 1500))
    arrays = [tone, tone / 50, tone + 0.3, np.pad(tone, (0, RATE)), other, 0 * tone]
    sounds = Sounds({"array": array, "sampling_rate": RATE} for array in arrays)
    first, *rest, silence = SoundEncoder(tiny_audio_encoder).embed(sounds)
    *same, different = np.linalg.norm(rest - first, axis=1)
    assert max(same) < different / 2
    assert silence.any()  # which is no damage


def test_the_layers_are_whispers_own_on_thirty_seconds(tiny_audio_encoder):
    from transformers import WhisperFeatureExtractor

    network = module._sound_model(tiny_audio_encoder)
    samples = np.random.default_rng(0).normal(0, 0.1, 30 * RATE).astype(np.float32)
    mels = WhisperFeatureExtractor()(samples, sampling_rate=RATE, return_tensors="pt")
    with torch.inference_mode():
        ours = network.layer_norm(module._whisper_states(network, torch.from_numpy(samples))[-1])
        torch.testing.assert_close(ours, network(mels.input_features)[0], atol=1e-4, rtol=0)


def test_a_model_that_reads_waveforms_serves_too(beep, tmp_path):
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    sizes = {"num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = Wav2Vec2Model(Wav2Vec2Config(hidden_size=16, conv_dim=[16] * 7, **sizes))
    model.save_pretrained(tmp_path)
    vectors = SoundEncoder(tmp_path).embed(Sounds([beep(), beep(3000), beep(seconds=0.001)]))
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1] * 3, abs=1e-5)
    assert vectors.shape == (3, 32)


def test_a_model_of_another_kind_is_refused(tiny_text_encoder, beep):
    with pytest.raises(InputError, match="Give --audio-encoder a Whisper"):
        SoundEncoder(tiny_text_encoder).embed(Sounds([beep()]))
