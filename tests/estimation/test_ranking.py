import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from labelsieve.estimation import ranking, sketches
from labelsieve.estimation.ranking import Suspects, refit
from labelsieve.features import Features

ROWS = 600
TOPIC, GIVEN = np.arange(ROWS) % 6, np.arange(ROWS) // 6 % 2
WRONG = (TOPIC == 0) & (GIVEN == 1)


def features(kind):
    rng = np.random.default_rng(0)
    points = np.hstack([3 * np.eye(6)[TOPIC], rng.random((ROWS, 94)) < 0.05]).astype(np.float32)
    if kind == "dense":
        return Features(ROWS, {"a": points[:, :3], "b": points[:, 3:]})
    return Features(ROWS, sparse={"words:text": sparse.csr_matrix(points)})


def sketched(kind):
    rng = np.random.default_rng(0)
    return sketches.sketch_dense(features(kind), rng), sketches.sketch_words(features(kind), rng)


def suspects(kind="dense"):
    return Suspects(np.full(ROWS, 0.1), np.empty((ROWS, 0)), GIVEN, 1 - GIVEN, *sketched(kind))


@pytest.mark.parametrize("kind", ["dense", "words"])
def test_one_answer_exposes_similar_rows_with_the_same_label(kind):
    odds = refit(suspects(kind), np.array([6]), np.array([True]))
    others = np.arange(ROWS) != 6
    assert odds[WRONG & others].min() > odds[~WRONG].max()


def test_a_rows_own_answer_barely_moves_its_odds():
    answered = np.arange(0, ROWS, 7)
    odds = refit(suspects(), answered, WRONG[answered])
    without = refit(suspects(), answered[1:], WRONG[answered[1:]])
    flipped = refit(suspects(), answered, WRONG[answered] | (answered == 0))
    assert expit([odds[0], flipped[0]]) == pytest.approx(expit(without[0]), abs=0.01)


def test_answers_beyond_the_landmarks_still_teach(monkeypatch):
    monkeypatch.setattr(ranking, "_LANDMARKS", (20, 20))
    chances = expit(refit(suspects(), np.arange(400), WRONG[:400]))[400:]
    assert chances[WRONG[400:]].min() > 0.5 > chances[~WRONG[400:]].max()


@pytest.mark.parametrize("kind", ["dense", "words"])
def test_nearest_rows_share_the_topic(kind):
    near = sketches.nearest(sketched(kind), 4, 20)
    assert len(near) == 20 and 4 not in near and set(TOPIC[near]) == {4}
    assert len(sketches.nearest(sketched(kind), 4, 10**6)) == ROWS - 1


def test_sketches_narrow_as_rows_grow(monkeypatch):
    monkeypatch.setattr(sketches, "_MAX_NUMBERS", 20 * ROWS)
    dense, _ = sketched("dense")
    assert dense.shape == (ROWS, 20) and dense.dtype == np.float16
