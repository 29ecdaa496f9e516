import pytest
import torch

from labelsieve.methods.parts import neighbours


@pytest.mark.parametrize("search", [neighbours.nearest, neighbours.on_device])
@pytest.mark.parametrize("at_once", [1, 350])
def test_blocks_match_a_brute_force_search_that_leaves_each_row_out(monkeypatch, search, at_once):
    monkeypatch.setattr(neighbours, "DISTANCES_AT_ONCE", at_once)
    points = torch.randn(50, 4, generator=torch.Generator().manual_seed(0)) + 1000
    distances, index = map(torch.cat, zip(*search(points, 5), strict=True))
    exact = (points[:, None] - points).square().sum(2).topk(6, largest=False)
    assert torch.equal(index, exact.indices[:, 1:])
    assert torch.allclose(distances, exact.values[:, 1:], atol=1e-4)
