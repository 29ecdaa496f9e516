import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone

from labelsieve import InputError
from labelsieve.beyond import DCIC, Butterfly

X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["u", "v"])
Y = np.where(X.u > 0, "yes", "no")
MODELS = [
    Butterfly(0.1, rounds=2, steps=2),
    DCIC(np.eye(2), epochs=1),
    DCIC(np.eye(2), components=1, epochs=1),
]


@pytest.mark.parametrize("model", MODELS)
def test_a_fit_follows_its_own_seed_whatever_the_units_and_can_be_pickled(model):
    state = torch.get_rng_state()
    first = clone(model).fit(X, Y, target=X + 1)
    second = clone(model).fit(X * [1e6, 1], Y, target=(X + 1) * [1e6, 1])
    assert torch.equal(state, torch.get_rng_state())
    copy = pickle.loads(pickle.dumps(first))
    assert copy.predict_proba(X) == pytest.approx(second.predict_proba(X * [1e6, 1]), abs=1e-4)
    assert set(copy.predict(X)) <= {"yes", "no"}


@pytest.mark.parametrize("model", MODELS[:2])
@pytest.mark.parametrize(
    "changes, message",
    [
        ({"X": X.where(X > -1)}, "X must be rows of finite numbers.*NaN"),
        ({"target": X[["v", "u"]]}, "target must have.*columns in order"),
        ({"target": X[:0]}, "target must be.*0 sample"),
        ({"y": Y[1:]}, "39 values for 40 rows"),
        ({"y": ["a"] * 40}, "at least two"),
        ({"y": X.u}, "y must hold classes"),
        ({"y": [np.nan, *Y[1:]]}, "row 0 has none"),
    ],
)
def test_refusals(model, changes, message):
    with pytest.raises(InputError, match=message):
        clone(model).fit(**{"X": X, "y": Y, "target": X} | changes)
