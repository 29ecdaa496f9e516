import numpy as np
import pytest

from labelsieve.features import Features
from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.self_training import purify
from labelsieve.tasks.classification.scoring import cluster_views
from labelsieve.tasks.classification.scoring.cluster_views import with_neighbours
from labelsieve.tasks.classification.scoring.clusters import (
    find_clusters,
    limit_growth,
    settle_clusters,
)
from labelsieve.tasks.classification.scoring.cross_validation import CrossValidation


def study_of(X, codes, key="table"):
    labels = GivenLabels(codes, np.zeros(len(codes), bool), codes.max() + 1)
    features = Features(len(X), {key: X.astype(np.float32)})
    return CrossValidation(features, labels, np.arange(len(X)), seed=0)


def f1(flagged, wrong):
    return 2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum())


def test_a_small_table_whose_wrong_labels_follow_the_input_is_counted_in_full(blobs):
    X, _, truth = blobs(rows=900, classes=5, width=7, gap=4.5)
    step = 1 + (X[:, 5] > 0) + 2 * (X[:, 6] > 0)
    y = np.where(np.random.default_rng(1).random(900) < 0.4, (truth + step) % 5, truth)
    found = study_of(X, y).findings()
    assert found.errors.mean() == pytest.approx((y != truth).mean(), abs=0.02)
    assert f1(found.flagged, y != truth) > 0.97


@pytest.mark.parametrize(("noise", "seed"), [(0, 0), (0, 1), (0.08, 0), (0.08, 1), (0.08, 2)])
def test_overlap_among_some_classes_is_not_counted_as_noise(blobs, noise, seed):
    X, y, truth = blobs(rows=800, classes=4, noise=noise, gap=6, seed=seed)
    X[:, 2:4] = X[:, 2:4].sum(axis=1, keepdims=True) / 2
    X[:, 4] += truth == 3
    rate = study_of(X, y).findings().noise_rate(y >= 0)
    assert rate.estimate == pytest.approx((y != truth).mean(), abs=0.06)
    assert rate.low - 0.005 <= (y != truth).mean() <= rate.high + 0.005


def test_no_label_of_a_fold_reaches_the_purified_model_that_scores_it(blobs):
    X, y, _ = blobs()
    cv = study_of(X, y)
    kernel, labels, fold = cv.ensemble.learners["kernel"], cv.labels, cv.folds == 0
    changed = GivenLabels(np.where(fold, (labels.codes + 1) % 3, labels.codes), labels.trusted, 3)
    before, after = (purify(kernel, each).held_out(np.ones((1, 3))) for each in (labels, changed))
    assert (before[fold] == after[fold]).all()
    assert np.abs(before - after)[~fold].max() > 0.01


@pytest.mark.parametrize("rows_per_graph", [400, 150])
def test_neighbours_tighten_clusters(blobs, monkeypatch, rows_per_graph):
    monkeypatch.setattr(cluster_views, "_ROWS_PER_GRAPH", rows_per_graph)
    X, y, _ = blobs(rows=400, classes=2, noise=0, gap=6, width=60)
    X = X.astype(np.float32)
    kept = X.copy()

    def separation(points):
        gap = points[y == 0].mean(axis=0) - points[y == 1].mean(axis=0)
        return np.linalg.norm(gap) / points[y == 0].std(axis=0).mean()

    assert separation(with_neighbours(X, np.random.default_rng(0))) > 1.35 * separation(X)
    assert (kept == X).all()


def test_labels_that_take_turns_do_not_get_a_graph_each(monkeypatch):
    monkeypatch.setattr(cluster_views, "_ROWS_PER_GRAPH", 200)
    rng = np.random.default_rng(0)
    # The last column only marks the label; it is too small to choose the neighbours.
    marks = np.tile([-1e-3, 1e-3], 200)
    X = np.column_stack([rng.normal(size=(400, 5)), marks]).astype(np.float32)
    from_neighbours = with_neighbours(X, rng)[:, -1] - marks
    assert abs(np.corrcoef(from_neighbours, marks)[0, 1]) < 0.3


def test_a_rare_class_grows_to_four_times_its_labels_at_most():
    labels = GivenLabels(np.repeat([0, 1], [195, 5]), np.zeros(200, bool), 2)
    logits = np.column_stack([np.zeros(200), np.linspace(-4, 4, 200)])
    assert np.exp(limit_growth(logits, labels))[:, 1].sum() == pytest.approx(20, rel=0.06)
    modest = np.log(np.tile([0.95, 0.05], (200, 1)))
    assert limit_growth(modest, labels) == pytest.approx(modest)


def test_settled_clusters_overrule_a_region_of_wrong_labels(blobs):
    X, _, truth = blobs(rows=800, classes=4, width=20, gap=5)
    cv = study_of(X, np.where(X[:, 4] > 0, 0, truth), "vector:embedding")
    linear, labels, rng = cv.ensemble.learners["linear"], cv.labels, cv.rng("test")
    views = cluster_views.cluster_views(cv.ensemble, linear, rng)
    quick = find_clusters(linear, labels, rng)
    settled = settle_clusters(views, labels, rng)
    assert (cv.outer_of[quick.argmax(axis=1)] == truth).mean() < 0.85
    assert (cv.outer_of[settled.argmax(axis=1)] == truth).mean() > 0.98
