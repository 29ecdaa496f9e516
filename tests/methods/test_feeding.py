from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from labelsieve import InputError
from labelsieve.api.datasets import make_dataset
from labelsieve.data import Kind
from labelsieve.features import Features
from labelsieve.methods.feeding import FeatureFeed, probabilities, reads_pixels
from labelsieve.methods.plan import Plan
from tests.methods.stepping import CPU, close, small_run


def test_only_an_image_network_reads_pixels_and_it_reads_nothing_else():
    y = np.arange(20) % 2
    table = make_dataset(torch.randn(20, 3).numpy(), y).inputs
    images = make_dataset(torch.randint(256, (20, 8, 8, 3)).byte().numpy(), y).inputs
    assert reads_pixels(Plan.of("ce", network="cnn", image_size=8), images)
    assert not reads_pixels(Plan.of("ce"), images) and not reads_pixels(Plan.of("ce"), table)
    assert not reads_pixels(Plan.of("ce", network=nn.Linear(3, 2)), table)
    for given, cause in (
        ({"network": "cnn"}, "does not suit"),
        ({"image_size": 8}, "reads pixels"),
    ):
        with pytest.raises(InputError, match=cause):
            reads_pixels(Plan.of("ce", **given), table)


@pytest.mark.parametrize(
    ("network", "kind", "row"),
    [
        (nn.Linear, Kind.VECTOR, [1, 0, 2, 0, 3]),
        ("mlp", Kind.VECTOR, [1, 2, 3]),
        (nn.Linear, Kind.TEXT, [1, 2, 3]),
    ],
)
def test_a_users_network_gets_zeros_for_an_arrays_dropped_columns(network, kind, row):
    features = Features(1, {"vector": np.float32([[1, 2, 3]])})
    schema = SimpleNamespace(readings=[SimpleNamespace(kind=kind, dropped=(1, 3))])
    feed = FeatureFeed.fit(features, schema, Plan.of("ce", network=network), seed=0)
    assert feed.source(features, CPU).values.tolist() == [row]


@pytest.mark.parametrize(("images", "sizes"), [(False, [256]), (True, [32, 32])])
def test_probabilities_come_from_the_mean_logits_of_batches_of_one_size(images, sizes):
    run, seen = small_run(images=images), []
    first, second = run.network(), run.network(4)
    expected = ((run.logits(first) + run.logits(second)[:, :3]) / 2).softmax(1)
    first.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
    close(probabilities([first, second], run.rows.source, 3), expected)
    assert seen == sizes
