"""One stretch of training: what a method hands to the loop."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from labelsieve.networks import Network
from labelsieve.training.context import Context
from labelsieve.training.recipe import Recipe
from labelsieve.training.rows import Batch, Rows
from labelsieve.training.schedules import SCHEDULES, Clock


@dataclass(frozen=True)
class Verdict:
    """A method's opinion of each training row's label."""

    suspicion: Tensor  # higher is more likely wrong; the scale is the method's own
    flagged: Tensor  # bool: the rows that the method rejects or relabels


class Stage(nn.Module):
    """Cross entropy on each network, until a subclass overrides a part.

    Whatever changes from one epoch to the next must be a parameter or a buffer of fixed shape:
    those are what a checkpoint holds. Random numbers come from torch's generator or `run.rng`.
    """

    def __init__(self, run: Context, *networks: Network) -> None:
        super().__init__()
        self.run = run
        self.networks = nn.ModuleList(networks or [run.network()])
        self.clock = Clock()
        self.span = (0.0, 1.0)  # the part of the recipe's schedule that this stage goes through
        self.verdict: Verdict | None = None  # set from `judge` when training ends
        self.last: list[Network] = []  # copies of `predictors` as the last epoch left them

    @property
    def nets(self) -> list[Network]:
        return list(self.networks)  # type: ignore[arg-type]

    @property
    def net(self) -> Network:
        return self.nets[0]

    @property
    def compilable(self) -> bool:
        """A subclass may set this to True if it goes back through each forward pass just once.

        Compiled networks have no second derivatives, so a stage with its own step is not compiled.
        """
        return type(self).loss is Stage.loss and type(self).update is Stage.update

    def optimisers(self, recipe: Recipe) -> Sequence[Optimizer]:
        """A parameter group with `"scheduled": False` keeps its learning rate."""
        return [recipe.make_optimiser([p for p in self.parameters() if p.requires_grad])]

    def schedule(self, recipe: Recipe) -> float:
        """The factor on the learning rates at this step."""
        start, end = self.span
        return SCHEDULES[recipe.schedule](start + (end - start) * self.clock.progress)

    def start_epoch(self) -> Tensor | None:
        """May return the rows to visit in this epoch."""
        return None

    def loss(self, batch: Batch) -> Tensor:
        return torch.stack([cross_entropy(net(batch.x), batch.y) for net in self.nets]).sum()

    def update(self, batch: Batch, optimisers: Sequence[Optimizer]) -> Tensor:
        """One step. Returns the loss, which the loop only records."""
        loss = self.loss(batch)
        for optimiser in optimisers:
            optimiser.zero_grad()
        loss.backward()
        for optimiser in optimisers:
            optimiser.step()
        return loss

    def end_epoch(self) -> None:
        pass

    def predictors(self) -> list[Network]:
        """The model: the networks whose first K logits are averaged."""
        return [self.net]

    def logits(self, x: Tensor) -> Tensor:
        return mean_logits(self.predictors(), x, self.run.classes)

    def validation_scores(self, x: Tensor) -> Tensor:
        """Scores whose largest should be the *given* label, for choosing an epoch."""
        return self.logits(x)

    def held_out_accuracy(self, rows: Rows) -> float:
        """The epoch with the largest is chosen."""
        scores = self.validation_scores
        hits = self.run.evaluate(self, lambda batch: scores(batch.plain).argmax(1) == batch.y, rows)
        return hits.float().mean().item()

    def selected(self) -> list[nn.Module]:
        """What is put back to the chosen epoch."""
        return list(self.predictors())

    def judge(self) -> Verdict | None:
        """Called once, with the last epoch's weights."""
        return None


def mean_logits(networks: Sequence[nn.Module], x: Tensor, classes: int) -> Tensor:
    return torch.stack([network(x)[:, :classes] for network in networks]).mean(dim=0)
