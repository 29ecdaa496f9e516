"""Sound as an input, from Python and from the command line."""

import io
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from PIL import Image

import labelsieve
from labelsieve.api.datasets import make_dataset
from labelsieve.features import Featurizer

PITCHES = np.array([300, 900, 2700])
CLASS_SETS = ["low"], ["middle", "bright"], ["high", "bright"]
TRUTH = np.arange(90) % 3
WRONG = np.arange(90) < 9
GIVEN = (TRUTH + WRONG) % 3


@pytest.fixture(scope="module")
def clips(beep):
    return [beep(PITCHES[k], seed) for seed, k in enumerate(TRUTH)]


@pytest.mark.parametrize(
    ("task", "labels", "options"),
    [
        ("classification", GIVEN, {}),
        ("regression", 10 * GIVEN + np.linspace(0, 1, 90), {"tolerance": 3}),
        ("multilabel", [CLASS_SETS[k] for k in GIVEN], {}),
    ],
)
def test_wrong_labels_rank_first_in_every_task(clips, tiny_audio_encoder, task, labels, options):
    result = labelsieve.audit(clips, labels, task=task, audio_encoder=tiny_audio_encoder, **options)
    assert set(np.argsort(-result.rows["error_probability"].to_numpy())[:9]) == set(range(9))


def test_a_preference_between_clips_is_learned(clips, tiny_audio_encoder):
    first, second = np.random.default_rng(0).integers(90, size=(2, 300))
    first, second = (side[TRUTH[first] != TRUTH[second]] for side in (first, second))
    X = pd.DataFrame({"a": [clips[i] for i in first], "b": [clips[i] for i in second]})
    y = np.where((TRUTH[first] > TRUTH[second]) ^ (np.arange(len(X)) < 10), "a", "b")
    result = labelsieve.audit(X, y, task="preference", audio_encoder=tiny_audio_encoder)
    assert set(np.argsort(-result.rows["error_probability"].to_numpy())[:10]) == set(range(10))


def test_a_saved_model_takes_clips_in_any_form(clips, beep, tiny_audio_encoder, tmp_path):
    X = pd.DataFrame({"audio": [{"bytes": clip, "path": None} for clip in clips]})
    model = labelsieve.RobustClassifier(audio_encoder=tiny_audio_encoder).fit(X, GIVEN)
    model.save(tmp_path / "model")
    new = [beep(pitch, 99, "FLAC", 44_100, 2) for pitch in PITCHES]
    new[0] = dict(zip(("array", "sampling_rate"), soundfile.read(io.BytesIO(new[0])), strict=True))
    loaded = labelsieve.load(tmp_path / "model")
    assert loaded.predict(new).tolist() == [0, 1, 2]
    np.testing.assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))


def test_a_clip_saved_again_more_quietly_is_a_near_copy(clips):
    samples, buffer = soundfile.read(io.BytesIO(clips[4]))[0], io.BytesIO()
    soundfile.write(buffer, soxr.resample(samples / 3, 16_000, 44_100), 44_100, format="FLAC")
    dataset = make_dataset([*clips, buffer.getvalue(), clips[5]], [*GIVEN, 0, 0])
    assert dataset.near_duplicates == ((4, 90),)
    assert dataset.copies[5] == dataset.copies[91]


def test_clips_are_not_held_in_memory(beep, tiny_audio_encoder, tmp_path):
    def peak(count):
        files = [tmp_path / f"{count}-{i}.wav" for i in range(count)]
        for i, file in enumerate(files):
            file.write_bytes(beep(PITCHES[i % 3], count + i, seconds=2))
        tracemalloc.start()
        try:
            inputs = make_dataset(files, np.arange(count) % 3).inputs
            Featurizer(audio_encoder=tiny_audio_encoder).fit_transform(inputs)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    _, few, many = map(peak, (6, 40, 120))  # the first loads the encoder
    assert (many - few) / 80 < 10_000  # a clip's file has 64,000 bytes


def test_measurements_of_recordings_that_are_absent_are_still_audited(blobs):
    X, y, _ = blobs()
    frame = pd.DataFrame(X).assign(file=[f"take-{i}.wav" for i in range(len(X))])
    dataset = make_dataset(frame, y)
    assert "No file in column 'file' can be read" in dataset.warnings[0]
    assert dataset.column_uses["file"] == "left out: looks like an id"
    with pytest.raises(labelsieve.InputError, match="No row has a readable sound"):
        make_dataset(frame[["file"]], y)


