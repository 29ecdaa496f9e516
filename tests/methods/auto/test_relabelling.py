import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

import labelsieve
from labelsieve import InputError, RobustClassifier
from labelsieve.methods.auto import Auto
from labelsieve.methods.auto.relabelling import suits_strong_views
from labelsieve.noise import corrupt
from labelsieve.training import Recipe
from labelsieve.training.muon import orthogonalised


@pytest.fixture(scope="module")
def digits():
    """Images, their true classes, training and test rows, and 35% wrong labels for training."""
    loaded = load_digits()
    images, truth = np.round(loaded.images * 15).astype(np.uint8), loaded.target
    train, test = np.split(np.random.default_rng(0).permutation(len(truth)), [1400])
    return images, truth, train, test, corrupt(truth[train], "pair:0.35")


def test_a_network_learns_digits_through_heavy_pair_noise(digits, tmp_path):
    images, truth, train, test, given = digits
    model = RobustClassifier(network="cnn", epochs=8).fit(images[train], given)
    assert model.score(images[test], truth[test]) > 0.9
    assert model.noise_rate_ == pytest.approx((given != truth[train]).mean(), abs=0.06)
    model.save(tmp_path / "model")
    loaded = labelsieve.load(tmp_path / "model")
    assert loaded.method == "auto" and loaded.plan().name == "auto"
    assert (loaded.predict(images[test]) == model.predict(images[test])).all()


def test_strong_views_do_not_ruin_images_that_they_leave_little_of(digits):
    images, truth, train, test, given = digits
    model = RobustClassifier(network="cnn", epochs=12, options={"strong_views": True})
    assert model.fit(images[train], given).score(images[test], truth[test]) > 0.84


@pytest.mark.parametrize(
    ("shape", "device", "suits"),
    [
        ((3, 32, 32), "cuda", True),
        ((1, 28, 28), "mps", True),
        ((1, 8, 8), "cuda", False),
        ((384,), "cuda", False),
        ((3, 32, 32), "cpu", False),
    ],
)
def test_strong_views_are_for_a_gpu_and_images_of_some_size(shape, device, suits):
    assert suits_strong_views(shape, torch.device(device)) is suits


@pytest.mark.parametrize(
    ("rows", "device", "epochs", "batch_size"),
    [(60_000, "cpu", 40, 128), (1000, "cpu", 60, 64), (50_000, "cuda", 90, 500)],
)
def test_the_recipe_for_images(rows, device, epochs, batch_size):
    device = torch.device(device)
    recipe = Auto().recipe(Recipe.for_images(rows, device), rows, device)
    assert (recipe.epochs, recipe.batch_size, recipe.validation) == (epochs, batch_size, 0)


def test_unequal_clean_classes_are_left_alone():
    y = (np.arange(1000) < 60).astype(int)
    X = np.random.default_rng(0).normal(size=(1000, 5)) + 2.2 * y[:, None]
    model = RobustClassifier(network="mlp").fit(X, y)
    assert not Auto().equal_classes and model.noise_rate_ < 0.02
    assert model.predict(X)[:60].mean() > 0.9 and model.predict(X)[60:].mean() < 0.02


def test_effort_is_refused_with_a_network():
    with pytest.raises(InputError, match="effort"):
        RobustClassifier(network="mlp", effort="fast").plan()


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_muons_steps_are_nearly_orthogonal(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    values = torch.linalg.svdvals(orthogonalised(matrix))
    assert values.min() > 0.6 and values.max() < 1.25
