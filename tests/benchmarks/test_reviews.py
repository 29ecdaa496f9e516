import numpy as np
import pandas as pd

from benchmarks import reviews
from labelsieve import audit


def test_a_session_is_scored_and_summed_up():
    rng, gold = np.random.default_rng(0), np.arange(600) % 2
    y = np.where(rng.random(600) < 0.3, 1 - gold, gold)
    first = audit(rng.normal(size=(600, 2)) + 2 * gold[:, None], y)
    one, other = (reviews.simulate(first, y, gold, seed) for seed in (0, 1))
    assert one["error"] != other["error"] and one["error"] < 0.1
    assert one["found"] > one["noise"] == (y != gold).mean()

    sets = pd.DataFrame([one | {"width": 0.3}, other | {"width": 0.1}], dtype=float)
    assert "at a width of .200" in reviews.quality(sets)
