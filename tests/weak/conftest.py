import numpy as np
import pytest
import torch


@pytest.fixture
def normal():
    """Makes seeded float64 tensors."""
    generator = torch.Generator().manual_seed(0)
    return lambda *shape: 2 * torch.randn(*shape, generator=generator, dtype=torch.float64)


@pytest.fixture
def marked(blobs):
    """Two clear classes of 300 rows each, with exactly 30% of the positives marked."""
    X, _, truth = blobs(rows=600, classes=2, noise=0, gap=5)
    return X, truth * (np.cumsum(truth) <= 90), truth
