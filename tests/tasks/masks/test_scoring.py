import numpy as np
import pytest
from scipy import ndimage

import labelsieve
from labelsieve.estimation.rates import ErrorModel
from labelsieve.tasks.masks.counting import belief
from labelsieve.tasks.masks.scenes import VOID, regions
from labelsieve.tasks.masks.slips import SLIPS, slipped
from tests.tasks.masks.case import IMAGES, TRUTHS, decoded

QUICK = {"task": "masks", "effort": "fast", "image_encoder": "pixels"}


@pytest.mark.parametrize("seed", range(5))
def test_regions_are_each_classes_connected_pixels(seed):
    rng = np.random.default_rng(seed)
    mask = rng.choice(np.array([0, 1, 2, VOID], np.uint8), rng.integers(1, 15, 2))
    numbers, own = (
        regions(mask),
        sum((k + 1) * 1000 * (mask == k) + ndimage.label(mask == k)[0] for k in range(3)),
    )
    pairs = {*zip(numbers.ravel(), own.ravel(), strict=True)}
    assert len(pairs) == len(np.unique(numbers)) == len(np.unique(own))
    assert np.array_equal(numbers == 0, mask == VOID)


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_changes_a_mask_but_not_its_void(slip):
    rng = np.random.default_rng(0)
    for truth in TRUTHS[:10]:
        mask = np.where(rng.random(truth.shape) < 0.05, np.uint8(VOID), truth)
        new = slipped(mask, np.ones((4, 4)), rng, slip)
        assert (new != mask).any() and np.array_equal(new == VOID, mask == VOID)


@pytest.mark.parametrize(("rate", "spread"), [(0, 0.43), (0.1, 0.43), (0.4, 0.43), (0, 0.65)])
def test_the_interval_holds_the_rate_of_a_mixture(rate, spread):
    rng = np.random.default_rng(0)
    made, wrong = rng.lognormal(2, 0.5, 2000), np.arange(400) < 400 * rate
    scores = np.where(wrong, made[:400], (rng.lognormal(0.7, spread, 400) - 0.5).clip(0))
    model = ErrorModel.of(*belief(scores, made), central=True)
    found = model.rate(model.probabilities(), np.ones(400, bool))
    assert found.low <= rate <= found.high < rate + 0.15


def test_spills_are_found_and_trimmed():
    truths, y = TRUTHS[:40], TRUTHS[:40].copy()
    y[::10, :, :20] = ndimage.maximum_filter(y[::10, :, :20], (1, 7, 7))
    result = labelsieve.audit(IMAGES[:40], y, **QUICK)
    assert np.flatnonzero(result.rows["flagged"]).tolist() == [0, 10, 20, 30]
    assert result.rows["reason"][::10].str.contains("spill over class 0").all()
    mended = np.stack(result.rows["suggested"].map(decoded))
    assert (mended != truths).sum() < 0.05 * (y != truths).sum()
    after = result.with_reviews({row: truths[row] for row in range(11)})
    rows = 11 + np.flatnonzero(after.rows["flagged"][11:])
    assert result.rows["flagged"][rows].any()  # whose first suggestions may be reused
    assert after.rows["suggested"][rows].tolist() == after.record.model.suggest(rows)


def test_a_few_masks_that_agree_with_their_predictions_by_chance_are_not_judged():
    y = np.arange(30)[:, None, None] % 2 + 0 * TRUTHS[:30]
    assert not labelsieve.audit(IMAGES[:30], y, **QUICK).conclusive
