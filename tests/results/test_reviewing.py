import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelsieve import DROP, AuditResult, InputError, RobustClassifier, audit, load_audit
from labelsieve.api.datasets import make_dataset
from labelsieve.tasks.classification.fitting import reviewed_dataset

ROWS, UNLABELLED = 450, 449
CLASSES = np.array(["ant", "bee", "cow"], object)
RNG = np.random.default_rng(0)
TRUE = np.arange(ROWS) % 3
X = pd.DataFrame(RNG.normal(size=(ROWS, 3)) + 4 * np.eye(3)[TRUE], index=np.arange(ROWS)[::-1] // 2)
# A rule calls a separate kind of ant a bee, every time, so the audit alone cannot see it.
RULED = (TRUE == 0) & (np.arange(ROWS) % 9 == 0)
X[3] = RNG.normal(size=ROWS) + 8 * RULED
GOLD = CLASSES[TRUE]
Y = CLASSES[(TRUE + (RULED | (RNG.random(ROWS) < 0.1))) % 3]
Y[UNLABELLED] = None
WRONG = (Y != GOLD)[:UNLABELLED]
TRUSTED = (np.arange(ROWS) < 10) & (Y == GOLD)


@pytest.fixture(scope="module")
def first():
    return audit(X, Y, trusted=TRUSTED)


@pytest.fixture(scope="module")
def reviewed(first):
    result = first
    for _ in range(4):
        result = answer(result, result.next_to_review(20))
    return result


def answer(result, rows):
    return result.with_reviews({row: GOLD[row] for row in rows})


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.rows, other.rows)
    assert (one.summary(), one.reviews) == (other.summary(), other.reviews)
    assert one.next_to_review(9) == other.next_to_review(9)


def test_the_queue_offers_each_open_row_once(reviewed):
    queue = reviewed.next_to_review(10**6, skip=[20, 21])
    closed = {20, 21, UNLABELLED, *reviewed.reviews, *np.flatnonzero(TRUSTED)}
    assert sorted(queue) == sorted(set(range(ROWS)) - closed)
    assert reviewed.next_to_review(7, skip=[20, 21]) == queue[:7]
    assert WRONG[list(reviewed.reviews)].mean() > 1.5 * WRONG.mean()
    assert reviewed.draw_chances.sum() == pytest.approx(1)
    assert not reviewed.draw_chances[TRUSTED].any()


def test_the_seed_draws_the_sample(first):
    other = audit(X, Y, trusted=TRUSTED, random_state=1)
    assert len(set(other.next_to_review(40)) - set(first.next_to_review(40))) > 10


def test_answers_reveal_what_the_audit_missed(first, reviewed):
    low, high = reviewed.noise_rate_interval
    assert first.noise_rate < low < high < low + 0.18
    hidden = RULED & ~reviewed.trusted
    assert first.rows["flagged"][hidden].mean() < 0.2
    assert (reviewed.rows["suggested"][hidden] == "ant").mean() > 0.8
    assert reviewed.transition.loc["ant", "bee"] > first.transition.loc["ant", "bee"] + 0.15
    errors = reviewed.rows["error_probability"].to_numpy()
    assert errors[:UNLABELLED].mean() == pytest.approx(reviewed.noise_rate)
    assert reviewed.errors_remaining == pytest.approx(errors[~reviewed.trusted].sum())
    assert RULED[first.similar(9, 8)].all()


def test_over_many_draws_the_answers_measure_what_the_audit_missed(first):
    starts = [first.evidence | {"first_draw": np.array(k / 12)} for k in range(12)]
    drawn = [AuditResult(replace(first.record, evidence=evidence)) for evidence in starts]
    rates = np.array([answer(one, one.next_to_review(80)).review_model.noise_rate for one in drawn])
    assert rates[:, 0].mean() == pytest.approx(WRONG.mean(), abs=0.025)
    assert ((rates[:, 1] < WRONG.mean()) & (WRONG.mean() < rates[:, 2])).sum() >= 9


def test_each_kind_of_answer_is_written_into_its_row(first):
    right, wrong = np.flatnonzero(~WRONG)[20:22], np.flatnonzero(WRONG)[5]
    answers = {right[0]: GOLD[right[0]], wrong: GOLD[wrong], right[1]: DROP, UNLABELLED: "ant"}
    result = first.with_reviews(answers)
    rows = result.rows.iloc[list(answers)]
    assert rows["error_probability"].tolist() == [0, 1, 1, 0]
    assert rows["flagged"].tolist() == [False, True, True, False]
    assert rows["suggested"].tolist() == [GOLD[right[0]], GOLD[wrong], None, "ant"]
    assert rows["reason"].str.startswith("A reviewer").all()
    assert result.reviews == answers and result.trusted[list(answers)].all()
    assert result.rows["given"].equals(first.rows["given"])
    assert result.noise_rate == pytest.approx(first.noise_rate, abs=0.02)
    assert not first.reviews and (first.trusted == TRUSTED).all()


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.randoms(), st.integers(0, 80))
def test_order_batches_and_withdrawn_answers_change_nothing(first, reviewed, random, cut):
    rows = random.sample(list(reviewed.reviews), 80)
    extra = reviewed.next_to_review(1)[0]
    partly = answer(first, rows[:cut]).with_reviews({extra: DROP, rows[-1]: DROP})
    assert_same(answer(partly, [*rows[cut:], rows[-1]]).with_reviews({extra: None}), reviewed)


