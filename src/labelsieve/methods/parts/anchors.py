"""What a network's probabilities say of T, gathered a batch at a time."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from labelsieve.noise.estimators import anchor_ranks
from labelsieve.training import Context, Rows


def find_anchors(run: Context, network: nn.Module, percentiles: Sequence[float]) -> Tensor:
    """Classes × percentiles: the rows of `anchor_rows`."""
    predicted = run.likeliest(network).bincount(minlength=run.classes).cpu().numpy()
    ranks = torch.tensor(anchor_ranks(predicted, percentiles), device=run.device)
    best, depth = torch.empty(run.classes, 0, device=run.device), int(ranks.max()) + 1
    rows = best.long()
    for batch, logits in run.logit_batches(network):
        best = torch.cat([best, logits.softmax(dim=1).T], dim=1)
        best, places = best.topk(min(depth, best.shape[1]))
        rows = torch.cat([rows, batch.index.expand(run.classes, -1)], dim=1).gather(1, places)
    return rows.gather(1, ranks)


def predictions_at(run: Context, network: nn.Module, rows: Tensor) -> Tensor:
    """With the classes along a new last axis."""
    return run.probabilities(network, run.rows.take(rows.flatten())).unflatten(0, rows.shape)


def class_sums(run: Context, model: nn.Module, rows: Rows) -> Tensor:
    """Row i is the sum of the predictions for those of `rows` that are labelled i."""
    sums = torch.zeros(run.classes, run.classes, device=run.device)
    for batch, logits in run.logit_batches(model, rows):
        sums.addmm_(batch.onehot.T, logits.softmax(dim=1))
    return sums
