import io
import string

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse
from sklearn.datasets import load_digits, load_iris

import labelsieve
from labelsieve.api.datasets import make_dataset


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def found(X, y=None):
    count = X.shape[0] if hasattr(X, "shape") else len(X)
    y = np.random.default_rng(9).integers(3, size=count) if y is None else y
    dataset = make_dataset(X, y)
    assert all(len(set(dataset.groups[list(group)])) == 1 for group in dataset.near_duplicates)
    return set(dataset.near_duplicates)


def assert_finds(groups, expected, recall=0.95):
    expected = set(map(tuple, expected))
    assert all(any(set(group) <= set(whole) for whole in expected) for group in groups)
    assert len(groups & expected) >= recall * len(expected)


def twins(count, total):
    return [(i, total + i) for i in range(count)]


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("width", [4, 6, 150])
def test_jittered_rows(rng, form, width):
    X = np.repeat(rng.normal(size=(200, width)), 4, axis=0)
    X += rng.normal(scale=0.005, size=X.shape)
    assert_finds(found(form(X)), np.arange(800).reshape(-1, 4))


def test_rounded_rows_beside_categories_and_gaps(rng):
    X = pd.DataFrame(rng.normal(size=(500, 8)) * 4).assign(shade=rng.choice(["red", "blue"], 500))
    X.loc[::7, 0] = np.nan
    assert_finds(found(pd.concat([X, X[:40].round(1)])), twins(40, 500))


@pytest.mark.parametrize("items", ["measured", "wide", "coarse", "texts"])
def test_a_line_for_each_annotation(rng, items):
    X = {
        "measured": pd.DataFrame(rng.normal(size=(200, 6))),
        "wide": pd.DataFrame(rng.normal(size=(200, 110))),
        "coarse": pd.DataFrame(rng.integers(6, size=(200, 12))),
        "texts": pd.DataFrame({"text": sentences(rng, 200)}),
    }[items]
    X = X.loc[X.index.repeat(3)].assign(
        seconds=rng.gamma(3, 4, 600),
        annotator=np.tile(list("abc"), 200),
        saved=pd.to_datetime(rng.integers(10**9, 2 * 10**9, 600), unit="s"),
    )
    assert_finds(found(X), np.arange(600).reshape(-1, 3))


def test_dense_and_discrete_tables_have_none(rng):
    centres = rng.normal(size=(6, 10)) * 200
    for X in (
        *(rng.normal(size=(3000, width)) for width in (1, 2, 3)),
        rng.integers(4, size=(2000, 6)),
        np.column_stack([rng.integers(3, size=(2000, 5)), rng.normal(size=2000)]),
        centres[rng.integers(6, size=2000)] + rng.normal(size=(2000, 10)),
        np.cumsum(rng.normal(size=(2000, 5)), axis=0),
        load_iris().data,
        load_digits().data,
    ):
        assert not found(X)


def test_small_distinct_classes_are_not_copies(rng):
    y = np.repeat(np.arange(60), 6)
    assert not found(rng.normal(size=(60, 20))[y] + rng.normal(scale=0.02, size=(360, 20)), y)


def sentences(rng, count):
    words = ["".join(rng.choice(list(string.ascii_lowercase), 6)) for _ in range(2000)]
    return [" ".join(rng.choice(words, 18)) for _ in range(count)]


@pytest.mark.parametrize(
    "template", ["", "Please read this ticket and say which team gets it. " * 4]
)
@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace(" ", ", ") + "!",
        lambda text: text[:30] + "9" + text[31:],
        lambda text: "RT @someone: " + text,
        lambda text: text[7:] + " thanks",
    ],
)
def test_lightly_edited_texts(rng, edit, template):
    texts = sentences(rng, 300)
    texts += map(edit, texts[:40])
    assert_finds(found([template + text for text in texts]), twins(40, 300))


def test_pairs_of_texts_must_agree_in_both(rng):
    texts = sentences(rng, 150)
    assert not found(pd.DataFrame({"premise": texts[:50] * 2, "hypothesis": texts[50:]}))


def encoded(image, form, **options):
    image.save(buffer := io.BytesIO(), form, **options)
    return buffer.getvalue()


