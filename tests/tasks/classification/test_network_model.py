import pickle
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from torch import nn

import labelsieve
from labelsieve import InputError, RobustClassifier
from labelsieve.api.datasets import make_dataset
from labelsieve.features import Featurizer
from labelsieve.methods import CoTeaching, Method, Need, records
from labelsieve.tasks.classification import by_method
from labelsieve.training import Stage


@pytest.fixture
def known_rate(monkeypatch):
    """Spares the audit, in tests that are not about it."""
    monkeypatch.setattr(by_method, "_estimate_noise_rate", lambda *_: 0.2)


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr(Featurizer, "fit_transform", lambda *_: pytest.fail("Work began."))


def stripes(rows=96, side=12):
    y = np.arange(rows) % 2
    images = np.random.default_rng(0).integers(0, 60, (rows, side, side), dtype=np.uint8)
    images[y == 0, ::3] += 190
    images[y == 1, :, ::3] += 190
    return images, y


def six_inputs(classes):
    return nn.Sequential(nn.Linear(6, 32), nn.ReLU(), nn.Linear(32, classes))


def assert_survives_saving(model, X, folder, **loading):
    expected = model.predict_proba(X)
    assert expected.dtype == np.float64 and expected.sum(axis=1) == pytest.approx(1, abs=1e-12)
    model.save(folder)
    loaded = labelsieve.load(folder, **loading)
    np.testing.assert_array_equal(loaded.predict_proba(X), expected)
    np.testing.assert_allclose(loaded.predict_proba(X[5:6]), expected[5:6], atol=1e-7)
    return loaded


@pytest.mark.parametrize("name", [name for name, r in records().items() if not r.needs])
def test_every_method_is_saved_and_loaded(name, blobs, known_rate, tmp_path, monkeypatch):
    outcomes, fit = [], by_method.fit_method
    monkeypatch.setattr(by_method, "fit_method", lambda *a: outcomes.append(fit(*a)) or outcomes[0])
    X, y, _ = blobs(rows=60)
    model = RobustClassifier(name, epochs=2).fit(X, y)
    loaded = assert_survives_saving(model, X, tmp_path / "model")
    assert loaded.plan() == model.plan()
    assert hasattr(model, "label_scores_") == records()[name].judges_rows
    pd.testing.assert_frame_equal(loaded.history_, model.history_)
    x = torch.randn(4, 6, generator=torch.Generator().manual_seed(0))
    for trained, rebuilt in zip(outcomes[0].networks, loaded.trained_.model.networks, strict=True):
        torch.testing.assert_close(rebuilt.cpu().eval()(x), trained.cpu().eval()(x))


def test_the_rate_is_estimated_and_wrong_rows_score_high(blobs):
    X, y, truth = blobs(rows=400)
    state = torch.get_rng_state()
    model = RobustClassifier("co-teaching", epochs=10).fit(X, y)
    assert torch.equal(torch.get_rng_state(), state)
    assert model.noise_rate_ == pytest.approx((y != truth).mean(), abs=0.04)
    assert model.score(X, truth) > 0.93
    assert len(model.history_) == 10 and model.history_["chosen"].sum() == 1
    scores = model.label_scores_
    assert np.nanmedian(scores[y != truth]) > np.nanquantile(scores[y == truth], 0.95)


def test_a_large_set_is_sampled_for_its_rate(blobs, monkeypatch):
    monkeypatch.setattr(by_method, "MAX_ROWS_FOR_RATE", 250)
    model = RobustClassifier("ce", epochs=1).fit(*blobs(rows=500)[:2])
    assert model.noise_rate_ == pytest.approx(0.2, abs=0.06)


def test_a_given_rate_is_not_estimated_and_the_estimator_is_scikit_learns(blobs, monkeypatch):
    monkeypatch.setattr(by_method, "CrossValidation", None)
    X, y, truth = blobs(rows=120)
    search = GridSearchCV(
        RobustClassifier(CoTeaching(noise_rate=0.3), epochs=8),
        {"options": [{"learning_rate": 1e-9}, {"ramp": 0.5}]},
        cv=2,
    )
    model = search.fit(X, y).best_estimator_
    assert model.noise_rate_ == 0.3 and model.options == {"ramp": 0.5}
    assert model.score(X, truth) > 0.85
    for twin in (pickle.loads(pickle.dumps(model)), clone(model).fit(X, y)):
        np.testing.assert_array_equal(twin.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "co-teaching", "options": {"speed": 1}}, "speed.*ramp.*learning_rate"),
        ({"method": "co-teaching", "options": {"noise_rate": 2}}, "at most 1"),
        ({"method": "ce", "epochs": 0}, "epochs"),
        ({"method": "ce", "epochs": 2, "options": {"epochs": 3}}, "twice"),
        ({"method": "ce", "network": "cnn"}, "images"),
        ({"method": "ce", "network": 3}, "network"),
        ({"method": "ce", "pretrained": True}, "image network"),
        ({"method": "ce", "image_size": 32}, "pixels"),
        ({"method": "plain", "network": "mlp"}, "network"),
        ({"epochs": 3}, "epochs"),
    ],
)
def test_wrong_settings_are_refused_before_any_work(blobs, no_work, settings, message):
    with pytest.raises(InputError, match=message):
        RobustClassifier(**settings).fit(*blobs()[:2])


@pytest.mark.parametrize("name", [name for name, r in records().items() if r.needs])
def test_a_missing_need_is_named_before_any_work(blobs, no_work, name):
    with pytest.raises(InputError, match=f"needs {records()[name].needs[0]}"):
        RobustClassifier(name).fit(*blobs(rows=60)[:2])


