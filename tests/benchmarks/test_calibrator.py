from dataclasses import replace

import numpy as np
import pytest

from benchmarks import sets
from benchmarks.calibrator import fitting, folds, noises, sources
from benchmarks.calibrator.examples import examples
from labelsieve.estimation.rates import RATES
from labelsieve.features import Features
from labelsieve.tasks.classification.scoring import calibrator


@pytest.mark.parametrize("spoil", [noises.pairwise, noises.hard_cases, noises.by_a_model])
def test_a_simulated_noise_spoils_about_the_share_asked_for(blobs, spoil):
    X, _, gold = blobs(rows=3000, gap=2)
    truth = noises.Truth(Features(3000, {"table": X.astype(np.float32)}), gold, 2 * X[:, :3])
    given = spoil(truth, 0.2, np.random.default_rng(0))
    assert (given != gold).mean() == pytest.approx(0.2, abs=0.03)


def test_every_scored_set_is_left_out_with_its_source():
    assert {folds.file_without(name) for name in sets.CIFAR10N} == {folds.file_without("cifar10n")}
    never = [name for name in sources.ALL if folds.file_without(name) is None]
    assert never == [*sources.BUNDLED, *sources.GENERATED]


def test_stored_trees_predict_as_they_were_fitted():
    rng = np.random.default_rng(0)
    X = rng.integers(9, size=(200, 4)).astype(float)
    booster = fitting._boosted(X, X[:, 0] * (X[:, 1] > 3), np.ones(200), "l2")
    arrays = fitting.as_arrays("any", booster)
    found = [calibrator.trees(arrays, "any", row) for row in X[:20]]
    assert found == pytest.approx(booster.predict(X[:20]), abs=1e-4)


def test_a_fit_learns_to_count_and_rank_unseen_examples(tmp_path, monkeypatch):
    found = examples("iris", 50, sets.DATA, tmp_path)
    cases = [
        replace(c, source=f"{i % 5}") for i, e in enumerate(found) if (c := fitting.case_of(e))
    ]
    fitted = fitting.fit(cases[12:])
    assert fitted["ranking"].shape == calibrator.shipped()["ranking"].shape
    monkeypatch.setattr(calibrator, "shipped", lambda: fitted)
    readings = [calibrator.read(case.found) for case in cases[:12]]
    rates = [[r.rate_weights @ RATES, c.rate] for r, c in zip(readings, cases, strict=False)]
    assert np.corrcoef(np.transpose(rates))[0, 1] > 0.6
    case, reading = max(zip(cases, readings, strict=False), key=lambda both: both[0].rate)
    assert reading.odds[case.wrong].mean() > reading.odds[~case.wrong].mean()
