"""The shares of the true classes, from those of the given labels."""

import torch
from scipy.optimize import nnls
from torch import Tensor


def true_prior(shares: Tensor, transition: Tensor) -> Tensor:
    """The π that brings Tᵀπ nearest to `shares`. A class that is ever given keeps some weight."""
    solved = nnls(transition.T.cpu().double().numpy(), shares.cpu().double().numpy())[0]
    prior = torch.tensor(solved.tolist(), device=shares.device).maximum(0.1 * shares)
    return prior / prior.sum()