def test_class_folders_are_audited_corrected_and_learned(calls, command, tiny_audio_encoder):
    printed = command("audit", calls, "--audio-encoder", tiny_audio_encoder, "--out", "audit")
    assert "Damaged or missing sounds: 1 ('cat/60.wav')" in printed
    issues = pd.read_csv("audit/issues.csv").set_index("id")
    assert "The sound is unreadable" in issues.loc["cat/60.wav", "reason"]
    assert Path("audit/report.html").read_text().count("data:audio/mpeg") >= 6

    answers = {
        row: ["cat", "dog", "owl"][int(name[4:6]) % 3] for name, row in issues["row"][:6].items()
    }
    labelsieve.load_audit("audit").with_reviews(answers).save("audit")
    command("apply", "audit", "--out", "fixed")
    fixed = {file.name: file for file in Path("fixed").glob("*/*")}
    for file in calls.glob("*/*"):
        assert fixed[file.name].read_bytes() == file.read_bytes()
        assert fixed[file.name].parent.name == ["cat", "dog", "owl"][int(file.stem) % 3]

    command("train", calls, "--audit", "audit", "--out", "model")
    assert tiny_audio_encoder in json.dumps([f.read_text() for f in Path("model").glob("*.json")])
    assert "without their sound" in command("predict", "model", "fixed", "--out", "new.csv")
    new = pd.read_csv("new.csv").query("id != 'cat/60.wav'")
    assert (new["id"].str[:3] == new["predicted"]).all()


def test_clips_are_moved_by_label_noise_and_never_replaced(calls, command, tiny_audio_encoder):
    encoder = ["--audio-encoder", tiny_audio_encoder]
    command("corrupt", calls, "--noise", "symmetric:0.3", *encoder, "--out", "noisy")
    then, now = (
        {f.read_bytes(): f.parent.name for f in Path(p).glob("*/*")} for p in (calls, "noisy")
    )
    assert then.keys() == now.keys()
    assert 10 < sum(then[clip] != now[clip] for clip in then) < 28
    words = ["--noise", "open-set:0.2", "--pool", calls, "--out", "other"]
    assert "Sounds cannot be replaced" in command("corrupt", calls, *words, status=2)


def silences(count):
    dither = np.random.default_rng(0).integers(-1, 2, 8000) / 2**15
    return [(dither if i else np.zeros(4000), 16_000 + 1000 * i) for i in range(count)]


def test_silent_clips_are_one_group_and_not_judged(clips, tiny_audio_encoder):
    X, y = [*clips, *silences(3)], [*GIVEN, 0, 1, 2]
    assert make_dataset(X, y).near_duplicates == ((90, 91, 92),)
    rows = labelsieve.audit(X, y, audio_encoder=tiny_audio_encoder).rows[90:]
    assert rows["suggested"].tolist() == [0, 1, 2] and not rows["error_probability"].any()
    assert rows["reason"].str.startswith("Not judged: the sound is blank.").all()


def test_silence_may_be_a_class(clips):
    dataset = make_dataset([*clips, *silences(8)], [*GIVEN, *[3] * 7, 0])
    assert dataset.usable.all() and len(set(dataset.groups[90:])) == 8


def test_images_of_one_colour_are_blank_but_fine_print_is_not():
    pixels = np.random.default_rng(0).integers(256, size=(30, 64, 64), dtype=np.uint8)
    pixels[:2], pixels[2] = 255, 0
    pixels[0, 9, 9] = 0
    for X in (pixels, [Image.fromarray(one) for one in pixels]):
        assert make_dataset(X, TRUTH[:30]).blank == (1, 2)


@pytest.mark.parametrize("channels", [[(), ()], [(2,), ()], [(), (2,)], [(2,), (2,)]])
def test_waveforms_need_their_rate(channels):
    rng = np.random.default_rng(0)
    waves = [rng.normal(0, 0.1, (2000 + 50 * i, *channels[i % 2])) for i in range(12)]
    for X in (waves, pd.DataFrame({"audio": pd.Series(waves, dtype=object)})):
        with pytest.raises(labelsieve.InputError, match='"array": samples, "sampling_rate"'):
            make_dataset(X, TRUTH[:12])
    for X in ([(wave, 8000) for wave in waves], [(8000, wave) for wave in waves]):
        (column,) = make_dataset(X, TRUTH[:12]).inputs.columns
        assert column.values.open(0).seconds == 0.25


def test_absent_clips_are_refused_with_the_folder_and_one_path():
    with pytest.raises(labelsieve.InputError) as refusal:
        make_dataset([f"{i}.wav" for i in range(90)], TRUTH)
    assert f"folder {Path.cwd()}. " in str(refusal.value)
    assert str(Path.cwd() / "0.wav") in str(refusal.value)
