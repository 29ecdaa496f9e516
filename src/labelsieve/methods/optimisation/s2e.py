"""S2E: Co-teaching, with its schedule of drop rates found by a search."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord, Need
from labelsieve.methods.optimisation.co_teaching import PAPER_RECIPE, CoTeachingStage
from labelsieve.methods.parts.selection import flag_highest, row_losses
from labelsieve.training import Run, Stage, Verdict

# The upper ends of the two mixing shares, and of a, b, c, e, g, h, u, v, s and m.
SCALES = np.array([1, 1, 0.5, 1, 0.5, 1, 1, 0.5, 0.5, 2, 0.5, 2])
SPECTRUM_FLOOR = 1e-5
MAX_DROP_RATE = 0.99


@dataclass(frozen=True)
class S2E(Method):
    rounds: int = option(2, "Rounds of the search, with a Newton step after each.", 1)
    samples: int = option(2, "Schedules tried in each round.", 2)
    trial_length: float = option(0.5, "The length of each trial, in trainings.", positive=True)
    horizon: int = option(20, "E: the schedule's curves span this many epochs in any run.", 1)

    def fit(self, run: Run) -> Stage:
        trusted = run.rows.take(run.rows.trusted)
        apart = ~torch.isin(run.rows.groups, trusted.groups)

        def score(point: np.ndarray) -> float:
            trial = ScheduledStage(run, point, self.horizon)
            run.train(trial, self.trial_length, rows=apart.nonzero()[:, 0], select=False)
            return (run.likeliest(trial, trusted) == trusted.labels).float().mean().item()

        best = search(score, self.rounds, self.samples, run.rng)
        return run.train(ScheduledStage(run, best, self.horizon))


def drop_rate(point: np.ndarray, progress: float, horizon: int) -> float:
    """Of the schedule at a `point` of the unit cube."""
    first, second, a, b, c, e, g, h, u, v, s, m = (point * SCALES).tolist()
    t = progress * horizon
    rising = first * (1 - math.exp(-a * t**b)) + (1 - first) * (
        second * (1 - (1 + c * t) ** -e)
        + (1 - second) * (1 - math.log1p(g) / math.log1p(g + h * t))
    )
    slow = u * progress**v + s * math.log1p(t**m) / math.log1p(horizon**m)
    return min(MAX_DROP_RATE, max(0.0, rising - slow))


def newton_step(shapes: np.ndarray, points: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The Betas' `shapes` (all α, then all β), moved to raise the expected score."""
    from scipy.special import digamma, polygamma

    totals = np.tile(shapes.reshape(2, -1).sum(0), 2)
    slopes = np.log(np.hstack([points, 1 - points])) - digamma(shapes) + digamma(totals)
    paired = np.tile(np.eye(points.shape[1]), (2, 2))
    curvature = paired * polygamma(1, totals) - np.diag(polygamma(1, shapes))
    gradient = scores @ slopes / len(scores)
    hessian = (scores * slopes.T) @ slopes / len(scores) + scores.mean() * curvature
    values, vectors = np.linalg.eigh(hessian)
    step = vectors @ (gradient @ vectors / np.maximum(np.abs(values), SPECTRUM_FLOOR))
    return np.maximum(1.0, shapes + step)


def search(
    score: Callable[[np.ndarray], float], rounds: int, samples: int, rng: np.random.Generator
) -> np.ndarray:
    """The best point that was tried."""
    shapes = np.ones(2 * len(SCALES))
    tried: list[tuple[float, np.ndarray]] = []
    for _ in range(rounds):
        alphas, betas = shapes.reshape(2, -1)
        points = rng.beta(alphas, betas, (samples, len(SCALES))).clip(1e-6, 1 - 1e-6)
        scores = np.array([score(point) for point in points])
        tried += zip(scores, points, strict=True)
        shapes = newton_step(shapes, points, scores - scores.mean())
    return max(tried, key=lambda trial: trial[0])[1]


class ScheduledStage(CoTeachingStage):
    def __init__(self, run: Run, point: np.ndarray, horizon: int) -> None:
        super().__init__(run, noise_rate=0.0, ramp=0.0)
        self.point, self.horizon = point, horizon

    def kept(self, rows: int) -> int:
        return max(1, int((1 - drop_rate(self.point, self.clock.progress, self.horizon)) * rows))

    def judge(self) -> Verdict:
        return flag_highest(row_losses(self), self.run.noise_rate)


RECORD = MethodRecord(
    name="s2e",
    method=S2E,
    family=Family.OPTIMISATION,
    paper="Yao, Yang, Han, Niu and Kwok, Searching to Exploit Memorization Effect in Learning "
    "with Noisy Labels, ICML 2020",
    idea="Search a family of curves for Co-teaching's drop rate, scoring each by a training run. "
    "No noise rate steers the training.",
    departures=(
        "A trial is scored on the trusted rows, which it does not train on; the authors' CIFAR-10 "
        "script scores it on the test set. The best schedule is then run afresh on all rows.",
        "There are 4 trials of half a run, not 40 whole ones, so the default is close to a random "
        "search.",
        "The curves are stretched over the run as if it had 20 epochs, not 200, so that they do "
        "not rise before a short run has learnt anything.",
        "The Newton step uses all of a round's scores, less their mean, where the authors' script "
        "uses the best alone; the floor is on the size of the Hessian's eigenvalues.",
        "The share τ with the largest losses is flagged.",
    ),
    source="Checked against a description of the authors' code, AutoML-Research/S2E.",
    passes=6,
    needs=(Need.TRUSTED,),
    judges_rows=True,
    designed_for=("symmetric", "class-conditional"),
    paper_recipe=PAPER_RECIPE,
    paper_options={"rounds": 20, "trial_length": 1.0, "horizon": 200},
)
