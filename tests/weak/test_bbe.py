import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelsieve import InputError
from labelsieve.weak import best_bin_estimate

SCORES = st.lists(st.integers(0, 12), min_size=1, max_size=60)


@given(SCORES, SCORES, st.integers(1, 30))
def test_the_formula(positives, unlabelled, copies):
    p, u = np.repeat(positives, copies), np.repeat(unlabelled, copies)
    epsilon = 1.5 * (np.sqrt(np.log(20) / 2 / len(p)) + np.sqrt(np.log(20) / 2 / len(u)))
    shares = [((u >= t).mean(), (p >= t).mean()) for t in range(max(p) + 1)]
    q_u, q_p = min(shares, key=lambda q: (q[0] + epsilon) / q[1])
    assert best_bin_estimate(p, u, delta=0.2, gamma=0.5) == pytest.approx(min(1, q_u / q_p))


def test_it_finds_the_share_on_any_scale():
    rng = np.random.default_rng(0)
    p, u = rng.normal(3, 1, 2000), rng.normal(3 * (np.arange(2000) < 600))
    assert best_bin_estimate(p, u) == pytest.approx(0.3, abs=0.03)
    assert best_bin_estimate(np.exp(p), np.exp(u)) == best_bin_estimate(p, u)


@pytest.mark.parametrize("scores", [[], [1, np.nan], [[1, 2]], ["high"]])
def test_it_refuses_what_are_no_scores(scores):
    with pytest.raises(InputError, match="unlabelled_scores must be"):
        best_bin_estimate([1, 2], scores)