@pytest.mark.parametrize("name", [name for name, r in records().items() if r.needs])
def test_every_need_can_be_supplied(known_rate, tiny_image_encoder, tmp_path, name):
    needs, (X, y) = records()[name].needs, stripes(rows=48)
    settings, extras = {"epochs": 2, "image_encoder": "pixels"}, {}
    if {Need.IMAGES, Need.PRETRAINED} & set(needs):
        settings |= {"network": tiny_image_encoder, "pretrained": True}
    if Need.MASK in needs:
        settings["options"] = {"mask": pd.DataFrame([[1, 1], [0, 1]])}
    if Need.TRUSTED in needs:
        extras["trusted"] = np.arange(48) < 12
    if Need.CONFIDENCES in needs:
        extras["confidences"] = np.linspace(0.6, 1, 48)
    assert_survives_saving(
        RobustClassifier(name, **settings).fit(X, y, **extras), X, tmp_path / "m"
    )


def test_a_method_of_ones_own_gets_what_was_supplied(blobs, known_rate, tmp_path):
    seen = {}

    @dataclass(frozen=True)
    class Mine(Method):
        mask: object = None

        def fit(self, run):
            seen.update(mask=self.mask, confidences=run.rows.confidences)
            return run.train(Stage(run))

    X, y, _ = blobs(rows=40, classes=2)
    mask = pd.DataFrame([[1, 0], [1, 1]], index=["b", "a"], columns=["b", "a"])
    model = RobustClassifier(Mine(mask), epochs=1)
    model.fit(X, np.array(["a", "b"])[y], confidences=[0.75] * 40)
    assert seen["mask"] == [[1, 1], [0, 1]] and (seen["confidences"] == 0.75).all()
    assert_survives_saving(model, X, tmp_path / "model")
    with pytest.raises(InputError, match="does not use confidences"):
        RobustClassifier("ce").fit(X, y, confidences=[0.75] * 40)


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_users_network_sees_every_feature_of_an_array(blobs, known_rate, tmp_path, form):
    X, y, truth = blobs()
    X[:, 4], X[:, 5] = y, 0  # a leak, which is left out, and a constant
    assert make_dataset(X, y).schema.readings[0].dropped == (4,)
    model = RobustClassifier("ce", network=six_inputs, epochs=15).fit(form(X), y)
    assert model.score(form(X), truth) > 0.85
    assert_survives_saving(model, form(X), tmp_path / "model", network=six_inputs)
    with pytest.raises(InputError, match="network="):
        labelsieve.load(tmp_path / "model")
    with pytest.raises(InputError, match="do not fit"):
        labelsieve.load(tmp_path / "model", network=lambda: nn.Linear(6, 3))


def test_a_wide_sparse_matrix(known_rate, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    X = rng.random((300, 900)) < 0.01 + 0.2 * (np.arange(900) // 20 == y[:, None])
    X = sparse.csr_matrix(X, dtype=float)
    model = RobustClassifier("ce", epochs=8).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.85
    assert_survives_saving(model, X, tmp_path / "model")


@pytest.mark.parametrize("embedded", [False, True])
def test_texts_beside_a_table(known_rate, tiny_text_encoder, tmp_path, embedded):
    y = np.arange(120) % 4
    notes = [f"note {i} says {['aaa aa aaa', 'zzz zz zzz'][k % 2]} to us" for i, k in enumerate(y)]
    X = pd.DataFrame({"note": notes, "size": y // 2 + np.random.default_rng(0).normal(0, 0.2, 120)})
    encoder = tiny_text_encoder if embedded else "none"
    model = RobustClassifier("co-teaching", epochs=20, text_encoder=encoder).fit(X, y)
    assert model.score(X, y) > 0.75  # either column alone gives half
    assert_survives_saving(model, X, tmp_path / "model")


def test_pixels_need_no_encoder_and_load_in_a_new_process(tmp_path, monkeypatch):
    monkeypatch.setattr("labelsieve.features.embeddings.ImageEncoder.folder", None)
    X, y = stripes()
    model = RobustClassifier("ce", network="cnn", epochs=8).fit(X, y)
    assert model.score(X, y) > 0.9 and model.noise_rate_ < 0.05
    assert_survives_saving(model, X, tmp_path / "model")
    np.save(tmp_path / "X.npy", X)
    script = (
        "import labelsieve, numpy;"
        "numpy.save('p.npy', labelsieve.load('model').predict_proba(numpy.load('X.npy')))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert np.load(tmp_path / "p.npy") == pytest.approx(model.predict_proba(X), abs=1e-6)
    with pytest.raises(InputError, match="no network 'cnnn'"):
        RobustClassifier("ce", network="cnnn").fit(X, y)


def test_a_users_network_reads_pixels(known_rate, tmp_path):
    X, y = stripes()
    network = nn.Sequential(nn.Flatten(), nn.Linear(144, 2))
    model = RobustClassifier("ce", network=network, options={"augmentation": "none"}).fit(X, y)
    assert model.score(X, y) > 0.9
    assert_survives_saving(model, X, tmp_path / "model", network=network)


def test_a_fine_tuned_model_needs_its_starting_weights_no_more(tiny_image_encoder, tmp_path):
    X, y = stripes(rows=48)
    start = tmp_path / "start"
    start.symlink_to(tiny_image_encoder)
    model = RobustClassifier("ce", network=start, pretrained=True, epochs=1).fit(X, y)
    start.unlink()
    assert_survives_saving(model, X, tmp_path / "model")
