"""Co-mining: Co-teaching under an angular margin, where rows that both networks keep count more."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord, RateMethod
from labelsieve.methods.optimisation.co_teaching import CoTeachingStage
from labelsieve.methods.parts.selection import masked_mean, smallest
from labelsieve.networks.variants import with_cosine_head
from labelsieve.training import Batch, Run, Stage

MAX_COSINE = 1 - 1e-6  # at 1 the angle has no derivative


@dataclass(frozen=True)
class CoMining(RateMethod):
    scale: float = option(16.0, "s, the factor from cosines to logits.", positive=True)
    margin: float = option(0.2, "m, in radians, added to the given class's angle.", 0, math.pi / 2)
    emphasis: float = option(0.1, "μ, how much harder the rows that both keep are made.", 0)
    ramp: float = option(0.4, "The share of training over which m and the drop rate rise.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return run.train(CoMiningStage(run, self))


class CoMiningStage(CoTeachingStage):
    def __init__(self, run: Run, method: CoMining) -> None:
        super().__init__(run, method.rate(run), method.ramp)
        self.method = method
        for net in self.nets:
            with_cosine_head(net, run.factory.shape).head.get_buffer("scale").fill_(method.scale)

    def arcface(self, batch: Batch, logits: Tensor, emphasis: Tensor | float = 0.0) -> Tensor:
        """Each row's loss, with each other class's logit raised by s·μ·(cos θ + 1)."""
        cosines = logits / self.method.scale
        angles = cosines.clamp(-MAX_COSINE, MAX_COSINE).acos()
        own = (angles + self.method.margin * self.clock.ramp(self.ramp)).clamp(max=math.pi).cos()
        changed = torch.where(batch.onehot > 0, own, cosines + emphasis * (cosines + 1))
        return cross_entropy(self.method.scale * changed, batch.y, reduction="none")

    def exchange(self, batch: Batch, *logits: Tensor) -> Tensor:
        count = self.kept(len(batch))
        by_first, by_second = (
            smallest(self.arcface(batch, z.detach()), count, batch.trusted) for z in logits
        )
        emphasis = self.method.emphasis * (by_first & by_second)[:, None]
        first, second = (self.arcface(batch, z, emphasis) for z in logits)
        return masked_mean(first, by_second) + masked_mean(second, by_first)


RECORD = MethodRecord(
    name="co-mining",
    method=CoMining,
    family=Family.OPTIMISATION,
    paper="Wang, Wang, Wang, Shi and Mei, Co-Mining: Deep Face Recognition with Noisy Labels, "
    "ICCV 2019",
    idea="Two networks with cosine heads each learn from the rows that the other finds easiest "
    "under an angular margin. Rows that both pick are made harder, and so count for more.",
    departures=(
        "s is 16 and m is 0.2, which suit few classes; the paper takes 32 and 0.5 for faces.",
        "The margin rises with the drop rate, over 40% of training.",
        "The model is a classifier, with logits s·cos θ; the paper compares faces by their "
        "features.",
    ),
    source="The three steps are checked against the paper's abstract. The rest is recalled, not "
    "checked; the reweighting formula and μ are the least certain.",
    passes=2,
    judges_rows=True,
    designed_for=("symmetric", "real"),
    paper_options={"scale": 32.0, "margin": 0.5},
)
