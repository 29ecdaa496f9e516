"""Sound: `python -m benchmarks.kinds.sound [real] [held-out] [time]`."""

import io
import os
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import soundfile
from scipy import signal
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import labelsieve
from benchmarks.peer import FOLDS, tuned_regression
from benchmarks.scores import accuracy, audit_scores
from benchmarks.sets import DATA, find_folder
from labelsieve.api.datasets import make_dataset
from labelsieve.data import make_inputs
from labelsieve.features import Featurizer
from labelsieve.io.sounds import RATE, Sounds

TARGETS = "AP .92, F1 .85, above cleanlab; gold: 5% flagged; training: .02 above plain; time: 3×"
REFERENCE, TIMED_CLIPS = "openai/whisper-tiny", 40


def read(split: str = "train") -> pd.DataFrame:
    return pd.read_parquet(find_folder("audio_digits", DATA) / f"{split}.parquet")


def show(name: str, scores: dict[str, float | None], more: str = "") -> None:
    figures = " ".join(f"{key} {value:.3f}" for key, value in scores.items() if value is not None)
    print(f"{name:32}{figures} {more}", flush=True)


def report(name: str, clips: list[bytes], y: np.ndarray, gold: np.ndarray) -> None:
    result = labelsieve.audit(clips, y)
    rows, (low, high) = result.rows, result.noise_rate_interval
    scores = audit_scores(y != gold, rows["error_probability"], rows["flagged"], result.noise_rate)
    show(name, scores, f"interval {low:.3f}-{high:.3f} near copies {len(result.near_duplicates)}")


def peer(name: str, clips: list[bytes], y: np.ndarray, gold: np.ndarray) -> Callable:
    """cleanlab, with a tuned logistic regression on our features. Returns that model's predict."""
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    dataset, featurizer = make_dataset(clips, y), Featurizer()
    X = featurizer.fit_transform(dataset.inputs).matrix()
    classes, codes = np.unique(y, return_inverse=True)
    folds = list(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(X, codes))
    model = tuned_regression(X, codes, folds)
    probabilities = cross_val_predict(model, X, codes, cv=folds, method="predict_proba")
    flagged = find_label_issues(codes, probabilities, n_jobs=1)
    suspicion = 1 - get_label_quality_scores(codes, probabilities)
    show(f"{name}, cleanlab", audit_scores(y != gold, suspicion, flagged, flagged.mean()))

    def predict(new: list[bytes]) -> np.ndarray:
        features = featurizer.transform(make_inputs(new, dataset.schema))
        return classes[model.fit(X, codes).predict(features.matrix())]

    return predict


def real() -> None:
    train, test = read(), read("test")
    clips, y, gold = list(train["audio"]), *train[["label", "gold"]].to_numpy(object).T
    print(f"Targets: {TARGETS}")
    report("digits", clips, y, gold)
    report("digits, gold", clips, gold, gold)
    models = {"logistic": peer("digits", clips, y, gold)}
    for method in ("plain", "auto"):
        models[method] = labelsieve.RobustClassifier(method=method).fit(clips, y).predict
    new = list(test["audio"])
    show("test accuracy", {k: accuracy(test["gold"], model(new)) for k, model in models.items()})


def made_up_sound(kind: int, rng: np.random.Generator) -> bytes:
    """A siren, bird, bell, engine, rain, wind, knocks or alarm, somewhere in background noise."""
    rate = int(rng.choice([16_000, 22_050, 44_100]))
    t = np.arange(int(rng.uniform(0.6, 2) * rate)) / rate
    pitch, pace = 2 ** rng.uniform(-0.8, 0.8, 2)

    def phase(hertz: np.ndarray | float) -> np.ndarray:
        return 2 * np.pi * np.cumsum(pitch * hertz + 0 * t) / rate

    def hiss(low: float, high: float, count: int = len(t)) -> np.ndarray:
        band = signal.butter(2, [low * pitch, high * pitch], "bandpass", fs=rate, output="sos")
        return signal.sosfilt(band, rng.normal(size=count))

    sound = [
        lambda: np.tanh(2 * np.sin(phase(900 + 300 * np.sin(9 * pace * t)))),
        lambda: np.sin(phase(2000 + 1500 * (6 * pace * t % 1))) * (6 * pace * t % 1 < 0.5),
        lambda: sum(np.sin(phase(500 * k)) * np.exp(-k * pace * t) for k in (1, 2.8, 5.4)),
        lambda: signal.sawtooth(phase(60)) + 3 * hiss(80, 900),
        lambda: hiss(1000, 4000) * (1 + 9 * (rng.random(len(t)) < 0.01)),
        lambda: hiss(200, 1200) * (1.3 + np.sin(4 * pace * t)),
        lambda: hiss(150, 1500) * np.exp(-15 * (4 * pace * t % 1)),
        lambda: np.tanh(2 * np.sin(phase(1400))) * (4 * pace * t % 1 < 0.5),
    ][kind]()
    scene = hiss(rng.uniform(30, 300), rng.uniform(500, 4000), len(t) + rate)
    scene *= sound.std() / scene.std() * 10 ** -rng.uniform(0, 1.5)
    scene[(start := rng.integers(rate)) : start + len(t)] += sound
    soundfile.write(buffer := io.BytesIO(), scene / abs(scene).max() / 2, rate, format="FLAC")
    return buffer.getvalue()


def held_out() -> None:
    """Sounds other than speech, which played no part in choosing the features."""
    rng, gold = np.random.default_rng(0), np.arange(800) % 8
    clips = [made_up_sound(kind, rng) for kind in gold]
    report("made up, gold", clips, gold, gold)
    for name, rate, shift in [("symmetric", 0.1, rng.integers(1, 8, 800)), ("pairs", 0.3, 1)]:
        y = np.where(rng.random(len(gold)) < rate, (gold + shift) % 8, gold)
        report(f"made up, {name}", clips, y, gold)
        peer(f"made up, {name}", clips, y, gold)


def timing() -> None:
    """The reference pads every clip to 30 seconds, so a few clips tell its time for all."""
    frame = read()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["LABELSIEVE_CACHE"] = cache
        start = time.perf_counter(), time.process_time()
        labelsieve.audit(frame[["audio"]], frame["label"])
        ours = np.subtract((time.perf_counter(), time.process_time()), start)

    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    encoder = WhisperModel.from_pretrained(REFERENCE, dtype=torch.float32).encoder
    sounds = Sounds(frame["audio"])
    samples = [sounds.open(i).samples for i in range(TIMED_CLIPS)]
    mels = WhisperFeatureExtractor()(samples, sampling_rate=RATE, return_tensors="pt")
    start = time.perf_counter(), time.process_time()
    with torch.inference_mode():
        for batch in mels.input_features.split(4):
            encoder(batch)
    theirs = np.subtract((time.perf_counter(), time.process_time()), start)
    theirs *= len(frame) / TIMED_CLIPS
    for clock, own, other in zip(("wall", "CPU"), ours, theirs, strict=True):
        show(f"{clock} seconds", {"audit": own, "reference": other, "ratio": own / other})


if __name__ == "__main__":
    PARTS = {"real": real, "held-out": held_out, "time": timing}
    for part in sys.argv[1:] or ["real", "held-out"]:
        PARTS[part]()
