import torch

from labelsieve.methods.parts.feature_clusters import k_means
from tests.methods.stepping import close


def test_each_point_gets_the_mean_of_its_cluster():
    centres, clusters = k_means(torch.tensor([[0.0], [1], [100], [102]]), 2)
    close(centres[clusters], [[0.5], [0.5], [101], [101]])


def test_copies_make_fewer_clusters():
    points = torch.tensor([[1.0, 2], [1, 2], [3, 4], [1, 2]])
    centres, clusters = k_means(points, 3)
    assert len(centres) == 2 and torch.equal(centres[clusters], points)
