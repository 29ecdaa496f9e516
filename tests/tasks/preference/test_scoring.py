"""Reversals, cycles and biases, on pairs whose true order is known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, f1_score

import labelsieve
from labelsieve import InputError
from labelsieve.tasks.preference.patterns import find_cycles
from tests.tasks.cases import wrong_rows
from tests.tasks.preference.made_up import clear_pairs, reversed_in, tournaments

QUICK = {"task": "preference", "text_encoder": "none"}
X, TRUTH = tournaments(8)
WRONG = wrong_rows(len(X))
GIVEN = reversed_in(TRUTH, WRONG)


def swapped(frame):
    return frame.rename(columns={"a": "b", "b": "a"})


def vectors(count, seed):
    """Answers that occur once, and the first one's true lead."""
    points = np.random.default_rng(seed).normal(size=(2, count, 4))
    return pd.DataFrame({"a": list(points[0]), "b": list(points[1])}), np.subtract(*points)[:, 0]


@pytest.fixture(scope="module")
def result():
    return labelsieve.audit(X, GIVEN, **QUICK)


def test_other_comparisons_expose_a_reversal_that_the_words_do_not(result):
    low, high = result.noise_rate_interval
    assert f1_score(WRONG, result.rows["flagged"]) > 0.6 and 0 < low < 0.1 < high
    assert not labelsieve.audit(X, TRUTH, **QUICK).rows["flagged"].any()


def test_neither_a_pair_nor_its_group_nor_its_mirror_image_vouches_for_it():
    assert not labelsieve.audit(X, TRUTH, groups=X["prompt"], **QUICK).conclusive
    coins = reversed_in(TRUTH, np.random.default_rng(0).random(len(X)) < 0.5)
    twice = pd.concat([X, swapped(X)]), [*coins, *reversed_in(coins, True)]
    assert not labelsieve.audit(*twice, **QUICK).conclusive


def test_an_audit_does_not_depend_on_which_side_is_which(result):
    mirrored = labelsieve.audit(swapped(X), reversed_in(GIVEN, True), **QUICK)
    errors = (one.rows["error_probability"] for one in (result, mirrored))
    assert np.corrcoef(*errors)[0, 1] > 0.95


def test_reviews_tell_on_the_other_pairs_of_their_answers(tmp_path):
    (frame, truth), rng = tournaments(30, seed=1), np.random.default_rng(0)
    wrong, asked = rng.random((2, len(truth))) < [[0.1], [0.4]]
    labelsieve.audit(frame, reversed_in(truth, wrong), **QUICK).save(tmp_path / "audit")
    first = labelsieve.load_audit(tmp_path / "audit")
    after = first.with_reviews({row: truth[row] for row in np.flatnonzero(asked)})
    before, now = (
        average_precision_score(wrong[~asked], one.rows["error_probability"][~asked])
        for one in (first, after)
    )
    assert now > before + 0.02


def test_the_rate_is_found_where_each_prompt_has_just_four_answers():
    frame, truth = tournaments(500, answers=4)
    wrong = np.random.default_rng(0).random(len(truth)) < 0.1
    result = labelsieve.audit(frame, reversed_in(truth, wrong), **QUICK)
    assert result.noise_rate == pytest.approx(0.1, abs=0.05)
    coins = reversed_in(truth, np.random.default_rng(0).random(len(truth)) < 0.5)
    assert not labelsieve.audit(frame, coins, **QUICK).conclusive


