import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelsieve import InputError
from labelsieve.beyond import maxent_irl
from labelsieve.beyond.demonstrations.max_entropy import penalty_matrix

# From any state, one action leads to state 1 and the other to state 2.
ROUTES = {"transitions": [np.eye(3)[1:]] * 3, "features": np.eye(3), "expert": [[0, 1]]}


def gap(**options):
    """Between the rewards of the two routes."""
    theta, _ = maxent_irl(**ROUTES, **options)
    return (theta[1] - theta[2]) / 2


@given(st.integers(0, 1000))
def test_the_penalty_sums_over_pairs(seed):
    rng = np.random.default_rng(seed)
    f, s, theta = rng.random((4, 3)), rng.random((4, 4)), rng.normal(size=3)
    pairs = sum(s[a, b] * (theta @ (f[a] - f[b])) ** 2 for a, b in np.ndindex(4, 4))
    assert theta @ penalty_matrix(f, s) @ theta == pytest.approx(pairs / 4)


@pytest.mark.parametrize("penalty", [0.3, 3, 1e4])
def test_the_gap_settles_where_the_penalty_balances_the_likelihood(penalty):
    found = gap(unlabelled=[[0, 2]], similarity=lambda a, b: 1, penalty=penalty)
    assert 1 / (1 + np.exp(found)) == pytest.approx(penalty * found, rel=1e-4)


def test_without_the_penalty_the_gap_widens_up_to_the_bound():
    assert 0 < gap(steps=10) < gap(steps=50) == gap(steps=50, unlabelled=[[0, 2]], penalty=0)
    assert gap(theta_max=0.5) == pytest.approx(0.5)


def test_the_policy_matches_the_experts_features():
    _, policy = maxent_irl(**ROUTES | {"expert": [[0, 1]] * 3 + [[0, 2]]})
    assert policy[0] == pytest.approx([0.75, 0.25], abs=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": np.ones((3, 2, 3))}, "sum to 1"),
        ({"transitions": np.ones((2, 3, 3)) / 3}, "states, actions, states"),
        ({"features": 2 * np.eye(3)}, "from 0 to 1"),
        ({"expert": []}, "at least one"),
        ({"expert": [[0, -1]]}, "from 0 to 2"),
        ({"unlabelled": [[0, 1, 1]]}, "one length"),
        ({"similarity": [[-1]]}, "at least 0"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(InputError, match=message):
        maxent_irl(**ROUTES | change)
