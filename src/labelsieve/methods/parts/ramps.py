"""Weights that grow, and averages that forget, in step with the length of a stage."""

import math

from labelsieve.training import Clock


def gaussian_ramp(clock: Clock, end: float) -> float:
    """exp(−5(1 − t)²), as t goes from 0 to 1 over the share `end` of the stage."""
    return math.exp(-5 * (1 - clock.ramp(end)) ** 2)


def step_decay(clock: Clock, memory: float) -> float:
    """The decay of an average, updated at each step, that recalls a share `memory` of the stage."""
    return 1 - 1 / max(1.0, memory * clock.epochs * clock.steps)
