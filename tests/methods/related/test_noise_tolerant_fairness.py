import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from labelsieve import InputError
from labelsieve.methods import NoiseTolerantFairness
from labelsieve.methods.related.noise_tolerant_fairness import shrinkage


def gap(values, group):
    return values[group].mean() - values[~group].mean()


@pytest.fixture(scope="module")
def people():
    """X, y, the true group, and that group flipped at ρ₋ = 0.1 and ρ₊ = 0.3."""
    rng = np.random.default_rng(0)
    group = rng.random(8000) < 0.5
    X = rng.normal(size=(8000, 2)) + group[:, None] * [1.5, 5]
    y = X[:, 0] + 0.5 * rng.normal(size=8000) > 0.75
    return X, y, group, group ^ (rng.random(8000) < np.where(group, 0.3, 0.1))


@pytest.mark.parametrize("seed", range(5))
def test_flips_in_exact_counts_shrink_the_gap_by_the_factor(seed):
    rng = np.random.default_rng(seed)
    cells, (up, down) = rng.random((2, 2)), 0.45 * rng.random(2)  # group × prediction
    flipped = np.array([[1 - up, down], [up, 1 - down]]) @ cells
    true, seen = (np.diff(table[:, 1] / table.sum(axis=1))[0] for table in (cells, flipped))
    assert shrinkage(flipped[1].sum() / cells.sum(), up, down) == pytest.approx(seen / true)


@pytest.mark.parametrize(("rates", "true_gap"), [((0.1, 0.3), 0.15), (None, 0.15), ((0, 0), 0.24)])
def test_the_true_gap_meets_the_tolerance_only_if_it_is_scaled(people, rates, true_gap):
    X, y, group, recorded = people
    fair = NoiseTolerantFairness(tolerance=0.15, flip_rates=rates).fit(X, y, sensitive=recorded)
    positive = fair.predict_proba(X)[:, 1]
    assert gap(positive, recorded) == pytest.approx(fair.scaled_tolerance_)
    assert gap(positive, group) == pytest.approx(true_gap, abs=0.03)
    assert fair.score(X, y) > 0.7


def test_equal_opportunity_compares_the_positive_rows_whichever_group_leads(people):
    X, y, _, recorded = people
    fair = NoiseTolerantFairness(constraint="equal-opportunity", flip_rates=(0.3, 0.1))
    positive = fair.fit(X, y, sensitive=~recorded).predict_proba(X[y])[:, 1]
    scaled = 0.05 * shrinkage((~recorded)[y].mean(), 0.3, 0.1)
    assert gap(positive, recorded[y]) == pytest.approx(scaled)


def test_rows_asked_about_one_at_a_time_get_their_own_draws():
    group = np.arange(20) % 2
    fair = NoiseTolerantFairness(tolerance=0.5, flip_rates=(0, 0))
    fair.fit(group[:, None], group, sensitive=group)
    rates = [np.mean([fair.predict([[x]]) for _ in range(100)]) for x in (0, 1)]
    assert rates[1] - rates[0] == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize(
    ("settings", "given", "message"),
    [
        ({"tolerance": -1}, {}, "tolerance must be"),
        ({"constraint": "odds"}, {}, "constraint must be one of"),
        ({"flip_rates": 0.2}, {}, "two chances; got 0.2"),
        ({"flip_rates": (0.5, 0.5)}, {}, "cannot leave 50.0%"),
        ({"estimator": KNeighborsClassifier()}, {}, "sample_weight"),
        ({"estimator": LinearRegression()}, {}, "must be a classifier"),
        ({"estimator": LogisticRegression}, {}, "must be a classifier"),
        ({}, {}, "too little of the groups"),
        ({}, {"sensitive": [0, 1, 2] * 4}, "sensitive must hold two"),
        ({"constraint": "equal-opportunity"}, {"sensitive": [0, 1] * 6}, "both groups"),
    ],
)
def test_refusals(settings, given, message):
    data = {"X": np.ones((12, 1)), "y": [0, 1] * 6, "sensitive": [0, 0, 1, 1] * 3} | given
    with pytest.raises(InputError, match=message):
        NoiseTolerantFairness(**settings).fit(**data)
