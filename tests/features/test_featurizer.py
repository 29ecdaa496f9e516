import copy
import json
import shutil
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load, load_file, save, save_file
from scipy.sparse import csr_matrix, issparse
from sklearn.feature_extraction.text import TfidfVectorizer

from labelsieve._utils.effort import EFFORTS
from labelsieve._utils.errors import InputError
from labelsieve.data.dataset import Column, Inputs, Kind
from labelsieve.features import Featurizer
from labelsieve.io.images import Images


def inputs(**columns):
    """Each column's kind is its name up to the first underscore."""
    made = []
    for name, values in columns.items():
        kind = Kind(name.split("_")[0])
        if isinstance(values, list):
            values = np.array(values, float if kind in (Kind.NUMBER, Kind.DATE) else object)
        made.append(Column(name, kind, values))
    rows = values.shape[0] if issparse(values) else len(values)
    return Inputs(tuple(made), pd.RangeIndex(rows), np.arange(rows), np.zeros(rows, bool))


def fitted(**columns):
    featurizer = Featurizer("none", "pixels")
    return featurizer, featurizer.fit_transform(inputs(**columns))


def contents(features):
    blocks = {**features.dense, **{k: v.toarray() for k, v in features.sparse.items()}}
    blocks["trees"] = features.table
    return [(key, block.shape, block.dtype, block.tobytes()) for key, block in blocks.items()]


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    return inputs(
        number=[np.nan, *rng.normal(size=11)],
        date=[*rng.uniform(1e9, 2e9, 11), np.nan],
        category=["b", "a", None, "b"] * 3,
        text=["a red fox", "", "the red hen!", "猫が好き"] * 3,
        image=Images([b"rubbish", *rng.integers(256, size=(11, 8, 8, 3), dtype="u1")]),
        vector=rng.normal(size=(12, 4)).astype("f4"),
        vector_sparse=csr_matrix(np.eye(12, 5) * 3),
    )


@pytest.fixture(scope="module")
def trained(mixed, tiny_text_encoder, tiny_image_encoder):
    featurizer = Featurizer([tiny_text_encoder], tiny_image_encoder)
    return featurizer, featurizer.fit_transform(mixed)


def test_every_kind_gets_its_blocks(trained):
    _, features = trained
    assert list(features.dense) == ["table", "image:image", "text:text:0", "vector:vector"]
    assert list(features.sparse) == ["words:text", "chars:text", "vector:vector_sparse"]
    assert {dtype.name for _, _, dtype, _ in contents(features)} == {"float32"}
    assert np.isfinite(features.matrix()).all()
    assert (features.table.shape, features.categorical) == ((12, 1 + 4 + 1 + 4), (0,))
    np.testing.assert_array_equal(features.sparse["vector:vector_sparse"].toarray(), np.eye(12, 5))


def test_embeddings_are_centred_and_scaled_without_damaged_images(trained):
    _, features = trained
    assert not features.dense["image:image"][0].any()
    for block in (features.dense["text:text:0"], features.dense["image:image"][1:]):
        np.testing.assert_allclose(block.mean(axis=0), 0, atol=1e-5)
        assert block.var(axis=0).mean() == pytest.approx(1, abs=1e-4)


@given(positions=st.lists(st.integers(0, 11), min_size=1, max_size=5))
def test_a_row_does_not_depend_on_the_others(trained, mixed, positions):
    featurizer, features = trained
    positions = np.array(positions)
    alone = featurizer.transform(mixed.take(positions))
    assert contents(alone) == contents(features.take(positions))


def test_stored_and_copied_featurizers_give_the_same(trained, mixed):
    featurizer, features = trained
    config, arrays = featurizer.state()
    config = json.loads(json.dumps(config, sort_keys=True, allow_nan=False))
    for other in (Featurizer.from_state(config, load(save(arrays))), copy.deepcopy(featurizer)):
        assert contents(other.transform(mixed)) == contents(features)
    with pytest.raises(InputError, match="damaged"):
        Featurizer.from_state(config, {})


def test_an_effort_may_have_several_image_encoders(trained, mixed, tiny_image_encoder):
    effort = replace(EFFORTS["thorough"], image_encoders=(tiny_image_encoder, "pixels"))
    featurizer = Featurizer("none", effort=effort)
    features = featurizer.fit_transform(mixed)
    assert featurizer.encoders == {"image:image": tiny_image_encoder, "image1:image": "pixels"}
    np.testing.assert_array_equal(features.dense["image:image"], trained[1].dense["image:image"])
    # A stored model reads its own encoders, whatever an effort has come to mean.
    stored = Featurizer.from_state(*featurizer.state())
    assert contents(stored.transform(mixed)) == contents(features)


def test_named_encoders_replace_all_of_an_efforts(trained, mixed):
    normal, features = trained
    thorough = Featurizer(normal.text_encoder, normal.image_encoder, EFFORTS["thorough"])
    assert contents(thorough.fit_transform(mixed)) == contents(features)


