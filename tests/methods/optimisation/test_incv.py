from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from labelsieve.methods.optimisation.incv import (
    INCV,
    Sieve,
    SievedStage,
    leftover_rate,
    rate_from_agreement,
)
from labelsieve.training import Clock
from tests.methods.paper import ce, lowest, onehot
from tests.methods.stepping import Step, small_run


@given(st.floats(0, 0.49), st.integers(1, 99))
def test_the_noise_rate_formula_inverts(rate, others):
    agreement = (1 - rate) ** 2 + rate**2 / others
    assert rate_from_agreement(agreement, others) == pytest.approx(rate, abs=1e-9)
    assert leftover_rate(rate, others) == pytest.approx(rate**2 / others / agreement)
    assert rate_from_agreement(0, others) == pytest.approx(others / (others + 1))


def test_no_row_is_judged_by_a_model_that_saw_its_group(skewed_run):
    run, wrong = skewed_run(trusted=10)
    run.rows = replace(run.rows, groups=torch.arange(240) // 3)
    sieve, judged = Sieve(run, INCV()), []
    sift = sieve.sift

    def watched(held, seen):
        assert not torch.isin(run.rows.groups[held], run.rows.groups[seen]).any()
        judged.append(held)
        sift(held, seen)

    sieve.sift = watched
    sieve.round()
    assert sorted(torch.cat(judged).tolist()) == list(range(10, 240))
    sieve.round()
    discarded = ~(sieve.selected | sieve.candidates)
    assert not (sieve.selected & sieve.candidates).any() and sieve.selected[:10].all()
    assert wrong[sieve.selected].float().mean() < 0.15 and wrong[discarded].float().mean() > 0.8


def test_a_discard_count_of_zero_discards_nothing(make_run):
    sieve = Sieve(make_run(), INCV())
    sieve.rate = 0.0
    sieve.round()
    assert sieve.candidates.any() and (sieve.selected | sieve.candidates).all()


def test_candidates_join_late_and_add_no_places(make_run):
    sieve, index = Sieve(make_run(), INCV()), torch.arange(120)
    sieve.rate, sieve.selected, sieve.candidates = 0.0, index < 60, index >= 100
    stage = SievedStage(sieve.run, sieve)
    for epoch, rows, kept in ((0, 60, 32), (50, 80, 24)):
        stage.clock = Clock(epoch, 100)
        assert (len(stage.start_epoch()), stage.kept(32)) == (rows, kept)


@pytest.mark.parametrize(("shape", "others"), [("symmetric", 2), ("pair", 1)])
def test_each_half_selects_what_its_judge_predicts_and_discards_the_worst(shape, others):
    s = Step(INCV(rounds=1, round_length=0.3, noise_shape=shape), rows=200)
    selected, discarded, losses, rate = s.all_trusted.clone(), torch.zeros(200).bool(), 0, None
    for training in s.trainings[:2]:
        held = ~torch.isin(torch.arange(200), training.rows)
        p = training.stage.net(s.everything.plain).softmax(1).detach()
        agrees, losses = held & (p.argmax(1) == s.labels), losses + held * ce(p, s.labels)
        rate = rate or rate_from_agreement((agrees.sum() / held.sum()).item(), others)
        count = int(min(2, rate / (1 - rate)) * agrees.sum().item()) * (shape == "symmetric")
        selected |= agrees
        discarded |= lowest(-losses, count, among=held & ~agrees)
        assert 94 <= held.sum() <= 100
    s.check_verdict(losses, ~selected)
    assert s.stage.undecided.tolist() == torch.arange(200)[~selected & ~discarded].tolist()
    assert s.epochs == [6, 6, 20] and s.stage.noise_rate == leftover_rate(rate, others)


def test_a_later_round_trains_on_all_that_is_not_discarded_and_discards_two_for_one_at_most():
    s, index = Step(INCV(rounds=1)), torch.arange(40)
    sieve = Sieve(s.run, INCV())
    sieve.rate, sieve.selected, sieve.candidates = 0.9, index < 5, index >= 10
    s.run.by_row = lambda _, measure, rows: measure(
        onehot((rows.labels + (rows.positions % 8 > 0)) % 3), rows.labels
    )
    sieve.round()
    first, second = (set(training.rows.tolist()) for training in s.trainings[-2:])
    assert first & second == set(range(5)) and first | second == set(range(40)) - set(range(5, 10))
    assert sieve.selected.sum() == 5 + 3 and sieve.candidates.sum() == 30 - 3 - 2 * 3


@pytest.mark.parametrize(
    ("rate", "selected", "sure", "joining"),
    [(0.1, 11, 11, 5), (0.1, 2, 2, 1), (0.1, 1, 31, 0), (None, 10, 40, 0)],
)
def test_half_as_many_candidates_join_or_all_count_if_nothing_was_told_apart(
    rate, selected, sure, joining
):
    sieve, index = Sieve(small_run(), INCV()), torch.arange(40)
    sieve.rate, sieve.selected, sieve.candidates = (
        rate,
        index < selected,
        index >= max(10, selected),
    )
    stage = SievedStage(sieve.run, sieve)
    stage.clock = Clock(4, 20)
    assert (len(stage.sure), len(stage.start_epoch().unique())) == (sure, sure + joining)
    assert (stage.noise_rate == 0) == (rate is None)
