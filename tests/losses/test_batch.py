import math
from itertools import product

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy

from labelsieve import InputError
from labelsieve.losses import CurriculumLoss, DMILoss, ELRLoss
from labelsieve.losses.batch import curriculum_choice, determinant_loss, early_learning_penalties

EYE = torch.eye(5, dtype=torch.float64)
LOGITS = torch.tensor([[2.0, 0.5, -1.0], [0.0, 1.0, 0.3]])
LABELS, INDEX = torch.tensor([0, 2]), torch.tensor([3, 1])


def objective(choices, losses, budget):
    choices = choices.to(losses.dtype)
    return torch.maximum(choices @ losses, budget - choices.sum(dim=-1))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 24), min_size=1, max_size=8), st.integers(0, 64))
def test_sorting_finds_the_best_of_all_choices(quarters, budget):
    losses, budget = torch.tensor(quarters) / 4, budget / 4
    every = torch.tensor(list(product([0, 1], repeat=len(losses))))
    best = objective(every, losses, budget).min()
    assert objective(curriculum_choice(losses, budget), losses, budget) == best


def test_the_plain_objective_lies_between_the_error_count_and_the_summed_hinge(case):
    z, y, *_ = case
    losses, chosen = CurriculumLoss().select(z, y)
    for row, label, loss in zip(z, y, losses, strict=True):
        margin = row[label] - max(v for k, v in enumerate(row) if k != label)
        hinge = (1 - margin).clamp(min=0) if margin >= 0 else 1 - row[label] + row.logsumexp(0)
        assert torch.allclose(loss, hinge)
    errors = (z.argmax(dim=1) != y).sum()
    assert errors <= objective(chosen, losses, 40 + errors) <= losses.sum()


@pytest.mark.parametrize(("rate", "adaptive"), [(0, True), (0.4, True), (0.4, False)])
def test_the_budgets(case, rate, adaptive):
    z, y, *_ = case
    loss, errors = CurriculumLoss(rate, adaptive), (z.argmax(dim=1) != y).sum().item()
    budget = (1 - rate) ** 2 * 40 + (1 - rate) * errors if adaptive else (1 - rate) * 40
    ascending = loss.select(z, y)[0].sort().values
    count = sum(ascending[:i].sum() <= budget + 1 - i for i in range(1, 41))
    assert torch.allclose(loss(z, y), ascending[:count].mean())


def test_an_empty_selection_costs_nothing(case):
    z = case[0]
    assert CurriculumLoss(1.0)(z, z.argmin(dim=1)) == 0


def test_a_tie_is_no_error_and_one_selected_row_is_the_mean():
    assert CurriculumLoss()(torch.zeros(1, 2), torch.tensor([0])) == 1


def test_the_formula_and_that_noise_only_shifts_it(case):
    z, y, *_ = case
    z = z.detach() + 4 * EYE[y]
    p, loss = z.softmax(dim=1), DMILoss()(z, y).item()
    assert loss == pytest.approx(-(p.T @ EYE[y] / 40).det().abs().log().item(), abs=2e-3)
    transition = 0.7 * EYE + 0.3 * EYE.roll(1, dims=1)
    shift = determinant_loss(p, transition[y]).item() - loss
    assert shift == pytest.approx(-transition.det().abs().log().item(), abs=2e-3)


def test_an_absent_class_is_left_out(case):
    z, y, *_ = case
    y = y % 4
    z = z.detach() + 4 * EYE[y]
    joint = z.softmax(dim=1).T @ EYE[y] / 40
    assert DMILoss()(z, y).item() == pytest.approx(-joint[:4, :4].det().log().item(), abs=2e-3)


def test_a_hundred_classes_do_not_underflow():
    loss = DMILoss()(30 * torch.eye(100), torch.arange(100))
    assert loss.item() == pytest.approx(100 * torch.tensor(100.0).log().item(), rel=1e-3)


def test_an_absent_class_costs_nothing_and_a_single_row_counts():
    loss = DMILoss()(torch.zeros(1, 2, dtype=torch.float64), torch.tensor([0]))
    assert loss.item() == pytest.approx(-math.log(0.5 + 1e-5), abs=1e-12)


def test_the_target_moves_first_and_has_no_bias_correction():
    criterion, p = ELRLoss(4, 3, weight=3, decay=0.7), LOGITS.softmax(1)
    for share in (0.3, 0.51):
        penalty = (1 - share * p.square().sum(1)).log().mean()
        expected = cross_entropy(LOGITS, LABELS) + 3 * penalty
        assert torch.allclose(criterion(LOGITS, LABELS, INDEX), expected, atol=1e-6)
    assert not criterion.state_dict()["targets"][[0, 2]].any()


def test_no_weight_is_cross_entropy():
    assert ELRLoss(4, 3, weight=0)(LOGITS, LABELS, INDEX) == cross_entropy(LOGITS, LABELS)


def test_the_gradient_of_the_regulariser():
    logits, targets = LOGITS.clone().requires_grad_(), torch.tensor([[0.1, 0.6, 0.2]] * 2)
    early_learning_penalties(logits, targets).sum().backward()
    p = LOGITS.softmax(1)
    inner = (p * targets).sum(1, keepdim=True)
    assert torch.allclose(logits.grad, -p * (targets - inner) / (1 - inner), atol=1e-6)


def test_evaluation_leaves_the_targets_alone():
    criterion = ELRLoss(4, 3).eval()
    criterion(LOGITS, LABELS, INDEX)
    assert not criterion.targets.any()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_certainty_stays_finite(dtype):
    assert ELRLoss(4, 3, decay=0)((LOGITS * 1e3).to(dtype), LABELS, INDEX).isfinite()


@pytest.mark.parametrize("wrong", [{"weight": -1}, {"decay": 1.5}, {"weight": float("nan")}])
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(InputError, match="must be"):
        ELRLoss(4, 3, **wrong)


def test_the_defaults_and_the_clamp_are_the_papers():
    criterion = ELRLoss(1, 2)
    assert (criterion.weight, criterion.decay) == (3, 0.7)
    criterion, sure = ELRLoss(1, 5, weight=2, decay=0).double(), 90 * torch.eye(1, 5).double()
    p = torch.tensor([1 - 1e-4] + [1e-4] * 4, dtype=torch.float64)
    loss = criterion(sure.requires_grad_(), LABELS[:1], LABELS[:1])
    assert loss.item() == pytest.approx(2 * math.log(1 - p @ p / p.sum()))
    assert not criterion.targets.requires_grad and ELRLoss(1, 2, decay=1).decay == 1


@pytest.mark.parametrize("wrong", [(0, 2), (1, 1), (1, 2, math.inf), (1, 2, 1, -0.1)])
def test_wrong_sizes_and_ranges_are_refused(wrong):
    with pytest.raises(InputError, match="must be"):
        ELRLoss(*wrong)