def test_an_encoder_whose_weights_changed_is_refused(tiny_text_encoder, tmp_path):
    folder = shutil.copytree(tiny_text_encoder, tmp_path / "encoder")
    featurizer = Featurizer(str(folder))
    featurizer.fit_transform(inputs(text=["a", "b"]))
    weights = folder / "model.safetensors"
    save_file({name: 2 * array for name, array in load_file(weights).items()}, weights)
    with pytest.raises(InputError, match="not those that this model was trained with"):
        featurizer.transform(inputs(text=["a"]))


def test_columns_are_matched_by_name():
    featurizer, features = fitted(number_a=[1, 2], number_b=[5, 3])
    moved = inputs(number_b=[5, 3], number_extra=[0, 1], number_a=[1, 2])
    assert contents(featurizer.transform(moved)) == contents(features)
    assert contents(fitted(number_b=[5, 3], number_a=[1, 2])[1]) == contents(features)
    with pytest.raises(InputError, match="number_b"):
        featurizer.transform(inputs(number_a=[1]))
    with pytest.raises(InputError, match="3 dimensions, but had 2"):
        fitted(vector=np.eye(2))[0].transform(inputs(vector=np.eye(3)))


@pytest.mark.filterwarnings("error")
@given(st.lists(st.floats(allow_infinity=False) | st.just(np.nan), min_size=1, max_size=30))
def test_any_numbers_come_out_bounded(values):
    assert np.abs(fitted(number=values)[1].matrix()).max() <= 5


def test_an_outlier_does_not_flatten_its_column():
    _, features = fitted(number=[*range(50), 1e12, np.nan])
    scaled, missing = features.dense["table"].T
    assert scaled[:50].std() == pytest.approx(1, abs=0.1)
    assert (scaled[-1], np.flatnonzero(missing).tolist()) == (0, [51])


def test_dates_get_the_parts_that_vary():
    days = pd.to_datetime(["2024-01-01", "2024-01-02", "2024-03-10"])
    _, features = fitted(date=[day.timestamp() for day in days])
    assert features.table.tolist() == [[-86400, 0, 0], [0, 1, 0], [68 * 86400, 6, 2]]


def test_rare_and_unseen_categories_are_pooled():
    featurizer, _ = fitted(category=[*"cccbbbzzzzq", None])
    features = featurizer.transform(inputs(category=["z", "b", "c", "q", "new", None]))
    assert features.matrix().argmax(axis=1).tolist() == [0, 1, 2, 3, 3, 4]
    np.testing.assert_array_equal(features.table[:, 0], [0, 1, 2, 3, np.nan, np.nan])
    assert fitted(category=[str(i) for i in range(500)] * 3)[1].matrix().shape[1] == 65


def test_tfidf_matches_scikit_learn():
    texts = ["I won! I won!", "a red fox", "", "the fox, a hen"]
    _, features = fitted(text=texts)
    settings = {
        "words:text": {"token_pattern": r"\w+|\S", "ngram_range": (1, 2)},
        "chars:text": {"analyzer": "char_wb", "ngram_range": (2, 5)},
    }
    for key, options in settings.items():
        expected = TfidfVectorizer(sublinear_tf=True, **options).fit_transform(texts)
        np.testing.assert_allclose(features.sparse[key].toarray(), expected.toarray(), atol=1e-6)


def test_texts_without_a_term_give_no_block():
    featurizer, features = fitted(text=["", " "])
    assert (features.sparse, features.matrix().shape) == ({}, (2, 0))
    assert len(featurizer.transform(inputs(text=["new words"]))) == 1


def test_pixels_need_no_encoder():
    images = Images([np.zeros((5, 9), "u1"), b"rubbish", np.full((30, 30), 255, "u1")])
    np.testing.assert_allclose(fitted(image=images)[1].matrix().mean(axis=1), [-1, 0, 1])


def test_vectors_are_standardised_in_one_copy_and_left_unchanged():
    vectors = np.random.default_rng(0).normal(3, 7, (50_000, 128)).astype("f4")
    vectors[0, 0], vectors[:, 1] = np.nan, 0.1
    vectors.flags.writeable = False
    tracemalloc.start()
    matrix = fitted(vector=vectors)[1].matrix()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.5 * vectors.nbytes
    assert matrix[0, 0] == 0
    np.testing.assert_allclose(matrix[:, :3].std(axis=0), [1, 0, 1], atol=1e-3)


def test_a_table_loads_no_deep_learning_library():
    script = """
import sys, numpy as np
from labelsieve.data.dataset import Column, Inputs, Kind
from labelsieve.features import Featurizer
x = np.arange(3.0)
Featurizer().fit_transform(Inputs((Column("x", Kind.NUMBER, x),), x, x, x < 0))
print(sorted({"torch", "transformers", "timm"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
