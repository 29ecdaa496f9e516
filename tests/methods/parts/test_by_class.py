import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from labelsieve.methods.parts.by_class import ClassDraws, class_parts, even_chances, other_classes

LABELS = st.lists(st.sampled_from([0, 1, 3]), min_size=1, max_size=30).map(torch.tensor)


@given(LABELS, st.integers(1, 12))
def test_parts_hold_every_row_once_and_never_mix_classes(labels, most):
    parts = list(class_parts(labels, most))
    assert sorted(torch.cat(parts).tolist()) == list(range(len(labels)))
    assert all(len(rows) <= most and len(labels[rows].unique()) == 1 for rows in parts)


@given(LABELS, st.integers(1, 4))
def test_draws_have_the_labels_asked_for_and_repeat_only_when_a_class_runs_out(
    make_rows, labels, count
):
    among = torch.arange(len(labels)) % 4 < 3
    wanted = labels[among][:5]
    drawn = ClassDraws(make_rows(labels[:, None], labels, 5), among).draw(wanted, count)
    assert torch.equal(labels[drawn], wanted.expand(count, -1)) and among[drawn].all()
    for k in wanted.unique():
        own = drawn[:, wanted == k]
        assert len(own.unique()) == min(own.numel(), (labels[among] == k).sum())


def test_even_chances_give_each_class_in_the_mask_the_same_total():
    labels, among = torch.tensor([0, 0, 0, 2, 3]), torch.tensor([1, 1, 0, 1, 0]).bool()
    assert even_chances(labels, among).tolist() == pytest.approx([0.25, 0.25, 0, 0.5, 0])


def test_any_other_allowed_class_is_drawn():
    labels, allowed = torch.tensor([0, 2, 5]).repeat(30), torch.tensor([0, 2, 5])
    pairs = set(zip(labels.tolist(), other_classes(labels, allowed).tolist(), strict=True))
    assert pairs == {(0, 2), (0, 5), (2, 0), (2, 5), (5, 0), (5, 2)}
    assert other_classes(allowed[1:2], allowed[1:2]).tolist() == [2]
