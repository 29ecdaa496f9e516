import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image

import labelsieve
from labelsieve.api.datasets import make_dataset
from labelsieve.data import Kind, probabilities_for

NAMES = ["world", "sport", "business"]  # not in alphabetical order


@pytest.fixture(scope="module")
def datasets():
    return pytest.importorskip("datasets")


@pytest.fixture(scope="module")
def pl():
    return pytest.importorskip("polars")


def test_a_dataset_gives_the_audit_of_its_arrays_with_names(datasets, blobs):
    X, y, truth = blobs(rows=90)
    chances = 0.05 + 0.85 * np.eye(3)[truth]
    data = datasets.Dataset.from_dict({"x": X, "label": y, "p": chances, "g": np.arange(90) // 2})
    data = data.cast_column("label", datasets.ClassLabel(names=NAMES))
    order = np.random.default_rng(0).permutation(90)
    data = data.select(order)
    for theirs, ours in ((None, None), (data["p"], chances[order]), (chances[order],) * 2):
        result = labelsieve.audit(data["x"], data["label"], data["g"], pred_probs=theirs)
        plain = labelsieve.audit(X[order], y[order], order // 2, pred_probs=ours)
        assert result.classes == tuple(NAMES) and result.rows["flagged"].any()
        assert result.rows["flagged"].tolist() == plain.rows["flagged"].tolist()
        assert result.rows["suggested"].tolist() == [NAMES[k] for k in plain.rows["suggested"]]
    inputs = data.select_columns(["x"])
    model = labelsieve.RobustClassifier("plain").fit(inputs, data["label"])
    assert model.score(inputs, data["label"]) > 0.7
    assert (model.predict_proba(inputs).argmax(axis=1) == truth[order]).mean() > 0.9


@pytest.mark.parametrize("form", [None, "numpy", "pandas"])
def test_images_and_class_labels_of_a_whole_dataset(datasets, form):
    images = [Image.new("RGB", (4, 4), (10 * i, 0, 0)) for i in range(24)]
    columns = {"image": images, "label": [0, 1, 2] * 7 + [0, 1, -1], "side": [0, 1] * 12}
    kinds = (
        datasets.Image(),
        datasets.ClassLabel(names=NAMES),
        datasets.ClassLabel(names=["l", "r"]),
    )
    features = datasets.Features(dict(zip(columns, kinds, strict=True)))
    data = datasets.Dataset.from_dict(columns, features)
    dataset = make_dataset(data.with_format(form), data["label"])
    assert dataset.inputs.schema == {"image": Kind.IMAGE, "side": Kind.CATEGORY}
    assert dataset.labels.codes.tolist() == columns["label"]
    alone = make_dataset(data["image"], data["label"]).inputs.columns[0]
    assert alone.values.open(5).getpixel((0, 0)) == (50, 0, 0)


def test_splits_and_streams_are_refused(datasets):
    data = datasets.Dataset.from_dict({"x": [1, 2]})
    with pytest.raises(labelsieve.InputError, match="'train', 'test'"):
        make_dataset(datasets.DatasetDict(train=data, test=data), [0, 1])
    with pytest.raises(labelsieve.InputError, match="streaming"):
        make_dataset(data.to_iterable_dataset(), [0, 1])


def test_polars_for_every_argument(pl, blobs):
    X, y, _ = blobs(rows=30)
    labels = [None, *(10 * y[1:]).tolist()]
    frame = pl.DataFrame({"x": X, "y": labels, "g": np.arange(30) // 2, "ok": y == 0})
    for inputs in (frame.select("x"), frame.lazy().select("x"), frame["x"], pl.Series(X)):
        dataset = make_dataset(inputs, frame["y"], groups=frame["g"], trusted=frame["ok"])
        np.testing.assert_allclose(dataset.inputs.columns[0].values, X, rtol=1e-6)
        assert list(map(repr, dataset.labels.given)) == list(map(repr, labels))
        assert dataset.groups.tolist() == frame["g"].to_list()
    chances = np.array([[0.25, 0.75], [0.5, 0.5]])
    named = pl.DataFrame({"b": chances[:, 1], "a": chances[:, 0]})
    for given in (named, pl.Series(chances), pl.DataFrame(chances)):
        np.testing.assert_allclose(
            probabilities_for(make_dataset(None, ["a", "b"]), given, []), chances
        )


@pytest.mark.parametrize("form", [pa.table, pa.record_batch])
def test_arrow_tables_and_their_columns(form):
    table = form({"size": [1.5, 2, 4, 3], "y": ["a", "b", "a", "b"]})
    dataset = make_dataset(table.select(["size"]), table["y"])
    assert dataset.inputs.schema == {"size": Kind.NUMBER}
    assert dataset.labels.given.tolist() == ["a", "b", "a", "b"]


def test_a_nameless_polars_series_is_a_list_of_texts(pl):
    dataset = make_dataset(pl.Series(["good", "bad", None, "fine"]), [0, 1, 0, 1])
    assert dataset.inputs.schema == {"text": Kind.TEXT}


@pytest.mark.parametrize(
    "cells",
    [
        pd.to_timedelta([90, 3600, 93600, None], "s"),
        ["00:01:30", "1:00", "26:00:00", ""],
        ["0 days 00:01:30", "0 days 01:00:00", "1 day, 2:00:00", "NaT"],
    ],
)
def test_durations_and_times_of_day_are_seconds(cells):
    (column,) = make_dataset(pd.DataFrame({"took": cells}), [0, 1, 0, 1]).inputs.columns
    np.testing.assert_array_equal(column.values, [90, 3600, 93600, np.nan])
