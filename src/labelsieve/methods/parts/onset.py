"""Ending a warm-up early, if the network has started to memorise its labels."""

import math

import torch
from torch import Tensor, nn

from labelsieve.training import Stage

SAMPLE_ROWS = 1000
MIN_GAP = 0.05
EARLY_END = "Whether the warm-up also ends once training accuracy pulls ahead of validation's."
EARLY_END_DEPARTURE = (
    "The warm-up also ends once accuracy on the training rows is clearly ahead of that on the "
    "validation rows, since wide features can be memorised in three epochs."
)


def is_memorising(stage: Stage) -> bool:
    """Whether the gap in accuracy passes `MIN_GAP` by two standard errors."""
    run = stage.run
    if not len(run.validation):
        return False
    sample = run.rows.take(torch.randperm(len(run.rows), device=run.device)[:SAMPLE_ROWS])
    fitted = (run.likeliest(stage, sample) == sample.labels).float().mean().item()
    return fitted - run.validation_accuracy(stage) > MIN_GAP + 1 / math.sqrt(len(run.validation))


class Onset(nn.Module):
    """A warm-up of at most a `share` of its stage."""

    memorising: Tensor

    def __init__(self, share: float, early_end: bool) -> None:
        super().__init__()
        self.share, self.early_end = share, early_end
        self.early = False  # the buffer's value, which a step can read without waiting
        self.register_buffer("memorising", torch.tensor(False))

    def watch(self, stage: Stage) -> None:
        """Call at the start of each epoch."""
        self.early = bool(self.memorising)
        if self.early_end and stage.clock.epoch and not self.passed(stage):
            self.early = is_memorising(stage)
            self.memorising.fill_(self.early)

    def passed(self, stage: Stage) -> bool:
        return self.early or stage.clock.after(self.share)
