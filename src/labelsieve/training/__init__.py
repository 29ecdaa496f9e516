"""The one training loop, and what a method plugs into it."""

from labelsieve.training.context import Context
from labelsieve.training.recipe import Recipe
from labelsieve.training.rows import Batch, Rows
from labelsieve.training.run import Run
from labelsieve.training.schedules import Clock
from labelsieve.training.stage import Stage, Verdict

__all__ = ["Batch", "Clock", "Context", "Recipe", "Rows", "Run", "Stage", "Verdict"]
