import numpy as np
import pytest
from scipy.special import expit

from labelsieve import InputError
from labelsieve.weak import estimate_prior
from labelsieve.weak.mark_model import fit_curve


def test_the_curve_of_the_marks_is_recovered():
    rng = np.random.default_rng(0)
    scores = rng.normal(5, 2, 20_000)
    marked = rng.random(20_000) < 0.3 * expit(1.5 * scores - 7)
    assert fit_curve(scores, marked)[:3] == pytest.approx((1.5, -7, 0.3), rel=0.1)


@pytest.mark.parametrize(
    ("settings", "share"), [({}, 0.5), ({"method": "bbe", "separate": True}, 700 / 1700)]
)
def test_the_share_of_positives(blobs, settings, share):
    X, _, truth = blobs(rows=2000, classes=2, noise=0, width=2)
    marks = truth * (np.cumsum(truth) <= 300)
    assert estimate_prior(X, marks, **settings) == pytest.approx(share, abs=0.04)


def test_marks_that_the_inputs_do_not_explain_give_no_estimate(marked):
    with pytest.raises(InputError, match="do not tell the 90 marked rows"):
        estimate_prior(marked[0], np.random.default_rng(0).permutation(marked[1]))
