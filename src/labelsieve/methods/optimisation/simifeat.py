"""SimiFeat: judge each label by those of similar rows, with no training."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from labelsieve._utils.errors import InputError
from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.confident import own_and_lead
from labelsieve.methods.parts.filtering import LAST_ROW_DEPARTURE, train_on_kept
from labelsieve.methods.parts.neighbours import neighbourhoods, tally
from labelsieve.methods.parts.selection import ranks_in_classes
from labelsieve.noise import hoc
from labelsieve.noise.consensus import MAX_CLASSES
from labelsieve.training import Run, Stage, Verdict

WARM_UP = 0.25  # of a training, to have features for images where no network is pretrained


@dataclass(frozen=True)
class SimiFeat(Method):
    version: str = option(
        "vote",
        "Flag outvoted rows, or each class's lowest ranked, as many as HOC finds wrong.",
        choices=["vote", "rank"],
    )
    neighbours: int = option(10, "k, counting the row itself.", 3)
    rounds: int = option(3, "Views of the features; most must flag a row.", 1)

    def fit(self, run: Run) -> Stage:
        if self.version == "rank" and run.classes > MAX_CLASSES:
            raise InputError(
                f"version=rank handles up to {MAX_CLASSES} classes, not {run.classes}. "
                "Use version=vote."
            )
        return train_on_kept(run, self.detect(run))

    def detect(self, run: Run) -> Verdict:
        labels, (module, embed) = run.rows.labels, _embedding(run)
        shares = None
        if self.version == "rank":
            shares = wrong_shares(run, run.evaluate(module, lambda batch: embed(batch.plain)))
        suspicion, flags = torch.zeros(2, len(labels), device=run.device)
        for _ in range(self.rounds):
            features = run.evaluate(module, lambda batch: embed(batch.x))
            blocks = soft_labels(features, labels, run.classes, self.neighbours)
            own, lead = torch.cat([own_and_lead(*block) for block in blocks]).T
            flags += lead < 0 if shares is None else lowest(own, labels, shares)
            suspicion += (1 - own) / self.rounds
        return Verdict(suspicion, flags > self.rounds / 2)


def soft_labels(
    features: Tensor, labels: Tensor, classes: int, count: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """The labels of each row and its neighbours, weighted by cosine similarity; of unit length.

    They come in blocks, each with its given labels.
    """
    for given, distances, theirs in neighbourhoods(normalize(features), labels, count - 1):
        similarity = (1 - distances / 2).clamp(min=0)
        # A similarity of 1 to itself would outweigh the neighbours, so theirs is extrapolated.
        own = 2 * similarity[:, 0] - similarity[:, :2][:, -1]
        soft = tally(theirs, similarity, classes).scatter_add_(1, given[:, None], own[:, None])
        yield normalize(soft), given


def wrong_shares(run: Run, features: Tensor) -> Tensor:
    """1 − P(true class j | given label j), from HOC."""
    labels = run.rows.labels.cpu().numpy()
    transition, prior = hoc(features.cpu().numpy(), labels, run.classes, run.rng)
    right = torch.tensor(transition.diagonal() * prior, dtype=torch.float32, device=run.device)
    return (1 - right / run.rows.shares.clamp(min=1e-12)).clamp(0, 1)


def lowest(scores: Tensor, labels: Tensor, shares: Tensor) -> Tensor:
    """A mask of the lowest scores within each class, taking that class's share."""
    sizes = torch.bincount(labels, minlength=len(shares))
    return ranks_in_classes(scores, labels) < (shares * sizes).round()[labels]


def _embedding(run: Run) -> tuple[nn.Module, Callable[[Tensor], Tensor]]:
    if run.factory.pretrained:
        network = run.network()
    elif run.rows.are_images:
        network = run.train(Stage(run), WARM_UP).net
    else:
        return nn.Identity(), torch.clone
    return network, network.features


RECORD = MethodRecord(
    name="simifeat",
    method=SimiFeat,
    family=Family.LATER,
    paper="Zhu, Dong and Liu, Detecting Corrupted Labels Without Training a Model to Predict, "
    "ICML 2022",
    idea="In good features, similar rows share a class, so a label that its neighbours do not "
    "support is dropped. A network then learns from the rest.",
    departures=(
        "The features are the inputs themselves, or a pretrained network's, and not CLIP's. For "
        "images without one, they come from a short training on the noisy labels.",
        "Three rounds vote, not 21. HOC runs once, and its shares are not jittered.",
        "The paper ends at detection; here a full run's steps on the kept rows follow.",
        LAST_ROW_DEPARTURE,
    ),
    source="Checked against a description of the authors' code, UCSC-REAL/SimiFeat.",
    passes=1,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional", "instance-dependent", "real"),
    paper_options={"rounds": 21},
)
