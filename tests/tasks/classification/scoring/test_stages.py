import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelsieve.estimation.flags import choose_flags
from labelsieve.estimation.rates import calibrate
from labelsieve.learners.given_labels import GivenLabels
from labelsieve.tasks.classification.posterior import suggest, true_class_posterior

T = np.array([[0.7, 0.3, 0.0], [0.0, 0.9, 0.1], [0.2, 0.0, 0.8]])


def test_the_posterior_reads_t_as_true_by_given():
    labels = GivenLabels(np.array([1, 1, -1]), np.array([False, True, False]), 3)
    belief = np.full((3, 3), 1 / 3, np.float32)
    expected = [[0.25, 0.75, 0], [0, 1, 0], [1 / 3] * 3]
    assert labels.posterior(belief, T) == pytest.approx(np.array(expected), abs=1e-6)
    assert labels.error_odds(belief, T)[0] == pytest.approx(np.log(1 / 3))


def test_t_is_recovered_from_an_exact_belief():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=6000)
    codes = (rng.random(6000)[:, None] > T.cumsum(axis=1)[truth]).sum(axis=1)
    found = GivenLabels(codes, np.zeros(6000, bool), 3).fit_by_em(np.eye(3)[truth])
    assert found == pytest.approx(T, abs=0.03)


@given(st.lists(st.floats(-60, 60), min_size=1, max_size=50), st.floats(0, 1))
def test_calibration_keeps_the_order_and_meets_the_count(scores, share):
    scores = np.sort(scores)
    errors = calibrate(scores, share * len(scores))
    assert (np.diff(errors) >= 0).all()
    assert errors.sum() == pytest.approx(share * len(scores), abs=1e-4)


def test_flags_need_a_better_class_and_are_fewer_where_the_set_may_be_clean():
    errors = np.array([0.9, 0.8, 0.45, 0.4, 0.35, 0.1])
    disputed = np.array([True, False, True, True, True, True])
    assert choose_flags(errors, disputed, 1).tolist() == [True, False, True, True, True, False]
    assert choose_flags(errors, disputed, 0.95).tolist() == [True, False, True, True, False, False]


def test_only_flagged_and_unlabelled_rows_get_another_label():
    codes, errors = np.array([1, 1, -1]), np.array([0.4, 0.4, 0])
    chances = true_class_posterior(np.full((3, 3), [0.3, 0.2, 0.5]), T, codes, errors)
    assert chances[0] == pytest.approx([0.4, 0.6, 0], abs=1e-4)
    assert suggest(chances, codes, np.array([True, False, False])).tolist() == [0, 1, 2]
