"""The rows' features in a network, and clusters of them."""

import warnings

import numpy as np
import torch
from scipy.cluster.vq import kmeans2
from torch import Tensor

from labelsieve.networks import Network
from labelsieve.training import Context


def row_features(run: Context, network: Network) -> Tensor:
    """h(x) for every training row, without augmentation."""
    return run.evaluate(network, lambda batch: network.features(batch.plain))


def k_means(points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The centres, and each point's cluster. There are fewer if the distinct points run out."""
    values = points.cpu().numpy().astype(np.float64)
    count, seed = min(count, len(np.unique(values, axis=0))), int(torch.randint(2**31, ()))
    # SciPy's, since scikit-learn's threads round differently from one run to the next.
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a cluster is empty
        centres, clusters = kmeans2(values, count, minit="++", seed=seed)
    return torch.tensor(centres).float().to(points), torch.tensor(clusters).long().to(points.device)
