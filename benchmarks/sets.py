"""The data sets: inputs, noisy labels, and true labels that are for scoring only.

`python -m benchmarks.sets cifar10n --out DIR` unpacks a CIFAR set into folders of images.

credits.csv says where each set is from. The folder of data has a subfolder for each, with:

- train.parquet: the inputs, the noisy `label` and the true `gold`. Where there is a
  `label_single`, one annotator's vote, that is the label scored.
- test.parquet, if any: the inputs and `gold`.
- annotations.parquet, if any: a line for each vote, with `row`, `annotator` and `label`.
- For CIFAR, train-0.jpg and so on: sheets of 100 × 100 images, row by row.
- For cifar10n, dinov2-features.npz: int8 arrays `train` and `test`, to be multiplied by `scale`.
  The labels are the columns `aggregate`, `random1` and `worst`.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve.io.storage import atomic_file

CHECKOUT = Path(__file__).resolve().parents[1]
DATA = CHECKOUT.parent / "shared" / "data"
RESULTS = CHECKOUT / "benchmarks" / "results"

SUITE = (
    "noisyag_med",
    "sentiment_polarity",
    "hausa",
    "trec_weak",
    "agnews_weak",
    "yelp_weak",
    "sms_weak",
    "medical_cause_distant",
    "labelme_images",
    "music_genre",
    "income94_crowd",
)
NOISY = (
    *SUITE,
    *("finance_llm", "fomc_llm", "banking_llm", "bangla_llm", "turkish_llm"),
    *("senators_crowd", "chinese_nli_crowd", "triage_nurses", "mushroom_rule"),
)
_CLEAN = (
    "adult calcifications cars clinc credit emotion five_levels glass japanese_nli letter "
    "norwegian omniglot penguins russian_topics stars steel vowels wine"
)
CLEAN = tuple(f"clean_{name}" for name in _CLEAN.split())
CIFAR10N = ("cifar10n_aggregate", "cifar10n_random1", "cifar10n_worst")
ALL = NOISY + CLEAN + CIFAR10N

_TILE = 32  # pixels along one image of a sheet


@dataclass(frozen=True, eq=False)
class LabelledSet:
    name: str
    X: pd.DataFrame | np.ndarray
    y: np.ndarray
    gold: np.ndarray
    X_test: pd.DataFrame | np.ndarray | None = None
    gold_test: np.ndarray | None = None
    annotations: pd.DataFrame | None = None  # a line per vote: row, annotator, label

    @property
    def wrong(self) -> np.ndarray:
        return self.y != self.gold


def load(name: str, data: Path = DATA) -> LabelledSet:
    if name not in ALL:
        raise InputError(f"There is no set {name!r}. Choose from: {', '.join(ALL)}.")
    if name in CIFAR10N:
        return _cifar10n_features(name, find_folder("cifar10n", data))
    folder = find_folder(name, data)
    train = pd.read_parquet(folder / "train.parquet")
    test, annotations = (
        pd.read_parquet(file) if file.exists() else None
        for file in (folder / "test.parquet", folder / "annotations.parquet")
    )
    inputs = [c for c in train.columns if c != "gold" and not c.startswith("label")]
    return LabelledSet(
        name,
        train[inputs],
        _labels(train, "label_single" if "label_single" in train else "label"),
        _labels(train, "gold"),
        None if test is None else test[inputs],
        None if test is None else _labels(test, "gold"),
        annotations,
    )


def cifar_images(name: str, split: str, data: Path = DATA) -> np.ndarray:
    """n × 32 × 32 × 3 bytes, in the order of the split's table, from its JPEG sheets."""
    from PIL import Image

    tiles = []
    for file in sorted(find_folder(name, data).glob(f"{split}-*.jpg")):
        with Image.open(file) as image:
            sheet = np.asarray(image.convert("RGB"))
        grid = sheet.reshape(len(sheet) // _TILE, _TILE, -1, _TILE, 3)
        tiles.append(grid.swapaxes(1, 2).reshape(-1, _TILE, _TILE, 3))
    return np.concatenate(tiles)


def write_image_folder(images: np.ndarray, labels: np.ndarray, out: Path) -> None:
    """One subfolder per class, with each PNG named by its row."""
    from PIL import Image

    with atomic_file(out) as draft:
        for row, (pixels, label) in enumerate(zip(images, labels, strict=True)):
            (draft / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(draft / str(label) / f"{row:05d}.png")


def add_data_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, default=DATA, help="the folder that holds the sets")


def _cifar10n_features(name: str, folder: Path) -> LabelledSet:
    train, test = (pd.read_parquet(folder / f"{split}.parquet") for split in ("train", "test"))
    with np.load(folder / "dinov2-features.npz") as stored:
        X, X_test = (stored[split] * stored["scale"] for split in ("train", "test"))
    y = _labels(train, name.removeprefix("cifar10n_"))
    return LabelledSet(name, X, y, _labels(train, "gold"), X_test, _labels(test, "gold"))


def find_folder(name: str, data: Path) -> Path:
    folder = Path(data, name)
    if not (folder / "train.parquet").is_file():
        raise InputError(f"{folder} has no train.parquet. Name the sets' folder with --data.")
    return folder


def _labels(table: pd.DataFrame, column: str) -> np.ndarray:
    if column not in table:
        raise InputError(f"There are no labels {column!r}. Choose from: {', '.join(table)}.")
    return table[column].to_numpy(dtype=object)


def main() -> None:
    parser = argparse.ArgumentParser(description="Unpack CIFAR sheets into folders of images.")
    parser.add_argument("name", choices=("cifar10n", "cifar100"))
    parser.add_argument("--split", choices=("train", "test"), default="train")
    parser.add_argument("--labels", default="gold", help="the column that names the subfolders")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    add_data_option(parser)
    options = parser.parse_args()
    if options.out.exists():
        parser.error(f"{options.out} exists. Name a new folder.")
    try:
        table = pd.read_parquet(
            find_folder(options.name, options.data) / f"{options.split}.parquet"
        )
        labels = _labels(table, options.labels)
        images = cifar_images(options.name, options.split, options.data)
        write_image_folder(images, labels, options.out)
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
