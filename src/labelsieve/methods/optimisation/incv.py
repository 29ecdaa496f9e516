"""INCV: keep the labels that a network which never saw them predicts, then run Co-teaching."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.optimisation.co_teaching import PAPER_RECIPE, CoTeaching, CoTeachingStage
from labelsieve.methods.parts.confident import losses_and_agreement
from labelsieve.training import Run, Stage, Verdict

MAX_DISCARD_RATIO = 2.0
MAX_CANDIDATE_RATIO = 0.5  # candidates for each selected row, in the last stage


@dataclass(frozen=True)
class INCV(Method):
    rounds: int = option(2, "Rounds of cross-validation, each with two trainings.", 1)
    round_length: float = option(0.75, "The length of each such training.", positive=True)
    noise_shape: str = option(
        "symmetric", "The noise assumed; pair discards no rows.", choices=["symmetric", "pair"]
    )
    candidates_from: float = option(
        0.2, "The share of the last stage after which undecided rows join.", 0, 1
    )
    ramp: float = option(
        CoTeaching.ramp, "The share of the last stage over which its drop rate rises.", 0, 1
    )

    def fit(self, run: Run) -> Stage:
        sieve = Sieve(run, self)
        for _ in range(self.rounds):
            sieve.round()
        return run.train(SievedStage(run, sieve))


def rate_from_agreement(agreement: float, wrong_classes: int) -> float:
    """The smaller τ with (1 − τ)² + τ²/c = agreement; the largest τ if that is below chance."""
    curvature = 1 + 1 / wrong_classes
    return (1 - math.sqrt(max(0.0, 1 - curvature * (1 - agreement)))) / curvature


def leftover_rate(rate: float, wrong_classes: int) -> float:
    """The share of wrong labels among the selected rows."""
    return rate**2 / (rate**2 + wrong_classes * (1 - rate) ** 2)


class Sieve:
    """Every row is selected, a candidate or, if neither, discarded."""

    def __init__(self, run: Run, method: INCV) -> None:
        self.run, self.method = run, method
        self.selected, self.candidates = run.rows.trusted.clone(), ~run.rows.trusted
        self.losses = torch.zeros(len(run.rows), device=run.device)  # when last held out
        self.wrong_classes = run.classes - 1 if method.noise_shape == "symmetric" else 1
        self.rate: float | None = None  # τ, from the first half that is judged

    def round(self) -> None:
        groups, group_of = self.run.rows.groups.unique(return_inverse=True)
        first = (torch.randperm(len(groups), device=self.run.device) % 2 == 0)[group_of]
        # Both halves are fixed first, so that what one selects does not train the other's judge.
        halves = [self.candidates & first, self.candidates & ~first]
        pool = self.selected | self.candidates
        for held in halves:
            # Copies and group mates of a held-out row must not vouch for it.
            seen = pool & ~torch.isin(group_of, group_of[held])
            if held.any() and seen.any():
                self.sift(held.nonzero()[:, 0], seen.nonzero()[:, 0])

    def sift(self, held: Tensor, seen: Tensor) -> None:
        run, rows = self.run, self.run.rows.take(held)
        stage = run.train(Stage(run), self.method.round_length, rows=seen)
        losses, agrees = losses_and_agreement(run, stage, rows)
        if self.rate is None:
            self.rate = rate_from_agreement(agrees.float().mean().item(), self.wrong_classes)
        self.losses[held], self.selected[held], self.candidates[held] = losses, agrees, ~agrees
        if self.method.noise_shape == "symmetric":
            ratio = min(MAX_DISCARD_RATIO, self.rate / (1 - self.rate))
            worst = losses[~agrees].argsort(descending=True)[: int(ratio * int(agrees.sum()))]
            self.candidates[held[~agrees][worst]] = False


class SievedStage(CoTeachingStage):
    def __init__(self, run: Run, sieve: Sieve) -> None:
        rate = leftover_rate(sieve.rate or 0.0, sieve.wrong_classes)
        super().__init__(run, rate, sieve.method.ramp)
        self.sieve = sieve
        self.sure, self.undecided = (m.nonzero()[:, 0] for m in (sieve.selected, sieve.candidates))
        if sieve.rate is None or len(self.sure) < 2:  # nothing could be told apart
            self.sure, self.undecided = torch.cat([self.sure, self.undecided]), self.undecided[:0]

    def joining(self) -> int:
        if not self.clock.after(self.sieve.method.candidates_from):
            return 0
        return min(len(self.undecided), int(MAX_CANDIDATE_RATIO * len(self.sure)))

    def start_epoch(self) -> Tensor:
        order = torch.randperm(len(self.undecided), device=self.run.device)
        return torch.cat([self.sure, self.undecided[order[: self.joining()]]])

    def kept(self, rows: int) -> int:
        """Candidates compete for the places of the selected rows, and add none."""
        return super().kept(round(rows * len(self.sure) / (len(self.sure) + self.joining())))

    def judge(self) -> Verdict:
        rejected = torch.ones_like(self.sieve.selected).index_fill_(0, self.sure, False)
        return Verdict(self.sieve.losses, rejected)


RECORD = MethodRecord(
    name="incv",
    method=INCV,
    family=Family.OPTIMISATION,
    paper="Chen, Liao, Chen and Zhang, Understanding and Utilizing Deep Neural Networks Trained "
    "with Noisy Labels, ICML 2019",
    idea="Select, round by round, the labels that a network trained on other rows predicts, and "
    "discard the worst. Co-teaching then trains on the selection, joined later by the undecided.",
    departures=(
        "There are 2 rounds, not 4, and each training in them is three quarters of a run, not a "
        "quarter, since runs are short.",
        "The last stage's drop rate rises over 40% of it, not over 10 epochs of 200.",
        "Copies and groups stay in one half, and trusted rows are selected from the start.",
        "Rows that are never selected are flagged, whether discarded or undecided.",
    ),
    source="Checked against a description of the authors' code, "
    "chenpf1025/noisy_label_understanding_utilizing; the candidates' share of a batch is "
    "recalled, not checked.",
    passes=3.3,
    judges_rows=True,
    judges_held_out=True,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe=PAPER_RECIPE,
    paper_options={"rounds": 4, "round_length": 0.25, "ramp": 0.05},
)
