"""Each part of a graph against the code that `predict` runs."""

import datetime as dt
from types import SimpleNamespace

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from labelsieve.data import make_inputs
from labelsieve.data.dataset import Kind, Reading, Schema
from labelsieve.exporting.encoders import resized
from labelsieve.exporting.features import features_of
from labelsieve.exporting.graph import Graph
from labelsieve.exporting.terms import logits_of
from labelsieve.exporting.trees import boosted_scores
from labelsieve.features import Featurizer
from labelsieve.learners.terms import Basis, DenseTerm, Hashed, Predictor, SparseTerm, TreeTerm

PHRASES = [
    *("The cat's  hat, a cat!", "ΟΔΟΣ Σ οδοσ", "İstanbul Straße", "Vie\u0323\u0302t e\u0301 Việt"),
    *("猫が好き cat猫", "snake_case ½ ٣ 3.5", "ভাল\u09df\u09c7\u09be", "\u1112\u1161\u11ab 한"),
    *("🙂 a\tb\nc\xa0d\u3000", "", " ", "a"),
]
texts = st.lists(st.sampled_from(PHRASES) | st.text("aA c.é猫\n"), max_size=4).map("".join)


def both(started, frame, *readings, predictor=None):
    """Makes a function that gives the graph's blocks or logits for new rows, and the true ones."""
    schema, featurizer = Schema(readings, tuple(frame)), Featurizer("none")
    features = featurizer.fit_transform(make_inputs(frame, schema))
    blocks = features_of(schema, featurizer)
    model = predictor and predictor(features)
    values = [logits_of(blocks, model)] if model else [blocks.dense["table"], blocks.table]
    run = started(blocks.graph, *values)

    def compare(**columns):
        new = featurizer.transform(make_inputs(pd.DataFrame(columns), schema))
        wanted = [model.logits(new)] if model else [new.dense["table"], new.table]
        for found, expected in zip(run(**columns), wanted, strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)

    return compare


def every_term(features):
    rng, keys = np.random.default_rng(0), list(features.sparse)
    width = sum(block.shape[1] for block in features.sparse.values())
    kernel = Basis({"pair:overlap": 0.3}, rng.normal(0, 0.3, (5, 6)).astype("f4"), 0.7)
    terms = {
        "words": SparseTerm(keys, rng.normal(size=(width, 3))),
        "hashed": DenseTerm(Hashed(keys), rng.normal(size=(1024, 3)), np.ones(3)),
        "kernel": DenseTerm(kernel, rng.normal(size=(5, 3)), np.zeros(3)),
    }
    return Predictor(terms, np.arange(3.0))


@pytest.fixture(scope="module")
def pairs(started):
    frame = pd.DataFrame({"a": PHRASES, "b": np.roll(PHRASES, 1)})
    return both(started, frame, *(Reading(n, Kind.TEXT) for n in "ab"), predictor=every_term)


@given(texts, texts)
@example("", "")
@example(" " * 50 + "a cat " * 200 + "hat " * 5000 + "Straße", "The cat's hat")
def test_words_characters_and_pairs(pairs, a, b):
    pairs(a=[a, *PHRASES], b=[b, *PHRASES[::-1]])


@pytest.fixture(scope="module", params=[False, True, None])
def dates(started, request):
    seen = ["2020-01-31 04:00", "2021-07-02 17:30", None]
    return both(
        started, pd.DataFrame({"at": seen}), Reading("at", Kind.DATE, day_first=request.param)
    )


@settings(max_examples=8)
@given(st.datetimes(dt.datetime(1700, 1, 1), dt.datetime(2250, 1, 1)))
def test_dates(dates, moment):
    days = "%Y-%m-%d", "%Y/%m/%d", "%Y-%m", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.%fZ"
    forms = [*days[: 3 if 1900 <= moment.year < 2100 else 2], *days[3:]]
    forms += ["%Y-%m-%d %H:%M:%S+05:30", "%Y-%m-%dT%H:%M:%S-0800"]
    dates(at=[*map(moment.strftime, forms), "", "NaT", "unknown", "2023-02-29", "0000-00-00"])


@pytest.mark.filterwarnings("ignore:In column 'at'")
def test_dates_with_the_year_last(dates):
    for date in ("03/04/2021", "03.04.2021", "25/04/2021 7:05", "4-25-2021"):
        dates(at=[date])


def test_a_date_in_another_form_stops_the_run(dates):
    with pytest.raises(Exception, match="Give the dates in 'at' as YYYY-MM-DD"):
        dates(at=["2021-03-04", "4 March 2021"])


@pytest.mark.parametrize("spellings", [(), ("007", "1", "New York", "Straße", "rare", "true", "é")])
def test_numbers_and_categories(started, spellings):
    names = ["New York", "Straße", "1", "true", "é"] * 3 + ["rare", None]
    names[0] = names[5] = "007"
    numbers = np.r_[np.arange(16.0), np.nan]
    frame = pd.DataFrame({"a": numbers, "b": names, "c": np.arange(17.0), "d": "x"})
    kinds = Kind.NUMBER, Kind.CATEGORY, Kind.NUMBER, Kind.CATEGORY
    readings = [
        Reading(name, kind, spellings=spellings * (name == "b"))
        for name, kind in zip(frame, kinds, strict=True)
    ]
    b = ["New York", " New York ", "NEW york", "STRASSE", "1.0", "True", "e\u0301", "rare", "new"]
    b += ["", " ", "x" * 999, "007", "7", "7.0"]
    a = [np.nan, np.inf, -1e300, 1e30, *range(11)]
    both(started, frame, *readings)(a=a, b=b, c=a[::-1], d=["x", "", "y"] * 5)


@pytest.mark.parametrize(("classes", "least_in_leaf"), [(2, 5), (4, 5), (2, 999)])
def test_trees(started, classes, least_in_leaf):
    rng = np.random.default_rng(0)
    table = np.c_[rng.normal(size=(900, 2)), rng.integers(60, size=900), rng.integers(9, size=900)]
    labels = ((table[:, :2] > 0.2).sum(axis=1) + table[:, 2] % 3 + table[:, 3] % 2) % classes
    table = table.astype("f4")
    table[::7, 0] = table[::11, 2] = np.nan
    settings = {"min_data_in_leaf": least_in_leaf, "min_data_per_group": 5, "verbosity": -1}
    settings |= {"objective": "multiclass", "num_class": classes} if classes > 2 else {}
    booster = lightgbm.train(
        settings, lightgbm.Dataset(table, labels, categorical_feature=[2, 3]), 8
    )
    term = TreeTerm(booster.model_to_string(), rng.random(classes))
    table[::5, 1] = table[::13, 3] = np.nan
    graph = Graph([], by_row=False)
    run = started(graph, boosted_scores(graph, graph.input("x", "float32", 4), term))
    np.testing.assert_allclose(
        run(x=table)[0], term.scores(SimpleNamespace(table=table)), atol=1e-5
    )


@pytest.fixture(scope="module")
def resize(started):
    graph = Graph([], by_row=False)
    pixels = resized(graph, graph.input("x", "uint8", "height", "width", 3), 14)
    return started(graph, graph.op("Flatten", pixels))


@given(st.integers(1, 90), st.integers(1, 90))
@example(14, 28)
def test_an_image_is_resized_as_by_pillow(resize, height, width):
    pixels = np.random.default_rng(height).choice([0, 90, 255], (height, width, 3)).astype("u1")
    expected = Image.fromarray(pixels).resize((14, 14), Image.Resampling.BICUBIC)
    np.testing.assert_array_equal(resize(x=pixels[None])[0].ravel(), np.ravel(expected))
