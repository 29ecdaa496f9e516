import pytest
import torch
from torch.nn.functional import adaptive_avg_pool2d

from labelsieve.methods.auto.shrinking import shrunk


@pytest.mark.parametrize("sides", [(28, 28), (32, 45), (5, 8)])
def test_it_is_adaptive_pooling(sides):
    images = torch.rand(2, *sides, 3, generator=torch.Generator().manual_seed(0)).movedim(3, 1)
    assert torch.allclose(shrunk(images, 7), adaptive_avg_pool2d(images, 7), atol=1e-6)
