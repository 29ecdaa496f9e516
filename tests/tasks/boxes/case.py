import io

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage

from labelsieve.tasks.boxes.geometry import Votes
from tests.tasks.cases import NAMES, Case, wrong_rows

ROWS, WIDTH, HEIGHT = 120, 96, 64
CLASSES = sorted(NAMES)  # red, green and blue


def scene(rng):
    """A PNG with an object in three of its six squares, and their boxes."""
    pixels, boxes = rng.integers(0, 60, (HEIGHT, WIDTH, 3), np.uint8), []
    for square in rng.permutation(6)[:3].tolist():
        w, h, code = *rng.integers(14, 24, 2).tolist(), rng.integers(3)
        x, y = (32 * np.array([square % 3, square // 3]) + rng.integers(1, 8, 2)).tolist()
        pixels[y : y + h, x : x + w, code] = 230
        boxes.append({"class": CLASSES[code], "x": x, "y": y, "w": w, "h": h})
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file.getvalue(), boxes


def slipped(boxes, fault):
    first, *rest = boxes
    other = CLASSES[CLASSES.index(first["class"]) - 1]
    free = min(set(range(6)) - {box["x"] // 32 + 3 * (box["y"] // 32) for box in boxes})
    return [
        rest,
        [first | {"class": other}, *rest],
        [first | {"x": first["x"] + 6, "y": first["y"] + 6}, *rest],
        [*boxes, first | {"x": 32 * (free % 3) + 4, "y": 32 * (free // 3) + 4}],
    ][fault]


def by_colour(patches, *_):
    """Stands in for the trained heads."""
    for row in np.flatnonzero(patches.readable).tolist():
        bright = np.asarray(patches.images.open(row)) > 128
        found = ndimage.find_objects(ndimage.label(bright.any(2))[0])
        corners = np.reshape([[x.start, y.start, x.stop, y.stop] for y, x in found], (-1, 4))
        classes = np.reshape([bright[at].mean((0, 1)) for at in found], (-1, 3))
        scores = np.full(len(found), 0.9)
        yield row, Votes(corners * 1.0, scores, classes, scores, scores / 10)


_RNG = np.random.default_rng(0)
IMAGES, TRUTH = map(list, zip(*(scene(_RNG) for _ in range(ROWS)), strict=True))
CASE = Case(
    X=pd.DataFrame({"image": IMAGES}),
    truth=TRUTH,
    given=[
        slipped(boxes, row // 10 % 4) if wrong else boxes
        for row, (boxes, wrong) in enumerate(zip(TRUTH, wrong_rows(ROWS), strict=True))
    ],
    predictions=[[box | {"score": _RNG.uniform(0.7, 1)} for box in boxes] for boxes in TRUTH],
    unfit=[TRUTH[0][0] | {"class": "dog"}],
    settings={"image_encoder": "pixels"},
    suffixes=("parquet",),
    trains=False,
    any_columns=False,
    blind=_RNG.integers(0, 60, (ROWS, HEIGHT, WIDTH, 3), np.uint8),
    stand_ins={"labelsieve.tasks.boxes.detecting.out_of_sample": by_colour},
)