def test_withdrawing_every_answer_restores_the_audit(first, reviewed):
    assert_same(reviewed.with_reviews(dict.fromkeys(reviewed.reviews)), first)


def test_picked_errors_do_not_inflate_the_rate(first, reviewed):
    picked = [row for row in np.flatnonzero(WRONG) if row not in reviewed.reviews][:30]
    assert answer(reviewed, picked).noise_rate == pytest.approx(reviewed.noise_rate, abs=0.02)
    alone = answer(first, np.flatnonzero(first.rows["flagged"]))
    assert alone.noise_rate == pytest.approx(first.noise_rate, abs=0.02)
    assert not alone.review_model.measured


def test_reviewing_everything_is_exact(first):
    result = answer(first, range(ROWS))
    assert result.noise_rate_interval == (result.noise_rate, result.noise_rate)
    assert result.noise_rate == pytest.approx(WRONG.mean())
    assert result.errors_remaining == 0 and result.next_to_review(5) == []
    assert result.true_accuracy(Y) == pytest.approx([1 - WRONG.mean()] * 3)


def test_true_accuracy_sees_through_the_labels(first, reviewed):
    copier, perfect = reviewed.true_accuracy(Y), reviewed.true_accuracy(GOLD)
    assert copier.low < 1 - WRONG.mean() < copier.high < perfect.low
    assert perfect.high > 0.99
    assert first.true_accuracy(GOLD).interval == pytest.approx((TRUSTED.sum() / UNLABELLED, 1))


def test_reviews_measure_the_noise_where_the_inputs_say_nothing():
    blind = audit(np.random.default_rng(1).normal(size=(ROWS, 2)), Y)
    result = answer(blind, blind.next_to_review(100))
    assert result.conclusive and not blind.conclusive
    assert result.noise_rate == pytest.approx(WRONG.mean(), abs=0.08)


def test_probabilities_alone_and_merged_spellings_can_be_reviewed():
    labels = np.where(np.arange(ROWS) == 0, "Ant", GOLD)
    result = audit(None, labels, pred_probs=0.7 * np.eye(3)[TRUE] + 0.1)
    assert result.with_reviews({1: "Ant"}).reviews == {1: "ant"}
    assert (TRUE[result.similar(1, 5)] == 1).all()


def test_a_saved_audit_goes_on_identically(reviewed, tmp_path):
    result = reviewed.with_reviews({30: DROP})
    result.save(tmp_path / "audit")
    loaded = load_audit(tmp_path / "audit")
    assert_same(loaded, result)
    assert_same(answer(loaded, range(40, 50)), answer(result, range(40, 50)))
    summary = json.loads((tmp_path / "audit" / "summary.json").read_text())
    assert summary["noise_rate_interval"] == list(result.noise_rate_interval)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.with_reviews({ROWS: "ant"}), "from 0 to 449"),
        (lambda r: r.with_reviews({-1: "ant"}), "not a row"),
        (lambda r: r.with_reviews({"3": "ant"}), "not a row"),
        (lambda r: r.with_reviews({3: "drop"}), "'drop' is not a class"),
        (lambda r: r.with_reviews({3: ["ant"]}), "not a class"),
        (lambda r: r.with_reviews({3: np.nan}), "not a class"),
        (lambda r: r.with_reviews(["ant"]), "as a dict"),
        (lambda r: r.next_to_review(-1), "whole number"),
        (lambda r: r.similar(ROWS), "not a row"),
        (lambda r: r.true_accuracy(GOLD[:5]), "5 values for 450 rows"),
        (lambda r: r.true_accuracy(TRUE), "No prediction is a class"),
    ],
)
def test_bad_input_is_refused(first, call, message):
    with pytest.raises(InputError, match=message):
        call(first)


def test_training_takes_answers_as_trusted_and_leaves_out_dropped_rows(first, reviewed):
    dataset, result = make_dataset(X, Y), reviewed.with_reviews({30: DROP})
    corrected = reviewed_dataset(dataset, result)
    rows = [row for row in result.reviews if row != 30]
    assert (corrected.labels.codes[rows] == TRUE[rows]).all() and corrected.trusted[rows].all()
    assert corrected.labels.codes[30] < 0 <= dataset.labels.codes[30]

    before, after = (RobustClassifier().fit_dataset(dataset, audit=a) for a in (first, result))
    assert before.score(X[RULED], GOLD[RULED]) < 0.5 < after.score(X[RULED], GOLD[RULED])
    assert after.noise_rate_ == result.noise_rate


@pytest.mark.parametrize("method", ["auto", "ce"])
def test_training_survives_a_class_that_was_reviewed_away(first, method):
    result = first.with_reviews(dict.fromkeys(np.flatnonzero(Y == "cow").tolist(), DROP))
    model = RobustClassifier(method).fit_dataset(make_dataset(X, Y), audit=result)
    assert set(model.predict(X)) == {"ant", "bee"}
    assert model.noise_rate_ == result.noise_rate
