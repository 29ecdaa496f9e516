import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from scipy.special import softmax
from scipy.stats import truncnorm

from labelsieve import InputError, noise
from labelsieve.noise import KINDS, add_noise, boundary_chances, idn_chances, map_targets

rng = np.random.default_rng
OBJECTS = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
CLOTHES = ["Top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from(KINDS), st.integers(2, 6), st.floats(0, 0.49), st.integers(0, 99))
def test_every_kind_keeps_its_promises(kind, classes, rate, seed):
    classes = 2 if kind == "boundary" else classes
    codes, X = np.arange(3000) % (classes + 1) - 1, rng(seed).normal(size=(3000, 4))
    codes.flags.writeable = X.flags.writeable = False
    extras = {"inputs": X, "pool": X + 9, "class_map": {0: 1}}
    noisy, again = (
        add_noise(codes, range(classes), f"{kind}:{rate}", seed, **extras) for _ in "ab"
    )
    assert np.array_equal(noisy.codes, again.codes) and np.array_equal(noisy.wrong, again.wrong)
    assert np.array_equal(noisy.codes < 0, codes < 0)
    assert np.array_equal(noisy.wrong, noisy.codes != noisy.truth)
    assert noisy.wrong[codes >= 0].mean() == pytest.approx(noisy.rate, abs=0.04)


def test_uniform_noise_redraws_from_all_classes():
    noisy = add_noise(np.arange(100) % 10, range(10), "uniform:0.9")
    assert noisy.rate == pytest.approx(0.81)
    np.testing.assert_allclose(noisy.transition, noise.symmetric_matrix(10, 0.81))


def test_flip_gives_each_class_one_other_target():
    off = noise.flip_matrix(20, 0.3, rng(0)) - 0.7 * np.eye(20)
    assert np.allclose(off.diagonal(), 0) and np.allclose(off.max(axis=1), 0.3)
    assert len(set((off.argmax(axis=1) - np.arange(20)) % 20)) > 1


def test_maps_in_every_form():
    assert map_targets(range(10)) == {2: 7, 7: 1, 3: 8, 5: 6, 6: 5}
    assert map_targets(OBJECTS) == {9: 1, 2: 0, 4: 7, 3: 5, 5: 3}
    assert map_targets([*CLOTHES, "Ankle boot"]) == {9: 7, 7: 5, 2: 6, 4: 3, 3: 4}
    assert map_targets("abcde", [["a", "c", "d"], ["b", "e"]]) == {0: 2, 2: 3, 3: 0, 1: 4, 4: 1}
    assert map_targets("aAb", "A>a, b > A") == map_targets("aAb", {"A": "a", "b": "A"})
    for bad in (None, "a>z", "a>b,a>c", "a>a", "a>b,c", "digits"):
        with pytest.raises(InputError):
            map_targets("abc", bad)


def test_asymmetric_noise_does_not_chain_and_reports_the_overall_rate():
    codes = np.arange(10)
    assert list(add_noise(codes, codes, "asymmetric:1").codes) == [0, 1, 7, 8, 4, 6, 5, 1, 8, 9]
    assert add_noise(codes, OBJECTS, "asymmetric:0.4").rate == pytest.approx(0.2)


def test_idn_follows_the_formula_and_the_order_of_draws():
    codes, X, draws = np.arange(3500) % 3, rng(1).normal(size=(3500, 5)), rng(0)
    rates = truncnorm.rvs(-3, 7, 0.3, 0.1, 3500, random_state=draws)
    scores = np.einsum("nd,ndk->nk", X, draws.standard_normal((3, 5, 3))[codes])
    own = np.eye(3, dtype=bool)[codes]
    expected = rates[:, None] * softmax(np.where(own, -np.inf, scores), axis=1)
    expected[own] = 1 - rates
    for inputs in (X, csr_matrix(X)):
        np.testing.assert_allclose(idn_chances(codes, inputs, 3, 0.3, rng(0)), expected)


@pytest.mark.parametrize(("rate", "mean"), [(0, 0), (0.1, 0.1288), (0.2, 0.2055), (0.5, 0.5)])
def test_idn_flips_the_truncated_normals_mean(rate, mean):
    noisy = add_noise(np.arange(30_000) % 3, "abc", f"idn:{rate}", inputs=np.ones((30_000, 1)))
    assert noisy.rate == pytest.approx(mean, abs=0.002)


def test_raw_pixels_leave_one_wrong_class_and_the_scale_softens_that():
    codes, pixels = np.arange(200) % 5, rng(0).integers(0, 256, (200, 1, 28, 28), dtype=np.uint8)
    sharp, flat = (idn_chances(codes, pixels, 5, 0.4, rng(0), scale) for scale in (1, 0))
    assert np.mean((sharp > 1e-6).sum(axis=1) == 2) > 0.97 and (flat > 0.01).all()


def test_boundary_noise_keeps_the_boundary_and_the_order():
    posterior = np.sort(rng(0).random(500))
    from_0, from_1 = (boundary_chances(np.full(500, y), posterior, 0.2) for y in (0, 1))
    noisy = posterior * from_1[:, 1] + (1 - posterior) * from_0[:, 1]
    np.testing.assert_allclose(noisy - 0.5, (1 - 2 * from_0[:, 1]) * (posterior - 0.5), atol=1e-12)
    assert (np.diff(noisy) > 0).all() and from_0[:, 1].mean() == pytest.approx(0.2)
    x = rng(0).normal(size=(2000, 1))
    wrong = add_noise((x[:, 0] > 0).astype(int), "ab", "boundary:0.2", inputs=x).wrong
    assert abs(x[wrong]).mean() < 0.7 * abs(x[~wrong]).mean()


@pytest.mark.parametrize("kind", ["open-set", "damaged"])
@pytest.mark.parametrize("shape", [(7,), (8, 8), (3, 8, 8), (8, 8, 3)])
def test_open_set_noise_changes_inputs_exactly_where_it_says(kind, shape):
    X, pool = rng(0).integers(0, 256, (2, 50, *shape), dtype=np.uint8)
    X[::2], codes = 0, np.arange(50) % 2  # a blank image cannot be blurred
    noisy = add_noise(codes, "ab", f"{kind}:0.4", inputs=X, pool=pool)
    assert np.array_equal(noisy.codes, codes) and noisy.inputs.dtype == np.uint8
    assert np.array_equal((noisy.inputs != X).reshape(50, -1).any(axis=1), noisy.wrong)
    assert len(np.unique(noisy.inputs[noisy.wrong], axis=0)) == 20


@pytest.mark.parametrize(
    ("name", "extras", "cause"),
    [
        ("idn:0.2", {}, "needs inputs"),
        ("idn:0.2", {"inputs": np.full((6, 2), np.nan)}, "NaN"),
        ("idn:0.2", {"inputs": np.eye(6), "scale": np.nan}, "scale"),
        ("boundary:0.2", {"inputs": np.eye(6)}, "two classes"),
        ("open-set:0.5", {"inputs": np.eye(6)}, "pool"),
        ("open-set:0.5", {"inputs": np.eye(6), "pool": np.eye(2, 6)}, "larger pool"),
        ("open-set:0.5", {"inputs": np.eye(6), "pool": np.eye(5)}, "shape"),
        ("damaged:0.5", {"inputs": list("abcdef")}, "numbers"),
    ],
)
def test_what_is_missing_is_named(name, extras, cause):
    with pytest.raises(InputError, match=cause):
        add_noise(np.arange(6) % 3, "abc", name, **extras)
