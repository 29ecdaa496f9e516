"""Scores against the true labels. Nothing here feeds back into training."""

import time
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from labelsieve.bench.labelling import Truth
from labelsieve.methods.parts.attack import Attack
from labelsieve.training import Batch, Recipe, Rows, Run, Stage
from labelsieve.training.checkpoints import Record
from labelsieve.training.context import evaluate
from labelsieve.training.stage import mean_logits

CURVE_ROWS = 2000
ATTACK_STEPS, ATTACK_STEP = 20, 0.25


class Stopwatch:
    def __init__(self) -> None:
        self._started = time.perf_counter(), time.process_time()

    def lap(self) -> dict[str, float]:
        """The time since the last lap."""
        (wall, cpu), self._started = self._started, (time.perf_counter(), time.process_time())
        return {"seconds": self._started[0] - wall, "cpu_seconds": self._started[1] - cpu}


class Curves:
    """The trainer's monitor. It keeps each epoch's time in the history, which survives a kill."""

    def __init__(self, test: Rows, truth: Truth, whole_test: bool, scores: bool = True) -> None:
        self.scores = scores
        self.test = test if whole_test else _sample(test)
        self.wrong = torch.from_numpy(truth.wrong).to(test.labels.device)
        self.stopwatch = Stopwatch()

    def __call__(self, run: Run, stage: Stage) -> Record:
        record: Record = {f"lap_{name}": value for name, value in self.stopwatch.lap().items()}
        if not self.scores:
            return record
        train = _sample(run.rows)
        fitted, right = (run.logits(stage, r).argmax(1) == r.labels for r in (train, self.test))
        record["training_accuracy"] = fitted.float().mean().item()
        if (wrong := self.wrong[train.positions]).any():
            record["memorised"] = fitted[wrong].float().mean().item()
        record["test_accuracy"] = right.float().mean().item()
        self.stopwatch.lap()  # scoring is not the method's cost
        return record

    def times(self, history: Sequence[Record]) -> dict[str, float]:
        return {
            name: rest + sum(float(record.get(f"lap_{name}", 0)) for record in history)
            for name, rest in self.stopwatch.lap().items()
        }


def accuracy(networks: Sequence[nn.Module], test: Rows, recipe: Recipe) -> float:
    hits = evaluate(
        nn.ModuleList(networks),
        lambda batch: mean_logits(networks, batch.plain, test.classes).argmax(1) == batch.y,
        test,
        recipe,
    )
    return int(hits.sum()) / len(test)


def robust_accuracy(
    networks: Sequence[nn.Module], test: Rows, recipe: Recipe, radius: float
) -> float:
    """The share of a fixed sample that is classified rightly both before and after PGD."""
    attack, test = Attack(radius, ATTACK_STEPS, ATTACK_STEP), _sample(test)
    generator = torch.Generator(test.labels.device).manual_seed(0)

    def model(x: Tensor) -> Tensor:
        return mean_logits(networks, x, test.classes)

    def withstands(batch: Batch) -> Tensor:
        x, y = batch.plain, batch.y
        known = y.clamp(max=test.classes - 1)  # a class that training never saw is missed anyway
        attacked = attack(model, x, known, attack.anywhere(x, generator))
        return (model(x).argmax(1) == y) & (model(attacked).argmax(1) == y)

    return int(evaluate(nn.ModuleList(networks), withstands, test, recipe).sum()) / len(test)


def detection_f1(flagged: np.ndarray | None, positions: np.ndarray, truth: Truth) -> float | None:
    """Over the rows that were judged; None where that says nothing, as when no label is wrong."""
    known, wrong = truth.known[positions], truth.wrong[positions]
    if flagged is None or not wrong.any():
        return None
    return float(2 * (flagged & wrong).sum() / ((flagged & known).sum() + wrong.sum()))


def _sample(rows: Rows) -> Rows:
    chosen = np.random.default_rng(0).permutation(len(rows))[:CURVE_ROWS]
    return rows.take(torch.from_numpy(np.sort(chosen)).to(rows.labels.device))
