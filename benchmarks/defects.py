"""Rows listed as defective in the real sets, and the share of planted defects that are found."""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageFilter

from benchmarks.sets import add_data_option, cifar_images
from labelsieve.data import Column, Inputs, Kind
from labelsieve.features.defects import find_defects
from labelsieve.io.images import Images

MOST_IMAGES, PLANTED = 2000, 40


def blurred(image: Image.Image) -> Image.Image:
    """By 3 pixels, at the size of up to 128 at which blur is measured."""
    return image.filter(ImageFilter.GaussianBlur(3 * max(1, max(image.size) / 128)))


PLANTS: dict[Kind, dict[str, Callable[[Any], Any]]] = {
    Kind.IMAGE: {"blurred_images": blurred, "tiny_images": lambda image: image.resize((16, 16))},
    Kind.TEXT: {"garbled_texts": lambda text: text.encode().decode("cp1252", "replace")},
}


def columns(data: Path) -> Iterator[tuple[str, Kind, list[Any]]]:
    for file in sorted(data.glob("*/train.parquet")):
        name, frame = file.parent.name, pd.read_parquet(file)
        if "text" in frame:
            yield name, Kind.TEXT, frame["text"].tolist()
        elif "image" in frame or name.startswith("cifar"):
            images = Images(
                frame["image"] if "image" in frame else cifar_images(name, "test", data)
            )
            yield name, Kind.IMAGE, [images.open(i) for i in range(min(len(images), MOST_IMAGES))]


def defects_of(kind: Kind, items: list[Any]) -> dict[str, tuple[int, ...]]:
    values = Images(items) if kind is Kind.IMAGE else np.array(items, object)
    rows = pd.RangeIndex(len(items))
    return find_defects(Inputs((Column("", kind, values),), rows, rows.values, rows.values < 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    found: dict[str, list[bool]] = defaultdict(list)
    for name, kind, items in columns(parser.parse_args().data):
        started = time.process_time()
        listed = {defect: len(rows) for defect, rows in defects_of(kind, items).items()}
        cost = 1000 * (time.process_time() - started) / len(items)
        print(f"{name}: {len(items)} {kind}s, {cost:.3f} ms each, {listed}")
        for defect, plant in PLANTS[kind].items():
            changed = [new for item in items[:PLANTED] if (new := plant(item)) != item]
            rows = defects_of(kind, changed + items[PLANTED : 6 * PLANTED]).get(defect, ())
            found[defect] += [row in rows for row in range(len(changed))]
    for defect, hits in found.items():
        print(f"{defect}: {sum(hits)} of {len(hits)} planted are found")


if __name__ == "__main__":
    main()
