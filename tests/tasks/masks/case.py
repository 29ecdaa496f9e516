import io

import numpy as np
import pandas as pd
from PIL import Image

from labelsieve.io.masks import packed
from tests.tasks.cases import Case, wrong_rows

COUNT, HEIGHT, WIDTH = 70, 32, 40
COLOURS = np.array([[30, 30, 30], [220, 60, 40], [60, 200, 80], [70, 90, 240]], np.uint8)


def encoded(pixels, form="PNG"):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(buffer := io.BytesIO(), form)
    return buffer.getvalue()


def decoded(content):
    return np.array(Image.open(io.BytesIO(content)))


def scenes(rng):
    """Two rectangles apart. In a wrong mask the left one is missed, or of another class."""
    truths = np.zeros((COUNT, HEIGHT, WIDTH), np.uint8)
    for truth in truths:
        for start in (1, 21):
            top, left = rng.integers(1, 18), start + rng.integers(7)
            truth[top : top + 13, left : left + 11] = rng.integers(1, 4)
    given = truths.copy()
    for row in np.flatnonzero(wrong_rows(COUNT)):
        half = given[row, :, :20]
        half[half > 0] = (half.max() + 1 + row % 3) % 4
    return (
        COLOURS[truths] + rng.integers(12, size=(*truths.shape, 3), dtype=np.uint8),
        truths,
        given,
    )


IMAGES, TRUTHS, GIVEN = scenes(np.random.default_rng(0))
CASE = Case(
    X=pd.DataFrame({"image": map(encoded, IMAGES)}),
    truth=list(map(packed, TRUTHS)),
    given=list(map(packed, GIVEN)),
    predictions=0.01 + 0.96 * (TRUTHS[:, None] == np.arange(4)[:, None, None]),
    unfit=np.full((HEIGHT, WIDTH), 9),
    settings={"image_encoder": "pixels"},
    suffixes=("parquet",),
    trains=False,
    any_columns=False,
)
