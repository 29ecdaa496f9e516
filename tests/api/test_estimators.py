import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import labelsieve
from labelsieve import InputError, RobustClassifier
from labelsieve.api.datasets import make_dataset


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([RobustClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_robust_training_beats_plain_and_says_so(blobs):
    X, y, truth = blobs(rows=1600, noise=0.35, gap=3)
    robust, plain = (RobustClassifier(m).fit(X[:600], y[:600]) for m in ("auto", "plain"))
    assert robust.score(X[600:], truth[600:]) > max(0.93, plain.score(X[600:], truth[600:]))
    assert robust.comparison_.verdict.startswith("Robust training won")
    assert robust.noise_rate_ == pytest.approx(0.35, abs=0.05)
    assert robust.predict_proba(X).max(axis=1).mean() > 0.9  # of the true class, not the label


def test_plain_training_wins_on_clean_labels(blobs):
    X, y, _ = blobs(noise=0, gap=8)
    assert RobustClassifier().fit(X, y).comparison_.winner == "plain"


def test_a_small_class_keeps_its_recall():
    y = np.tile(np.arange(1020) < 20, 2)
    X = np.random.default_rng(0).normal(size=(2040, 5)) + 2.2 * y[:, None]
    predicted = RobustClassifier().fit(X[:1020], y[:1020]).predict(X[1020:1040])
    assert predicted.dtype == bool and predicted.mean() >= 0.85


def test_in_a_pipeline_and_a_grid_search(blobs):
    X, y, truth = blobs(rows=120)
    pipeline = make_pipeline(StandardScaler(), RobustClassifier())
    search = GridSearchCV(pipeline, {"robustclassifier__method": ["auto", "plain"]}, cv=2)
    assert search.fit(X, y).score(X, truth) > 0.9


def test_a_saved_model_predicts_the_same_in_a_new_process(blobs, tmp_path):
    X, y, truth = blobs()
    frame = pd.DataFrame(X).add_prefix("x").assign(colour=np.array(["red", "blue"])[truth % 2])
    frame["note"] = [f"number {i} is of kind {'abc'[k] * 3} we think" for i, k in enumerate(truth)]
    model = RobustClassifier(text_encoder="none").fit(frame, np.array(["c", "a", "b"])[y])
    model.save(tmp_path / "model")
    frame[frame.columns[::-1]].to_parquet(tmp_path / "X.parquet")
    script = (
        "import labelsieve, numpy, pandas; X = pandas.read_parquet('X.parquet');"
        "numpy.save('p.npy', labelsieve.load('model').predict_proba(X))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert np.load(tmp_path / "p.npy") == pytest.approx(model.predict_proba(frame), abs=1e-9)
    loaded = labelsieve.load(tmp_path / "model")
    assert loaded.comparison_ == model.comparison_ and loaded.text_encoder == "none"
    assert loaded.classes_.tolist() == ["a", "b", "c"]


def test_an_audit_is_reused_only_for_its_own_labels(blobs):
    X, y, _ = blobs()
    result = labelsieve.audit(X, y)
    reused = RobustClassifier().fit_dataset(make_dataset(X, y), audit=result)
    assert reused.noise_rate_ == pytest.approx(result.noise_rate, abs=1e-6)
    with pytest.raises(InputError, match="other rows or labels"):
        RobustClassifier().fit_dataset(make_dataset(X, y[::-1]), audit=result)


@pytest.mark.parametrize(
    "settings, named", [({"method": "magic"}, "magic"), ({"options": {"speed": 1}}, "speed")]
)
def test_unknown_settings_are_refused(blobs, settings, named):
    with pytest.raises(InputError, match=named):
        RobustClassifier(**settings).fit(*blobs()[:2])


def test_only_the_winner_of_a_trial_is_fitted_to_all_rows(blobs, monkeypatch):
    from labelsieve.tasks.classification import training as auto

    sizes = []

    def counted(fit):
        return lambda cv, *rest: sizes.append(len(cv.groups)) or fit(cv, *rest)

    monkeypatch.setattr(auto, "_plain", counted(auto._plain))
    monkeypatch.setattr(auto, "_robust", counted(auto._robust))
    X, y, _ = blobs(rows=200, classes=2)
    monkeypatch.setattr(
        "labelsieve.tasks.classification.scoring.findings._lie_apart", lambda _: False
    )
    assert RobustClassifier().fit(X, y).comparison_.basis.startswith("hidden labels")
    assert sorted(sizes) == [100, 100, 100, 100, 200]


def test_the_score_is_scikit_learns_accuracy(blobs):
    X, y, truth = blobs(classes=2)
    model = RobustClassifier(effort="fast").fit(X, y)
    assert model.score(X, truth == 1) == model.score(X, truth) > 0.9
