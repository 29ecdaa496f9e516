import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse
from threadpoolctl import threadpool_limits

from labelsieve import InputError
from labelsieve._utils.hardware import openmp_library
from labelsieve.features import Features
from labelsieve.learners import Ensemble, Stacker, assign_folds, stacking
from labelsieve.learners.base import Scored, regression_targets
from labelsieve.learners.folds import FOLDS, sample_by_class, scoring_folds
from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.ridge import Ridge
from labelsieve.learners.terms import Basis
from labelsieve.learners.trees import Trees


def rng():
    return np.random.default_rng(0)


def mixed_features(X):
    X = X.astype(np.float32)
    words = sparse.csr_matrix((X > 2).astype(np.float32))
    return Features(len(X), {"table": X}, {"words:text": words}, X)


@given(st.integers(0, 99), st.integers(20, 200))
def test_a_unit_is_scored_by_one_model_that_never_saw_it(seed, limit):
    draw = np.random.default_rng(seed)
    codes, groups = draw.integers(-1, 3, 200), draw.integers(0, 60, 200)
    folds = assign_folds(codes, groups, draw, limit)
    assert (folds[codes < 0] == -1).all() and (folds >= 0).sum() <= limit + 3
    for unit in np.unique(groups[codes >= 0]):
        assert len(set(scoring_folds(folds)[(groups == unit) & (codes >= 0)])) == 1


def test_classes_are_spread_evenly_over_folds():
    codes = np.repeat([0, 1], [180, 20])
    assert (np.bincount(assign_folds(codes, np.arange(200), rng())[codes == 1]) == 2).all()


def test_one_group_is_refused():
    with pytest.raises(InputError, match="one group"):
        assign_folds(np.arange(10) % 2, np.zeros(10, int), rng())


def test_a_weighted_sample_keeps_class_shares():
    codes = np.repeat([0, 1, 2], [9000, 990, 10])
    rows, weights = sample_by_class(codes, np.arange(10_000), 500, rng())
    assert np.bincount(codes[rows], weights) / len(rows) == pytest.approx([0.9, 0.099, 0.001])


def test_a_ridge_is_freed_without_waiting_for_the_collector(blobs):
    X, y, _ = blobs()
    ridge = Ridge(mixed_features(X), Basis({"table": 1.0}), np.arange(len(y)) % FOLDS, [4])
    reference = weakref.ref(ridge)
    del ridge
    assert reference() is None


def test_each_fold_equals_a_ridge_regression_without_it(blobs):
    X, y, _ = blobs()
    folds, targets = assign_folds(y, np.arange(len(y)), rng()), np.eye(3, dtype=np.float32)[y]
    ridge = Ridge(mixed_features(X), Basis({"table": 1.0}), folds, [4])
    (strength,), centred = ridge.strengths, X - X.mean(axis=0)
    smoother = centred @ np.linalg.solve(centred.T @ centred + strength * np.eye(6), centred.T)
    assert np.trace(smoother) == pytest.approx(4, abs=1e-3)
    scores = ridge.fit(targets).held_out(np.ones((1, 3)))
    for fold in range(FOLDS):
        rest, wanted = centred[folds != fold], regression_targets(targets, folds >= 0)
        weights = np.linalg.solve(
            rest.T @ rest + strength * np.eye(6), rest.T @ wanted[folds != fold]
        )
        assert scores[folds == fold] == pytest.approx(centred[folds == fold] @ weights, abs=1e-3)


@pytest.mark.parametrize("apart", [0, 5])
def test_on_many_rows_each_fold_stays_close_to_its_own_regression(apart):
    X, folds = rng().normal(size=(6000, 100)), np.arange(6000) % FOLDS
    X[folds == 3, :20] *= 1 + apart  # a fold unlike the others must not be approximated
    targets = np.eye(2, dtype=np.float32)[(X[:, :40].sum(axis=1) > 0).astype(int)]
    ridge = Ridge(mixed_features(X), Basis({"table": 1.0}), folds, [80])
    (strength,), centred = ridge.strengths, X - X.mean(axis=0)
    scores = ridge.fit(targets).held_out(np.ones((1, 2)))
    for fold in range(FOLDS):
        rest, wanted = centred[folds != fold], regression_targets(targets, folds >= 0)
        weights = np.linalg.solve(
            rest.T @ rest + strength * np.eye(100), rest.T @ wanted[folds != fold]
        )
        exact = centred[folds == fold] @ weights
        assert (scores[folds == fold] - exact).std() < 0.01 * exact.std()
    targets[folds == 0] = rng().permutation(targets[folds == 0])
    again = ridge.fit(targets).held_out(np.ones((1, 2)))
    assert again[folds == 0] == pytest.approx(scores[folds == 0], abs=1e-4)


