import numpy as np
import pytest

from labelsieve import InputError
from labelsieve.data.dataset import Votes
from labelsieve.methods import LeanCrowdsourcing
from labelsieve.methods.related.lean_crowdsourcing import estimate_skills, out_of_fold, posteriors


def votes(*lines):
    """Each line is a row, an annotator and a vote."""
    return Votes(*np.array(lines).T, names=(0, 1, 2))


@pytest.mark.parametrize(
    ("count", "belief", "risk"), [(2, 0.5, 1 / 82), (3, 0.5, 1 / 730), (1, 0.99, 1 / 892)]
)
def test_the_risk_after_agreeing_votes_of_skill_nine_tenths(count, belief, risk):
    agreeing, prior = votes(*[(0, a, 1) for a in range(count)]), np.log([[1 - belief, belief]])
    found = posteriors(agreeing, prior, np.full((3, 2), 0.9), np.array([0.3, 0.7]))
    assert found[0, 0] == pytest.approx(risk)


def test_wrong_votes_follow_the_shares_of_the_other_classes():
    skills, shares = np.array([[0.9], [0.6]]), np.array([0.5, 0.3, 0.2])
    found = posteriors(votes((0, 0, 0), (0, 1, 1)), np.log([[0.2, 0.2, 0.6]]), skills, shares)
    joint = [0.2 * 0.9 * 0.4 * 0.6, 0.2 * 0.1 * 5 / 7 * 0.6, 0.6 * 0.1 * 5 / 8 * 0.4 * 3 / 8]
    assert found[0] == pytest.approx(np.array(joint) / sum(joint))


def test_skills_shrink_towards_the_crowds_and_ignore_lone_votes():
    cast = votes((0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 1), (2, 2, 0))
    labels, crowd = np.array([0, 1, 0]), (15 * 0.8 + 3) / 19
    expected = [(10 * crowd + 2) / 12, (10 * crowd + 1) / 12, crowd]
    assert estimate_skills(cast, labels, 3, 0.8)[:, 0] == pytest.approx(expected)
    expected = [(10 * 13 / 17 + 0) / 11, (10 * 14 / 17 + 1) / 11]
    assert estimate_skills(cast, labels, 2, 0.8)[1] == pytest.approx(expected)


def test_the_classifier_cannot_confirm_a_vote_from_its_own_row_or_a_copy():
    rng = np.random.default_rng(0)
    X, labels = np.tile(rng.normal(size=(60, 100)), (2, 1)), np.tile(np.arange(60) % 2, 2)
    assert np.exp(out_of_fold(X, labels, 2, rng))[np.arange(120), labels].mean() < 0.6


def test_telling_inputs_save_votes_and_finished_rows_are_right(blobs):
    (X, _, truth), names, spent = blobs(rows=120), np.array(["x", "y", "z"]), []
    for inputs in (np.zeros_like(X), X):
        rng = np.random.default_rng(0)

        def ask(row, rng=rng):
            return rng.integers(20), names[(truth[row] + (rng.random() < 0.15)) % 3]

        crowd = LeanCrowdsourcing(max_votes=6).collect(inputs, ask, ["z", "x", "y"])
        counts = np.bincount(crowd.annotations_["row"])
        assert counts.max() <= 6 and ((crowd.risks_ <= 0.005) | (counts == 6)).all()
        assert (crowd.labels_ == names[truth]).mean() > 0.95
        spent.append(counts.sum())
    assert spent[1] < 0.7 * spent[0] and crowd.score(X, names[truth]) > 0.95
    partly = LeanCrowdsourcing().fit(X, crowd.annotations_.query("row >= 10"))
    assert (partly.labels_ == names[truth]).mean() > 0.95
    assert partly.wanted_.tolist() == np.flatnonzero(partly.risks_ > 0.005).tolist()


def test_a_bad_answer_is_refused_and_the_others_are_kept():
    crowd = LeanCrowdsourcing()
    with pytest.raises(InputError, match="one of 0, 1; got 2"):
        crowd.collect(np.eye(4), lambda row: ("a", row), [0, 1])
    assert crowd.annotations_["label"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({"max_risk": 1}, {}, "max_risk must be"),
        ({"prior_skill": 1}, {}, "prior_skill must be"),
        ({}, {"row": [0, 2]}, "rows that the data does not have"),
        ({}, {"label": [1, 1]}, "at least two"),
    ],
)
def test_refusals(settings, change, message):
    table = {"row": [0, 1], "annotator": ["a", "b"], "label": [0, 1]} | change
    with pytest.raises(InputError, match=message):
        LeanCrowdsourcing(**settings).fit([[0], [1]], table)


@pytest.mark.parametrize("answer", [0, "ab", (None, "a"), ("ann", ["a"]), ("ann", "a", 1)])
def test_an_answer_must_name_an_annotator_and_a_label(answer):
    with pytest.raises(InputError, match="ask must return an annotator and their label"):
        LeanCrowdsourcing().collect(np.eye(2), lambda _: answer, ["a", "b"])
