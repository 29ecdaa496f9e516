import numpy as np
import pytest

from labelsieve import InputError
from labelsieve.weak import NonNegativePU, UnbiasedUU


@pytest.mark.parametrize(
    "model", [NonNegativePU(prior=np.array([0.3, 0.7])), UnbiasedUU(shares={"a": [0.2], "b": 0.9})]
)
def test_a_share_is_one_number(model):
    with pytest.raises(InputError, match="must be a number"):
        model.plan()


def test_score_refuses_truths_that_name_no_class():
    truth = np.arange(60) % 2
    X = np.random.default_rng(0).normal(5 * truth[:, None], 1, (60, 2))
    marks = np.where(truth * (np.arange(60) < 40), "spam", "")
    model = NonNegativePU(prior=0.5, epochs=20).fit(X, marks)
    assert model.score(X, np.where(truth, "spam", "ham")) > 0.9
    with pytest.raises(InputError, match="classes are 'not spam', 'spam'"):
        model.score(X, truth)
