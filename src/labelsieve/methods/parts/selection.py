"""Choosing rows by their loss. Choices are masks, so that no step waits for the device."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve.training import Clock, Stage, Verdict

AS_CHOSEN_DEPARTURE = "Rows are judged by the network of the epoch that validates best."


def kept_count(rows: int, noise_rate: float, clock: Clock, ramp: float) -> int:
    """R of the small-loss rule: the share dropped rises to τ over the share `ramp` of the stage."""
    return max(1, int((1 - noise_rate * clock.ramp(ramp)) * rows + 1e-9))


def smallest(losses: Tensor, count: int, trusted: Tensor) -> Tensor:
    """A mask of the `count` smallest losses. Trusted rows come first, and are never left out."""
    order = losses.detach().masked_fill(trusted, -torch.inf).topk(count, largest=False).indices
    return trusted.clone().index_fill_(0, order, True)


def smallest_among(losses: Tensor, among: Tensor, share: float, trusted: Tensor) -> Tensor:
    """`smallest`, for a `share` of the rows in the mask `among`; all of them if that is none."""
    among = among | trusted
    keys = losses.detach().masked_fill(~among, torch.inf).masked_fill(trusted, -torch.inf)
    count = (share * among.sum() + 1e-4).floor()
    return trusted | (among & ((keys.argsort().argsort() < count) | (count == 0)))


def ranks_in_classes(scores: Tensor, labels: Tensor) -> Tensor:
    """Each row's place among those with its label, from 0 for the smallest score."""
    order = scores.argsort(stable=True)
    labels, within = labels[order].sort(stable=True)
    ranks = torch.arange(len(labels), device=labels.device) - torch.searchsorted(labels, labels)
    return torch.empty_like(ranks).scatter_(0, order[within], ranks)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean over the rows in `mask`, which may also be weights; 0 if there are none."""
    return (values * mask).sum() / mask.sum().clamp(min=1e-12)


def flag_highest(suspicion: Tensor, share: float) -> Verdict:
    worst = suspicion.topk(round(share * len(suspicion))).indices
    return Verdict(
        suspicion, torch.zeros_like(suspicion, dtype=torch.bool).index_fill_(0, worst, True)
    )


def row_losses(stage: Stage) -> Tensor:
    """Each training row's cross entropy without augmentation, averaged over the networks."""
    run = stage.run

    def losses(logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits[:, : run.classes], labels, reduction="none")

    return torch.stack([run.by_row(net, losses) for net in stage.nets]).mean(0)


def judged_as_chosen(stage: Stage) -> Stage:
    """A trained stage, judged again at its chosen epoch: the last may have memorised the errors."""
    stage.verdict = stage.judge()
    return stage