def test_errors_on_close_pairs_are_counted_where_answers_recur():
    rng = np.random.default_rng(0)
    worths, (a, b) = rng.normal(size=150), rng.integers(150, size=(2, 1500))
    leads = worths[a] - worths[b]
    y = np.where(leads + rng.normal(0, 0.6, 1500) > 0, "a", "b")
    frame = pd.DataFrame({"a": a, "b": b}).map("item{}".format)
    rate = np.mean((y == "a") != (leads > 0))
    assert labelsieve.audit(frame, y, **QUICK).noise_rate == pytest.approx(rate, abs=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_hard_pairs_that_occur_once_are_not_called_wrong(seed):
    frame, leads = vectors(600, seed)
    y = np.where(leads + np.random.default_rng(9).normal(0, 1.5, 600) > 0, "a", "b")
    result = labelsieve.audit(frame, y, **QUICK)
    assert result.conclusive and not result.rows["flagged"].any()
    assert result.noise_rate_interval[0] == 0 and result.noise_rate_interval[1] > 0.15


@pytest.mark.parametrize("seed", range(5))
def test_every_cycle_is_one_and_every_row_on_one_is_counted(seed):
    rng = np.random.default_rng(seed)
    ends, signs = rng.integers(12, size=(2, 25)), rng.integers(-1, 2, 25)
    winners, losers = np.where(signs > 0, ends, ends[::-1])
    beats = np.zeros((12, 12))
    beats[winners[signs != 0], losers[signs != 0]] = 1
    reaches = np.linalg.matrix_power(beats + np.eye(12), 12) > 0
    count, cycles = find_cycles(ends, signs, rng.random(25))
    on_one = np.flatnonzero((signs != 0) & (winners != losers) & reaches[losers, winners])
    assert count == len(on_one) and set(cycles) == set(on_one)
    for row, rest in cycles.items():
        assert losers[[row, *rest]].tolist() == winners[[*rest, row]].tolist()


def test_cycles_are_named_in_reasons_and_the_report(result, tmp_path):
    row, *rest = result.summary()["cycles"][0]
    assert f"cycle with rows {', '.join(map(str, rest))}" in result.rows["reason"][row]
    result.save(tmp_path / "audit")
    assert "Its shortest cycle" in (tmp_path / "audit/report.html").read_text()


def test_a_bias_to_position_or_length_is_named_as_such():
    frame, truth = clear_pairs(400)
    hit = np.random.default_rng(0).random(400) < 0.3
    frame["a"] += np.random.default_rng(1).choice(["", " kadan" * 4], 400)
    frame["b"] += " kadan" * 2
    longer = np.where(frame["a"].str.len() > frame["b"].str.len(), "a", "b")

    def biases(y):
        result = labelsieve.audit(frame, y, **QUICK)
        return [note.split()[0] for note in result.warnings if " bias: " in note]

    assert biases(reversed_in(truth, hit)) == []
    assert biases(np.where(hit, "a", truth)) == ["Position"]
    assert biases(np.where(hit, longer, truth)) == ["Length"]


def test_the_model_knows_no_position_and_remembers_answers(tmp_path):
    first = TRUTH == "a"
    ordered = X.assign(a=X["a"].where(first, X["b"]), b=X["b"].where(first, X["a"]))
    seen = np.arange(len(X)) % 5 > 0
    model = labelsieve.RobustClassifier(**QUICK).fit(ordered[seen], ["a"] * seen.sum())
    model.save(tmp_path / "model")
    chances = labelsieve.load(tmp_path / "model").predict_proba(X)
    np.testing.assert_allclose(chances, model.predict_proba(swapped(X))[:, ::-1], atol=1e-6)
    assert model.score(X[~seen], TRUTH[~seen]) > 0.8
    assert np.abs(chances[~seen] - 0.5).mean() > 0.15


def test_a_users_predictions_may_be_probabilities_or_rewards():
    frame, leads = vectors(300, 0)
    y = reversed_in(np.where(leads > 0, "a", "b"), wrong_rows())
    first, rewards = 1 / (1 + np.exp(-leads)), {"reward_b": 0 * leads + 3, "reward_a": leads + 3}
    with_ties = pd.DataFrame({"p_tie": 0.2, "p_b": 0.8 * (1 - first), "p_a": 0.8 * first})
    forms = first, np.column_stack([first, 1 - first]), pd.DataFrame(rewards), with_ties
    errors = [labelsieve.audit(frame, y, pred_probs=one, **QUICK).rows for one in forms]
    for rows in errors:
        np.testing.assert_allclose(*(r["error_probability"] for r in (rows, errors[0])), atol=1e-3)
        assert f1_score(wrong_rows(), rows["flagged"]) > 0.9
    with pytest.raises(InputError, match="swapped"):
        labelsieve.audit(frame, y, pred_probs=1 - first, **QUICK)


@pytest.mark.parametrize("count", [2, 5, 12])
def test_a_handful_of_pairs_is_not_judged(count):
    frame, truth = clear_pairs(count)
    for trusted in (None, [True] * count):
        assert not labelsieve.audit(frame, truth, trusted=trusted, **QUICK).rows["flagged"].any()
