import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset, TensorDataset

import labelsieve
from labelsieve import InputError, RobustClassifier
from labelsieve.api.datasets import make_dataset
from labelsieve.data.torch_sets import unpacked


class Items(Dataset):
    def __init__(self, make):
        self.make = make

    def __len__(self):
        return 12

    def __getitem__(self, i):  # it never raises IndexError
        return self.make(i)


class Stream(IterableDataset):
    def __iter__(self):
        return ((torch.rand(3), i % 2) for i in range(12))


def test_a_dataset_gives_what_its_arrays_give(blobs):
    X, y, truth = blobs(rows=120)
    data = TensorDataset(torch.tensor(X, requires_grad=True), torch.tensor(y))
    assert labelsieve.audit(data, effort="fast").rows.equals(
        labelsieve.audit(X, y, effort="fast").rows
    )
    model = RobustClassifier(effort="fast").fit(data)
    assert np.array_equal(model.predict(Subset(data, [5, 2])), model.predict(X[[5, 2]]))
    assert np.array_equal(model.predict(TensorDataset(torch.tensor(X))), model.predict(X))
    assert model.score(data) == model.score(X, y) < model.score(data, truth)


@pytest.mark.parametrize(
    "data, kinds",
    [
        (Items(lambda i: (torch.randn(3, 9, 8), torch.tensor(i % 2))), ["image"]),
        (Items(lambda i: (torch.rand(1, 8 + i, 8).bfloat16(), torch.tensor([i % 2]))), ["image"]),
        (Items(lambda i: [Image.new("L", (8, 8 + i), 20 * i), i % 2]), ["image"]),
        (Items(lambda i: (f"the text of row number {i}", i % 2)), ["text"]),
        (Items(lambda i: {"pixel_values": torch.rand(3, 8, 8), "labels": i % 2}), ["image"]),
        (
            Items(lambda i: {"a": torch.rand(3, 8, 8), "b": torch.rand(()), "label": i % 2}),
            ["image", "number"],
        ),
        (Stream(), ["vector"]),
    ],
)
def test_items_of_each_form(data, kinds):
    dataset = make_dataset(*unpacked(data))
    assert list(dataset.inputs.schema.values()) == kinds and not dataset.inputs.unreadable.any()
    assert dataset.labels.given.tolist() == [0, 1] * 6


def test_channels_come_last():
    images = torch.rand(12, 3, 5, 4)
    assert np.array_equal(unpacked(TensorDataset(images))[0], images.permute(0, 2, 3, 1))


@pytest.mark.parametrize(
    "data, cause",
    [
        (DataLoader(Items(float)), r"\.dataset"),
        (Items(lambda i: (torch.rand(3), i % 2, i)), "3 parts"),
        (Items(lambda i: {"input_ids": torch.ones(4), "label": i % 2}), "token ids"),
        (Items(lambda i: torch.rand(3)), "requires y"),
    ],
)
def test_refusals(data, cause):
    with pytest.raises(InputError, match=cause):
        labelsieve.audit(data)
