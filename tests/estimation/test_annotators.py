import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from labelsieve.data.dataset import Votes
from labelsieve.estimation import annotators
from labelsieve.estimation.annotators import Panel
from labelsieve.learners.given_labels import GivenLabels


def panel(rows, voters, codes, count, classes):
    votes = Votes(*map(np.asarray, (rows, voters, codes)), ())
    return Panel(votes, GivenLabels(np.full(count, -1), np.zeros(count, bool), classes))


def cast(confusions, count=600):
    rng, classes = np.random.default_rng(0), len(confusions[0])
    truth = np.arange(count) % classes
    codes = [(rng.random((count, 1)) > np.cumsum(c, axis=1)[truth]).sum(1) for c in confusions]
    voters, rows = np.divmod(np.arange(count * len(confusions)), count)
    return panel(rows, voters, np.concatenate(codes), count, classes), truth


GOOD = 0.85 * np.eye(3) + 0.05
LOPSIDED = np.array([[0.2, 0.8, 0], [0, 1, 0], [0, 0, 1]])
CROWD = [GOOD, GOOD, LOPSIDED, np.full((3, 3), 1 / 3), np.eye(3)[[1, 1, 1]]]


def test_it_finds_each_confusion_and_beats_the_majority():
    model, truth = cast(CROWD)
    chances = model.posterior()
    assert (model.tally.toarray().argmax(axis=1) == truth).mean() < 0.85
    assert (chances.argmax(axis=1) == truth).mean() > 0.92
    np.testing.assert_allclose(model.quality(chances), [0.9, 0.9, 0.73, 0.33, 0.33], atol=0.06)
    cells, counts = model.confusions(chances)
    found = np.zeros((5, 3, 3))
    found[tuple(cells.T)] = counts
    np.testing.assert_allclose(found / found.sum(axis=2, keepdims=True), CROWD, atol=0.12)


def test_rules_that_name_one_class_or_abstain_are_believed():
    rng, truth = np.random.default_rng(0), np.arange(2000) % 4 // 3
    targets = np.array([0, 0, 0, 1, 1])
    voters, rows = np.nonzero(
        rng.random((5, 2000)) < np.where(targets[:, None] == truth, 0.4, 0.03)
    )
    model = panel(rows, voters, targets[voters], 2000, 2)
    tally = model.tally.toarray()
    unanimous = (tally > 0).sum(axis=1) == 1
    assert (model.posterior().argmax(axis=1) == tally.argmax(axis=1))[unanimous].all()


def test_blocks_change_nothing(monkeypatch):
    whole = cast(CROWD)[0].posterior()
    monkeypatch.setattr(annotators, "_CELLS_AT_ONCE", 100)
    np.testing.assert_allclose(cast(CROWD)[0].posterior(), whole, atol=1e-4)


def test_thousands_of_annotators_and_many_classes_need_little_memory():
    rows, voters = np.arange(6000) // 3, np.arange(6000) % 3000
    tracemalloc.start()
    model = panel(rows, voters, rows % 200, 2000, 200)
    chances = model.posterior()
    model.confusions(chances)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (chances.argmax(axis=1) == np.arange(2000) % 200).all()
    assert peak < 100e6  # a matrix for each annotator would take 480 MB


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=1, max_size=30))
def test_any_votes_give_distributions_whatever_their_order(lines):
    forward, backward = (panel(*zip(*o, strict=True), 5, 4) for o in (lines, lines[::-1]))
    chances = forward.posterior()
    np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(chances, backward.posterior(), atol=1e-2)


def test_shortlists_agree_with_all_classes_even_on_single_votes():
    rng, truth = np.random.default_rng(0), np.arange(1200) % 60
    voters, rows = np.nonzero(rng.random((4, 1200)) < [[1], [0.5], [0.5], [0.5]])
    codes = np.where(rng.random(len(rows)) < 0.2, rng.integers(60, size=len(rows)), truth[rows])
    labels = GivenLabels(truth, np.arange(1200) < 30, 60)
    whole, short = (Panel(Votes(rows, voters, codes, ()), labels, s) for s in (False, True))
    dense, listed = whole.posterior(), short.posterior()
    assert listed.values.shape == (1200, 8) and (listed[np.arange(30), truth[:30]] == 1).all()
    gaps = np.abs(dense - np.asarray(listed)).max(axis=1)
    assert gaps.mean() < 0.02 and gaps[whole.row_votes == 1].mean() < 0.04
    np.testing.assert_allclose(short.quality(listed), whole.quality(dense), atol=0.02)
