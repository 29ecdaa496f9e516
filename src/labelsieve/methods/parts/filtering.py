"""The end of a method that judges every row first: a fresh network, trained on those it keeps."""

import torch

from labelsieve.methods.parts.selection import ranks_in_classes
from labelsieve.training import Run, Stage, Verdict

MIN_BATCH_SIZE = 16

SAME_STEPS_DEPARTURE = (
    "The last training's batches shrink with the share kept, so that it takes a full run's steps."
)
LAST_ROW_DEPARTURE = "The least suspect row of each class is always kept."


def train_on_kept(run: Run, verdict: Verdict) -> Stage:
    """Trusted rows are kept, and so is each class's best row: a class with none is never named."""
    labels, suspicion = run.rows.labels, verdict.suspicion
    flagged = verdict.flagged & ~run.rows.trusted & (ranks_in_classes(suspicion, labels) > 0)
    kept, whole = torch.nonzero(~flagged)[:, 0], run.recipe.batch_size
    size = max(min(whole, MIN_BATCH_SIZE), round(whole * len(kept) / len(labels)))
    stage = Stage(run)
    stage.verdict = Verdict(suspicion, flagged)
    return run.train(stage, rows=kept, batch_size=size)
