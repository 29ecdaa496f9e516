import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import labelsieve
from labelsieve import InputError
from labelsieve.methods import CoTeaching
from labelsieve.tasks.classification.by_method import error_probabilities


def test_a_methods_own_verdict(blobs, tmp_path):
    X, y, truth = blobs()
    wrong = y != truth
    trusted, labels = np.arange(300) == wrong.argmax(), [*y[:-1], None]
    method = CoTeaching(noise_rate=wrong.mean())
    result = labelsieve.audit(X, labels, trusted=trusted, method=method, options={"epochs": 10})
    rows, flagged = result.rows, result.rows["flagged"].to_numpy()
    assert wrong[flagged].mean() > 0.85 and flagged[wrong].mean() > 0.85
    assert not flagged[trusted].any() and not flagged[-1] and rows["suggested"][299] == truth[-1]
    assert (rows["suggested"] == truth)[flagged].mean() > 0.85
    assert rows["error_probability"].sum() == pytest.approx(flagged.sum())
    assert result.issues()["flagged"][: flagged.sum()].all()
    assert rows["reason"][flagged].str.contains("co-teaching").all()
    assert any("in-sample" in warning for warning in result.warnings)
    result.save(tmp_path / "audit")
    assert labelsieve.load_audit(tmp_path / "audit").noise_rate == result.noise_rate


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "ce"}, "does not judge.*co-teaching"),
        ({"method": "co-teaching", "options": {"validation": 0.1}}, "validation"),
        ({"method": "co-teaching", "pred_probs": np.eye(3)}, "not both"),
        ({"options": {"ramp": 1}}, "ramp"),
    ],
)
def test_refusals(blobs, settings, message):
    with pytest.raises(InputError, match=message):
        labelsieve.audit(*blobs()[:2], **settings)


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=50), st.floats(0, 1))
def test_probabilities_keep_the_order_and_the_count(scores, share):
    scores, count = np.sort(scores), round(share * len(scores))
    errors = error_probabilities(scores, count)
    assert errors.sum() == pytest.approx(count, abs=1e-4)
    assert (np.diff(errors) >= 0).all() and ((errors >= 0) & (errors <= 1)).all()
