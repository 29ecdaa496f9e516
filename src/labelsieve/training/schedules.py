"""Time within a stage. Everything is a share of its length, so that any length works."""

import math
from collections.abc import Callable
from dataclasses import dataclass

# The factor on the learning rate, at a share of the stage from 0 to 1.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "one-cycle": lambda t: min(0.1 + t * 9, 0.01 + (1 - t) * 1.1),
    "cosine": lambda t: (1 + math.cos(math.pi * t)) / 2,
    "constant": lambda t: 1.0,
    "half-step": lambda t: 0.1 ** (t >= 0.5),
    "step": lambda t: 0.1 ** ((t >= 0.5) + (t >= 0.75)),
    "hold-then-linear": lambda t: min(1.0, (1 - t) / 0.6),
}


@dataclass(frozen=True)
class Clock:
    epoch: int = 0  # from 0
    epochs: int = 1
    step: int = 0  # within the epoch, from 0
    steps: int = 1  # in this epoch

    @property
    def progress(self) -> float:
        """The share of the stage that is done, from 0 up to 1."""
        return (self.epoch + self.step / self.steps) / self.epochs

    def ramp(self, end: float, start: float = 0.0) -> float:
        """0 until the share `start` of the stage, rising evenly to 1 at the share `end`."""
        if end <= start:
            return float(self.progress >= start)
        return min(1.0, max(0.0, (self.progress - start) / (end - start)))

    def epoch_at(self, share: float) -> int:
        """The first epoch after a warm-up of this share. Given two epochs, each side has one."""
        return 0 if share <= 0 else max(1, min(round(share * self.epochs), self.epochs - 1))

    def after(self, share: float) -> bool:
        """Whether a warm-up of this share, in whole epochs, is over."""
        return self.epoch >= self.epoch_at(share)
