import numpy as np
import pytest
from scipy import sparse

from labelsieve.features import Features
from labelsieve.methods import preparing
from tests.methods.stepping import close


def feature_matrix(features):
    return preparing.Layout.fit(features).matrix(features)


def test_a_narrow_block_is_not_drowned_and_word_counts_yield_to_an_embedding():
    rng = np.random.default_rng(0)
    widths = {"table": 4, "text:a:b:0": 400}
    dense = {key: rng.standard_normal((500, width), np.float32) for key, width in widths.items()}
    words = sparse.csr_matrix(rng.random((500, 30)) < 0.1, dtype=np.float32)
    variances = feature_matrix(Features(500, dense, {"words:a:b": words})).var(axis=0)
    assert len(variances) == 404 and variances.mean() == pytest.approx(1, abs=0.05)
    assert variances[:4].sum() / variances[4:].sum() == pytest.approx(0.1, rel=0.15)
    assert feature_matrix(Features(500, dense, {"words:a": words})).shape == (500, 434)


def test_a_wide_sparse_block_becomes_its_commonest_columns_leading_directions(monkeypatch):
    monkeypatch.setattr(preparing, "PROJECTED_WIDTH", 3)
    monkeypatch.setattr(preparing, "MAX_PROJECTED_COLUMNS", 6)
    rng = np.random.default_rng(0)
    counts = rng.random((200, 9), np.float32) * (rng.random((200, 9)) < [0.05, 0.9, 0.9] * 3)
    block, common = sparse.csr_matrix(counts), counts[:, np.arange(9) % 3 > 0]
    leading = common @ np.linalg.svd(common)[2][:3].T
    leading -= leading.mean(0)
    found = feature_matrix(Features(200, {}, {"words:a": block}))
    close(abs(found), abs(leading) / leading.std(), atol=1e-3)
    assert feature_matrix(Features(200, {}, {"words:a": block[:, :6]})).shape == (200, 6)
    assert preparing.Projection.fit(block, 0, whole=True).apply(block).shape == (200, 9)


def test_a_blocks_share_of_the_variance_is_the_root_of_its_width():
    dense = {"table": np.ones((1, 1), np.float32), "vector": np.ones((1, 9), np.float32)}
    close(feature_matrix(Features(1, dense)) ** 2, [[2.5] + [7.5 / 9] * 9])
    assert feature_matrix(Features(3)).shape == (3, 0)