def test_resized_recompressed_and_mirrored_images(rng):
    blots = rng.integers(256, size=(100, 6, 6, 3), dtype=np.uint8)
    images = [Image.fromarray(blot).resize((96, 64), Image.Resampling.BICUBIC) for blot in blots]
    files = [encoded(image, "png") for image in images]
    files += [encoded(image.resize((60, 40)), "jpeg", quality=60) for image in images[:20]]
    blank = [encoded(Image.new("L", (9, 9), level), "png") for level in range(5)]
    assert_finds(found([*files, *blank, b"damaged", b"broken"]), [*twins(20, 100), range(120, 125)])
    pixels = np.stack(images)
    assert_finds(found(np.concatenate([pixels, pixels[:20, :, ::-1] // 8 * 8])), twins(20, 100))


@pytest.mark.parametrize("seed", range(20))
def test_different_items_stay_apart_whatever_the_columns(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([11, 81, 300]))
    items = rng.integers(count // rng.choice([1, 4]), size=count)
    words = np.array(
        ["", "!?", "cut inside an emoji \ud83d", "长" * 9000, *sentences(rng, count)], "O"
    )
    columns = {
        "size": rng.normal(size=count)[items] + rng.normal(scale=1e-4, size=count),
        "extreme": rng.choice([1e300, -1e300, np.inf, np.nan, 0], count)[items],
        "shade": rng.choice(["red", "blue", None], count),
        "text": pd.Series(words[items], dtype=object),
        "vector": list(rng.normal(size=(count, 5))[items]),
        "image": list(rng.integers(256, size=(count, 1, 5, 3), dtype=np.uint8)[items]),
    }
    groups = found(pd.DataFrame({name: columns[name] for name in rng.permutation([*columns])[:3]}))
    rows = [row for group in groups for row in group]
    assert len(rows) == len(set(rows))
    assert all(len(set(items[list(group)])) <= 2 for group in groups)  # "" and "!?" are alike


def test_they_do_not_vouch_for_each_other_and_are_stored(rng, tmp_path):
    truth = np.arange(120) % 3
    X = np.repeat(6 * np.eye(3, 6)[truth] + rng.normal(size=(120, 6)), 4, axis=0)
    y = np.repeat((truth + (np.arange(120) < 9)) % 3, 4)
    result = labelsieve.audit(X + rng.normal(scale=0.002, size=X.shape), y, effort="fast")
    assert (result.probabilities.argmax(axis=1) == np.repeat(truth, 4)).mean() > 0.98
    assert result.summary()["near_duplicates"][0] == [0, 1, 2, 3]
    result.save(tmp_path / "audit")
    assert labelsieve.load_audit(tmp_path / "audit").near_duplicates == result.near_duplicates


def leaks(X, count):
    """The rows from `count` on are the test split. Labels are at random, so copies disagree."""
    y, splits = np.random.default_rng(9).integers(3, size=len(X)), np.arange(len(X)) >= count
    found = make_dataset(X, y, splits=np.where(splits, "test", "train")).twins
    return {(found[row], row) for row in range(count, len(X)) if found[row] >= 0}


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize("rounding", ["{:.1f}", "{:.0f}", "{:.2g}"])
def test_coarse_roundings_across_splits(rng, form, rounding):
    X = (rng.normal(size=(700, 8)) * [0.01, 0.1, 3, 5, 10, 20, 30, 50] + 3).round(2)
    rounded = np.vectorize(lambda value: float(rounding.format(value)))
    whole = np.vstack([X[:600], rounded(X[:40]), rounded(X[600:])])
    assert_finds(leaks(form(whole), 600), twins(40, 600))


def test_a_rounded_split_of_few_columns_is_no_copy(rng):
    X = rng.normal(size=(2000, 2))
    assert not leaks(np.vstack([X[:1500], X[1500:].round(1)]), 1500)


def test_short_texts_one_word_apart_across_splits(rng):
    texts = [text.split()[:6] for text in sentences(rng, 300)]
    texts += [[*words[:2], "other", *words[3:]] for words in texts[:20]]
    texts += [words[::-1] for words in texts[20:40]]
    assert_finds(leaks([*map(" ".join, texts)], 300), twins(40, 300))


def test_one_shared_measurement_makes_no_copies(rng):
    X = rng.normal(size=(1000, 6))
    X[:300, 3:], X[:300, 2] = 0, rng.choice(X[:100, 2], 300)
    assert not found(pd.DataFrame(X))


def test_identical_rows_of_few_categories_leak_only_beyond_chance(rng):
    grid = rng.permutation(np.indices([4] * 5).reshape(5, -1).T)
    assert leaks(np.vstack([grid, grid[:40]]), 800) == set(twins(40, 1024))
    assert not leaks(grid[rng.integers(1024, size=1000)], 800)
