import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from labelsieve.data import Kind
from labelsieve.data.columns import infer_reading
from labelsieve.io.reading import read_table
from labelsieve.io.sounds import RATE, Sounds, is_sound

FORMS = [("WAV", "PCM_U8"), ("WAV", "PCM_24"), ("WAV", "FLOAT"), ("WAV", "ULAW"), ("FLAC", None)]
FORMS += [("OGG", "VORBIS"), ("OGG", "OPUS"), ("MP3", None), ("AIFF", None), ("RF64", None)]


def pitch(clip):
    return np.abs(np.fft.rfft(clip.samples)).argmax() * clip.rate / len(clip.samples)


def decoded(array, rate=RATE):
    return {"array": array, "sampling_rate": rate, "path": None}


@pytest.mark.parametrize(("form", "subtype"), FORMS)
@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (48_000, 2)])
def test_every_format_rate_and_layout_gives_the_same_tone(beep, form, subtype, rate, channels):
    content = beep(form=form, subtype=subtype, rate=rate, channels=channels)
    clip = Sounds([content]).open(0)
    assert is_sound(content)
    assert pitch(clip) == pytest.approx(440, abs=8)
    assert len(clip.samples) / RATE == pytest.approx(0.4, abs=0.01) == clip.seconds


def test_every_way_to_give_a_clip_opens_alike(beep, tmp_path):
    content = beep(channels=2)
    (tmp_path / "misnamed.mp3").write_bytes(content)
    frames = soundfile.read(io.BytesIO(content))[0]
    cells = [content, bytearray(content), "misnamed.mp3", tmp_path / "misnamed.mp3"]
    cells += [{"bytes": content, "path": "gone.wav"}, {"bytes": None, "path": "misnamed.mp3"}]
    cells += [decoded(frames), decoded(frames.T), decoded(frames[:, 0].tolist())]
    sounds = Sounds(cells, tmp_path)
    for position, cell in enumerate(cells):
        assert infer_reading(pd.Series([cell], dtype=object)).kind == Kind.SOUND
        np.testing.assert_array_equal(sounds.open(position).samples, sounds.open(0).samples)
    assert len({sounds.digest(position) for position in range(6)}) == 1
    assert sounds.digest(6) != Sounds([decoded(frames, 8000)]).digest(0)


@pytest.mark.parametrize("form", ["PNG", "JPEG", "WEBP", "TIFF"])
def test_an_image_is_no_sound(form):
    Image.new("RGB", (4, 4)).save(buffer := io.BytesIO(), form)
    assert not is_sound(buffer.getvalue())


def test_what_cannot_be_heard_is_marked(beep, tmp_path):
    (tmp_path / "folder.wav").mkdir()
    bad = [None, np.nan, 3, b"", beep()[:30], beep()[:44], "gone.wav", "folder.wav"]
    bad += [decoded([]), decoded([0.1, np.nan] * 99), decoded(["a"]), decoded([0.1] * 99, 0)]
    sounds = Sounds([*bad, beep(), decoded(np.zeros(99))], tmp_path)
    assert sounds.find_unreadable().tolist() == [True] * len(bad) + [False] * 2


@given(st.sampled_from(["WAV", "FLAC", "OGG", "MP3"]), st.integers(0, 2**32 - 1))
def test_a_damaged_file_is_a_clip_or_none(beep, form, seed):
    rng, content = np.random.default_rng(seed), np.frombuffer(beep(form=form), np.uint8).copy()
    content[rng.integers(200, size=3)] = rng.integers(256, size=3)
    clip = Sounds([content[: rng.integers(2 * len(content))].tobytes()]).open(0)
    assert clip is None or np.abs(clip.samples).max() <= 1


def test_a_flac_that_was_written_to_a_pipe_needs_no_length(beep):
    content = beep(form="FLAC")
    piped, whole = (Sounds([c]).open(0) for c in (content[:22] + bytes(4) + content[26:], content))
    np.testing.assert_array_equal(piped.samples, whole.samples)
    assert piped.seconds == 0.4


def test_excerpts_of_an_mp3_are_those_of_its_samples(beep, capfd):
    content = beep(form="MP3", seconds=35)
    samples = soundfile.read(io.BytesIO(content))[0]
    ours, wanted = (Sounds([c]).open(0, seconds=20) for c in (content, decoded(samples)))
    np.testing.assert_allclose(ours.samples, wanted.samples, atol=1e-4)
    assert not capfd.readouterr().err


def test_channels_in_opposite_phase_do_not_cancel():
    tone = np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE) / 2
    assert pitch(Sounds([decoded(np.stack([tone, -tone]))]).open(0)) == 440


def test_a_long_recording_is_heard_from_start_to_end_in_bounded_memory(tmp_path):
    soundfile.write(tmp_path / "long.wav", np.linspace(0, 0.9, 1200 * 8000), 8000)
    sounds = Sounds(["long.wav"], tmp_path)
    tracemalloc.start()
    clip, _ = sounds.open(0), sounds.digest(0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(clip.samples), clip.seconds) == (60 * RATE, 1200)
    assert clip.samples[[100, -100]] == pytest.approx([0, 0.9], abs=0.03)
    assert peak < (tmp_path / "long.wav").stat().st_size


def test_a_folder_of_clips_with_a_cover_is_read_as_sounds(calls):
    Image.new("RGB", (4, 4)).save(calls / "cat" / "cover.png")
    table = read_table(calls)
    assert list(table.frame) == ["id", "sound", "label"]
    assert "61 sounds were read, and the 1 others were not" in table.warnings[0]
