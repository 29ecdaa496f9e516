import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from labelsieve.api.datasets import make_dataset

N = 600
RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.integers(3, size=N)


def flipped(codes, rate):
    return np.where(RANDOM.random(N) < rate, (codes + RANDOM.integers(1, 3, N)) % 3, codes)


GIVEN = flipped(TRUTH, 0.1)
ORDER = np.argsort(GIVEN, kind="stable")
PLACE = np.argsort(ORDER)  # in a file that is sorted by the label
USELESS = pd.DataFrame(RANDOM.normal(size=(N, 3)), columns=list("xyz"))
FAIR = USELESS + 5 * np.eye(3)[TRUTH]
TEXTS = pd.DataFrame(
    {
        "text": [
            f"{['tea', 'rain', 'goal'][k]} is what story {i} tells of" for i, k in enumerate(TRUTH)
        ]
    }
)
IMAGES = pd.DataFrame(
    {"image": list((RANDOM.random((N, 6, 6)) * 90 + 60 * TRUTH[:, None, None]).astype(np.uint8))}
)
SECONDS = RANDOM.integers(20, 90, N).cumsum()[PLACE]
DESKS = flipped(GIVEN, 0.03) * 4 + RANDOM.integers(4, size=N)
MADE = {
    "time stamp": pd.to_datetime(1.7e9 + SECONDS, unit="s"),
    "seconds": SECONDS / 7,
    "batch": PLACE // 25,
    "desk": [f"desk {k}" for k in DESKS],
    "desk number": RANDOM.permutation(12)[DESKS],
    "score": GIVEN * 10 + RANDOM.normal(scale=2, size=N),
    "earlier label": flipped(GIVEN, 0.01),
    "path": [f"My files\\set {'pqr'[k]}\\take {i}.wav" for i, k in enumerate(GIVEN)],
}


def left_out(X, y, **options):
    uses = make_dataset(X, y, **options).column_uses
    return [name for name, use in uses.items() if use.startswith("left out")]


@pytest.mark.parametrize("rows", [ORDER, np.arange(N)], ids=["sorted", "shuffled"])
@pytest.mark.parametrize("name", MADE)
def test_a_column_made_from_the_label_is_left_out(name, rows):
    assert left_out(FAIR.assign(c=MADE[name]).iloc[rows], GIVEN[rows]) == ["c"]


@pytest.mark.parametrize("inputs", [TEXTS, IMAGES], ids=["texts", "images"])
def test_several_are_left_out_beside_texts_or_images(inputs):
    names = ["time stamp", "desk", "score"]
    assert left_out(inputs.assign(**{name: MADE[name] for name in names}), GIVEN) == names


@pytest.mark.parametrize(
    ("form", "name"), [(np.asarray, "seconds"), (sparse.csr_array, "earlier label")]
)
def test_so_is_a_feature_of_an_array(form, name):
    X = form(FAIR.assign(c=MADE[name]).to_numpy())
    assert left_out(X, GIVEN) == ["features[3]"]
    assert not left_out(X, GIVEN, keep=[3])


@pytest.mark.parametrize("name", ["time stamp", "desk", "score", "earlier label"])
def test_it_stays_if_nothing_else_predicts_the_label(name):
    assert not left_out(USELESS.assign(c=MADE[name]), GIVEN)


@pytest.mark.parametrize("rate", [0.01, 0.04])
def test_a_column_that_follows_the_true_class_stays(rate):
    kinds = [f"kind {k}" for k in TRUTH * 4 + RANDOM.integers(4, size=N)]
    X = FAIR.assign(kind=kinds, size=TRUTH * 10 + RANDOM.normal(size=N))
    assert not left_out(X, flipped(TRUTH, rate))


@pytest.mark.parametrize("apart", [0.5, 1, 1.5, 2, 3])
def test_a_decisive_measurement_stays_beside_weaker_ones(apart):
    X = USELESS + apart * np.eye(3)[TRUTH]
    assert not left_out(X.assign(size=TRUTH * 10 + RANDOM.normal(size=N)), TRUTH)
    size = RANDOM.normal(size=N)
    assert not left_out(pd.DataFrame({"size": size, "guess": size + X["x"] / 4}), size > 0)


def test_it_stays_where_the_others_confuse_classes_in_pairs():
    y = RANDOM.integers(6, size=N)
    X = USELESS.assign(x=USELESS["x"] + y % 2, y=USELESS["y"] + 9 * (y // 2))
    assert not left_out(X.assign(size=y * 10 + RANDOM.normal(size=N)), y)


@pytest.mark.parametrize("form", [np.asarray, lambda batches: [f"lot {k}" for k in batches]])
def test_batches_that_span_classes_are_left_out_of_a_sorted_file(form):
    X = FAIR.assign(c=form(PLACE // 130))
    assert left_out(X.iloc[ORDER], GIVEN[ORDER]) == ["c"]


def test_a_second_sorting_key_and_a_trait_of_whole_classes_stay():
    rows = np.lexsort((FAIR["x"], GIVEN))
    assert not left_out(FAIR.assign(wings=GIVEN > 0).iloc[rows], GIVEN[rows])


def test_copies_do_not_speak_for_the_other_inputs():
    rows = np.repeat(np.arange(N), 3)
    jitter = np.random.default_rng(1).normal(scale=1e-4, size=(3 * N, 3))
    fair, useless = (X.iloc[rows] + jitter for X in (FAIR, USELESS))
    assert left_out(fair.assign(c=np.array(MADE["desk"])[rows]), GIVEN[rows]) == ["c"]
    assert not left_out(useless.assign(c=MADE["earlier label"][rows]), GIVEN[rows])


def test_a_column_is_judged_among_hundreds_of_small_classes():
    rng, y = np.random.default_rng(1), np.arange(4000) % 800
    X = pd.DataFrame(rng.normal(size=(800, 6))[y] + rng.normal(scale=0.3, size=(4000, 6)))
    assert left_out(X.assign(c=np.where(rng.random(4000) < 0.01, 0, y)), y) == ["c"]
