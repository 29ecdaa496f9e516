import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from labelsieve.training import Rows
from labelsieve.training.rows import hold_out
from labelsieve.training.sources import InMemory


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([1, 5, 30]), st.floats(0.05, 0.5))
def test_holding_out_keeps_units_whole_and_every_class_in_training(seed, unit, share):
    torch.manual_seed(seed)
    positions = torch.arange(300)
    source = InMemory(torch.zeros(300, 1), torch.device("cpu"))
    rows = Rows.of(source, positions // 30, 10, positions == 7, positions // unit)
    training, validation = hold_out(rows, share)
    assert sorted([*training.positions.tolist(), *validation.positions.tolist()]) == [*range(300)]
    assert not set(training.groups.tolist()) & set(validation.groups.tolist())
    assert len(training.labels.unique()) == 10
    assert not validation.trusted.any()


def test_rows_without_a_label_are_left_out():
    source = InMemory(torch.zeros(4, 1), torch.device("cpu"))
    assert Rows.of(source, torch.tensor([0, -1, 1, -1]), 2).positions.tolist() == [0, 2]
