"""Files of any number of rows, for each task and kind of input.

Classes come from test splits first, which tuned no audit, and get 20% noise. Other sets keep their
labels, and grow by copies that differ enough to miss the cache.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile
from PIL import Image

from benchmarks import sets
from benchmarks.scale import noisy_labels

BATCH = 1000  # rows for `check`
_SIDE = 256  # images are enlarged to cost what photos do


@dataclass(frozen=True)
class Input:
    rows: int  # of the small size
    make: Callable[[int, Path, Path], pd.DataFrame]  # from rows, the sets' folder and its own
    file: str = "data.csv"
    task: str = "classification"

    def write(self, rows: int, data: Path, folder: Path) -> None:
        frame = self.make(rows, data, folder)
        if "gold" in frame:
            gold = frame.pop("gold")
            np.save(folder / "wrong.npy", frame["label"] != gold)
            gold.rename("predicted").to_csv(folder / "gold.csv", index=False)
        if self.file.endswith(".parquet"):
            frame.to_parquet(folder / self.file, index=False)
            return
        frame.to_csv(folder / self.file, index=False)
        if self.task == "classification":
            frame.tail(BATCH).to_csv(folder / "batch.csv", index=False)
            frame.loc[::100, "label"] = np.roll(frame["label"][::100], 1)
            frame.to_csv(folder / "changed.csv", index=False)


def _read(name: str, split: str, data: Path) -> pd.DataFrame:
    return pd.read_parquet(sets.find_folder(name, data) / f"{split}.parquet")


def _spoiled(names: tuple[str, ...], rows: int, data: Path, folder: Path) -> pd.DataFrame:
    parts = [_read(name, split, data) for split in ("test", "train") for name in names]
    frame = grown(pd.concat([part.sample(frac=1, random_state=0) for part in parts]), rows)
    return _with_noise(frame)


def _with_noise(frame: pd.DataFrame) -> pd.DataFrame:
    truth, classes = pd.factorize(frame["gold"])
    return frame.assign(label=classes[noisy_labels(truth, len(classes), np.random.default_rng(0))])


def _images(rows: int, data: Path, folder: Path) -> pd.DataFrame:
    splits = ("test", "train")
    gold = pd.concat([_read("cifar10n", split, data)["gold"] for split in splits]).to_numpy()[:rows]
    pixels = np.concatenate([sets.cifar_images("cifar10n", split, data) for split in splits])
    (folder / "images").mkdir()
    paths = [f"images/{row}.jpg" for row in range(rows)]
    for path, image in zip(paths, pixels, strict=False):
        Image.fromarray(image).resize((_SIDE, _SIDE)).save(folder / path, quality=90)
    return _with_noise(pd.DataFrame({"image": paths, "gold": gold}))


def _features(rows: int, data: Path, folder: Path) -> pd.DataFrame:
    cifar = sets.load("cifar10n_random1", data)
    np.save(folder / "X.npy", cifar.X[:rows])
    return pd.DataFrame({"label": cifar.y[:rows], "gold": cifar.gold[:rows]})


def _own_labels(name: str, rows: int, data: Path, folder: Path) -> pd.DataFrame:
    frame = _read(name, "train", data)
    return grown(frame.drop(columns=["gold", "gold_wrong", "annotator"], errors="ignore"), rows)


def grown(frame: pd.DataFrame, rows: int) -> pd.DataFrame:
    """The first rows, or else all and then altered copies with the same labels."""
    copies = [frame.head(rows)]
    inputs = [name for name in frame if name not in ("label", "gold")]
    for number, start in enumerate(range(len(frame), rows, len(frame)), 1):
        copy = frame.head(rows - start)
        alter = partial(_altered, number, np.random.default_rng(number))
        copies.append(copy.assign(**{name: copy[name].map(alter) for name in inputs}))
    return pd.concat(copies, ignore_index=True)


def _altered(number: int, rng: np.random.Generator, cell: Any) -> Any:
    if isinstance(cell, str):
        return f"{cell} ({number})"
    if isinstance(cell, np.ndarray):  # words, which must stay as many as their tags
        return np.array([*cell[:-1], f"{cell[-1]}{number}"], object)
    if not isinstance(cell, bytes):
        return round(cell * rng.normal(1, 0.02), 3) if isinstance(cell, float) else cell
    file = io.BytesIO()
    if cell.startswith(b"OggS"):
        samples, rate = soundfile.read(io.BytesIO(cell))
        soundfile.write(file, samples + rng.normal(0, 1e-3, samples.shape), rate, format="FLAC")
    else:
        Image.open(io.BytesIO(cell)).point(lambda value: value + number).save(file, "JPEG")
    return file.getvalue()


def _task(task: str, name: str, rows: int) -> Input:
    return Input(rows, partial(_own_labels, name), "data.parquet", task)


INPUTS = {
    "table": Input(2000, partial(_spoiled, ("clean_adult",))),
    "letters": Input(2000, partial(_spoiled, ("clean_letter",))),
    "texts": Input(2000, partial(_spoiled, ("noisyag_med", "agnews_weak"))),
    "images": Input(2000, _images),
    "features": Input(5000, _features),
    "sounds": _task("classification", "audio_digits", 2419),
    "regression": _task("regression", "regression_air", 5541),
    "multilabel": _task("multilabel", "multilabel_intents", 2441),
    "tokens": _task("tokens", "tokens_tweets", 2392),
    "preference": _task("preference", "preference_arguments", 5071),
    "boxes": _task("boxes", "boxes_cells", 400),
    "masks": _task("masks", "masks_streets", 300),
}
