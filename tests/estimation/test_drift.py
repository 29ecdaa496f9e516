"""The tests of drift keep their level, and the reference its bounds."""

import numpy as np
import pytest
from scipy import stats

from labelsieve._utils.statistics import discoveries
from labelsieve.estimation import shifts
from labelsieve.estimation.novelty import FEWEST_IN_CELL, Cells, cell_size
from labelsieve.estimation.slips import Slips, judge_parts


@pytest.mark.parametrize(("size", "usual_size"), [(10, 500), (200, 100), (300, 2000), (5000, 300)])
def test_the_same_source_is_seldom_taken_for_another(size, usual_size):
    rng, tails = np.random.default_rng(0), []
    for _ in range(300):
        usual = np.sort(rng.normal(size=usual_size))
        new, own = (shifts.conformal_p_values(x, usual) for x in (rng.normal(size=size), usual))
        tails.append(shifts.tail_grew(new, size, own, usual_size))
    assert np.mean(np.array(tails) < 0.025) < 0.045
    for share in (0.001, 0.05, 0.5, 0.99):
        new, usual = (rng.binomial(n, share, 20_000) / n for n in (size, usual_size))
        assert np.mean(shifts.share_moved(new, size, usual, usual_size) < 0.005) < 0.005


def test_a_share_that_rose_gets_about_fishers_p_value():
    exact = stats.fisher_exact([[30, 170], [100, 1900]], alternative="greater").pvalue
    assert exact / 2 < shifts.share_rose(np.array(0.15), 200, np.array(0.05), 2000) < 2 * exact


def test_a_slight_change_is_no_drift_however_many_rows_show_it():
    assert shifts.share_moved(np.array(0.32), 1e6, np.array(0.3), 1e4) == 1


def test_discoveries_are_those_of_benjamini_and_hochberg():
    p = np.random.default_rng(0).random(200) ** 2
    assert (discoveries(p, 0.25) == (stats.false_discovery_control(p) <= 0.25)).all()


@pytest.mark.parametrize("seed", range(6))
def test_no_cell_is_a_row_and_the_cells_are_bounded(seed):
    rng = np.random.default_rng(seed)
    count, width = rng.integers(40, 1500), rng.choice([3, 20, 2000])
    points = rng.normal(size=(count, width)).astype(np.float32)
    strata = rng.geometric(0.2, count) - 2  # some are rare, and some rows have none
    cells = Cells.of(points, width, strata, cell_size(points))
    assert len(cells.means) <= count / FEWEST_IN_CELL and cells.means.size <= 2**19
    assert min(np.abs(points - mean).max(axis=1).min() for mean in cells.means[:20]) > 1e-3
    assert cells.scores(points[:1] + 20)[0][0] > cells.scores(points)[0].max()


@pytest.mark.parametrize("power", [0.7, 1, 1.5])
@pytest.mark.parametrize("rate", [0, 0.2])
def test_a_batchs_noise_is_measured_though_the_model_is_too_sure_or_unsure(power, rate):
    rng, count = np.random.default_rng(0), 1000
    chances = rng.dirichlet(np.full(5, 0.1), count)
    truth = (chances.cumsum(axis=1) < rng.random((count, 1))).sum(axis=1)
    given = (truth + (wrong := rng.random(count) < rate) * rng.integers(1, 5, count)) % 5
    model = chances**power / (chances**power).sum(axis=1, keepdims=True)
    rest = np.arange(count), np.zeros(count, bool), Slips(np.ones(5), np.ones(5)), 0.05
    found = judge_parts(model, given, *rest).error_model
    estimate, low, high = found.rate(found.probabilities(), np.ones(count, bool))
    assert low <= wrong.mean() <= high and abs(estimate - wrong.mean()) < 0.04
