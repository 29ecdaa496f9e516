"""What the systems with an interface of their own make of a caller's arrays."""

import numpy as np
import pandas as pd
import pytest

from labelsieve import InputError
from labelsieve.methods import LeanCrowdsourcing, NoiseTolerantFairness, ReportingBias, RobustGAN
from labelsieve.methods.parts.standalone import Columns, coded

X, Y = pd.DataFrame({"u": np.arange(8.0), "v": [True, False] * 4}), np.arange(8) // 4
VOTES = {"row": range(8), "annotator": ["ann"] * 8, "label": Y}


@pytest.mark.parametrize(
    "fit",
    [
        lambda X: RobustGAN("rac-gan", transition=np.eye(2), steps=1).fit(X, Y).predict_proba,
        lambda X: NoiseTolerantFairness(flip_rates=(0, 0)).fit(X, Y, sensitive=Y).predict_proba,
        lambda X: LeanCrowdsourcing().fit(X, VOTES).predict_proba,
        lambda X: ReportingBias().fit_tags(X, np.eye(2)[Y], epochs=1).presence,
    ],
)
def test_columns_in_another_order_and_ragged_rows_are_refused(fit):
    predict = fit(X)
    assert predict(X) == pytest.approx(predict(X.to_numpy(float)))
    with pytest.raises(InputError, match="in order: 'u', 'v'; got 'v', 'u'"):
        predict(X[["v", "u"]])
    with pytest.raises(InputError, match="X must be rows of finite numbers"):
        fit([[0, 1], [2]])


def test_images_may_come_flat_but_not_with_their_axes_swapped():
    images = np.arange(12).reshape(2, 2, 3)
    columns = Columns(images)
    assert (columns.read(images) == columns.read(images.reshape(2, 6))).all()
    with pytest.raises(InputError, match=r"shape, \(2, 3\); got \(3, 2\)"):
        columns.read(images.mT)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        *((["a", gap, "b"], "row 1 has none") for gap in ("", np.nan, None, pd.NA)),
        ([[0, 1], [2]], "names or numbers"),
        (np.linspace(0, 1, 30), "30 different measurements"),
    ],
)
def test_what_is_no_class_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        coded(values, "y")
