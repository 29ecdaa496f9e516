import base64
import io

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse

from labelsieve.data.dataset import Column, Inputs, Kind
from labelsieve.io.images import Images
from labelsieve.results.previews import THUMBNAIL_SIDE, make_previews


def previews_of(n, *columns, **more):
    inputs = Inputs(columns, pd.RangeIndex(n), np.arange(n).astype(object), np.zeros(n, bool))
    rows = pd.DataFrame({"given": "a", "error_probability": np.arange(n) / n, "flagged": False})
    return make_previews(inputs, rows, **more)


def test_cells_read_as_they_were_written():
    previews = previews_of(
        2,
        Column("n", Kind.NUMBER, np.array([1234567.0, np.nan])),
        Column("d", Kind.DATE, np.array([86400.0, 90000.0])),
        Column("c", Kind.CATEGORY, np.array(["red", None], dtype=object)),
        Column("v", Kind.VECTOR, sparse.csr_matrix(np.eye(2, 9))),
    )
    assert [[text for _, text in previews[i]["cells"]] for i in (0, 1)] == [
        ["1234567", "1970-01-02", "red", "1, 0, 0, 0, … (9 values)"],
        ["(empty)", "1970-01-02 01:00:00", "(empty)", "0, 1, 0, 0, … (9 values)"],
    ]


def test_only_rows_on_the_page_are_kept_and_each_is_small():
    text = Column("t", Kind.TEXT, np.full(1000, "word " * 10_000, dtype=object))
    numbers = [Column(f"n{i}", Kind.NUMBER, np.zeros(1000)) for i in range(50)]
    previews = previews_of(1000, text, *numbers, conflicting_duplicates=[(3, 4)], outliers=[9])
    assert sorted(previews) == [3, 9, *range(800, 1000)]
    assert len(str(previews[999])) < 1200
    assert previews[999]["omitted"] == 38


def test_thumbnails_are_small_and_an_unreadable_image_has_none():
    photo = Image.new("RGB", (800, 400), "red")
    previews = previews_of(2, Column("image", Kind.IMAGE, Images([photo, b"damaged"])))
    encoded = previews[0]["images"][0]["uri"].partition(",")[2]
    assert Image.open(io.BytesIO(base64.b64decode(encoded))).width == THUMBNAIL_SIDE
    assert previews[1]["images"] == []
    assert photo.size == (800, 400)