def test_no_learner_can_recall_a_rows_own_label():
    X, y = rng().normal(size=(200, 40)), np.arange(200) % 2
    groups = np.tile(np.arange(200), 3)
    folds, targets = assign_folds(y[groups], groups, rng()), np.eye(2, dtype=np.float32)[y[groups]]
    fits = Ensemble(mixed_features(X[groups]), folds, targets, rng()).fit(targets)
    assert set(fits) == {"linear", "kernel", "words", "trees"}
    for fit in fits.values():
        assert ((fit.views(np.arange(200)).argmax(axis=2) == y).mean(axis=1) < 0.62).all()


def test_the_predictor_matches_the_held_out_models(blobs):
    X, y, _ = blobs(rows=500)
    features, targets = mixed_features(X), np.eye(3, dtype=np.float32)[y]
    fits = Ensemble(features, assign_folds(y, np.arange(500), rng()), targets, rng()).fit(targets)
    for name, fit in fits.items():
        stacked = Stacker(y, rng()).plain({name: fit}, targets)
        gap = stacked.predictor().logits(features) - stacked.held_out()
        assert np.abs(gap).mean() < 0.3 * stacked.held_out().std(), name


@pytest.mark.parametrize("classes", [3, 8])  # a free T, and one with a single rate
@pytest.mark.parametrize("noisy", [True, False])
def test_the_stacks_gradient_is_right(monkeypatch, classes, noisy):
    minimize, gaps = optimize.minimize, []

    def checked(cost, start, **settings):
        point = start + rng().normal(0, 0.2, len(start))
        gaps.append(optimize.check_grad(lambda p: cost(p)[0], lambda p: cost(p)[1], point))
        return minimize(cost, start, **settings)

    monkeypatch.setattr(stacking.scipy.optimize, "minimize", checked)
    codes = np.arange(40) % classes
    labels = GivenLabels(codes, np.arange(40) < 5, classes) if noisy else np.eye(classes)[codes]
    stacking.fit_stack(rng().normal(size=(2, 40, classes)), labels, rng().uniform(0.5, 1.5, 40))
    assert gaps[0] < 1e-5


@pytest.mark.parametrize(("jitter", "copies"), [(0, 1), (1e-6, 1), (1e-4, 1), (1e-5, 100)])
def test_rows_with_few_distinct_values_are_learned(jitter, copies):
    draw = rng()
    truth = draw.integers(0, 3, 900)
    codes = np.where(draw.random(900) < 0.2, draw.integers(0, 3, 900), truth)
    X = np.repeat(truth[:, None], copies, axis=1) + jitter * draw.normal(size=(900, copies))
    features, targets = Features(900, {"table": X.astype(np.float32)}), np.eye(3, dtype="f")[codes]
    ensemble = Ensemble(features, assign_folds(codes, np.arange(900), draw), targets, draw)
    fits = ensemble.fit(targets) | ensemble.finish(targets)
    for name in ("kernel", "logistic"):
        assert (
            Stacker(codes, draw).plain({name: fits[name]}, targets).held_out().argmax(axis=1)
            == truth
        ).all()


def test_trees_are_the_same_on_any_number_of_threads():
    X = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    trees = Trees(Features(200, table=X), np.arange(200) % 10, rounds=3, seed=0)
    targets, scores = np.eye(3, dtype=np.float32)[X.argmax(axis=1)], []
    for threads in (1, 2):
        with openmp_library("lightgbm"), threadpool_limits(threads, "openmp"):
            scores.append(trees.fit(targets).scores)
    np.testing.assert_array_equal(*scores)
    assert (scores[0][0].argmax(axis=1) == X.argmax(axis=1)).mean() > 0.6


@pytest.mark.parametrize(("rival_is_right", "rounds"), [(True, 8), (False, 16)])
def test_trees_are_brief_only_where_they_trail_another_learner(rival_is_right, rounds):
    X = rng().normal(size=(5000, 6)).astype(np.float32)
    slanted = X @ rng().normal(size=(6, 3))  # boundaries that trees can only approach
    trees = Trees(Features(5000, table=X), np.arange(5000) % 10, rounds=16, seed=0)
    rival = Scored((slanted if rival_is_right else X[:, :3])[None])
    targets = np.eye(3, dtype="f")[slanted.argmax(axis=1)]
    alone = Trees(Features(5000, table=X), trees.folds, rounds, seed=0).fit(targets)
    np.testing.assert_array_equal(trees.fit_beside(rival, targets).scores, alone.scores)


@pytest.mark.parametrize("noisy", [True, False])
def test_a_large_stack_loses_nothing_to_single_precision(monkeypatch, noisy):
    draw, onehot = rng(), np.eye(10)
    truth = draw.integers(10, size=3000)
    codes = np.where(draw.random(3000) < 0.2, draw.integers(10, size=3000), truth)
    views = 2 * onehot[truth] + draw.normal(size=(2, 3000, 10))
    labels = GivenLabels(codes, np.arange(3000) < 50, 10) if noisy else onehot[codes]
    single = stacking.fit_stack(views, labels, np.ones(3000))
    monkeypatch.setattr(stacking, "_MANY_SCORES", np.inf)
    for found, exact in zip(single, stacking.fit_stack(views, labels, np.ones(3000)), strict=True):
        np.testing.assert_allclose(found, exact, atol=0.02)
