"""DMI: fine-tuning on a mutual information that class-conditional noise only shifts."""

from dataclasses import dataclass

from labelsieve._utils.options import option
from labelsieve.losses import DMILoss
from labelsieve.methods.base import Family, LossStage, Method, MethodRecord
from labelsieve.training import Run, Stage

MIN_BATCH = 256
ROWS_PER_CLASS = 16
MAX_IMAGE_BATCH = 512  # more may not fit in memory


@dataclass(frozen=True)
class DMI(Method):
    warm_up: float = option(0.5, "The share of training spent first on cross entropy.", 0.01, 0.99)
    rate_factor: float = option(1.0, "Scales the learning rate after that.", positive=True)
    rows_per_step: int | None = option(None, "The batch size after that; unset, 16K or 256.", 2)

    def fit(self, run: Run) -> Stage:
        start = run.train(Stage(run), self.warm_up)
        return run.train(
            LossStage(run, DMILoss(), start.net),
            1 - self.warm_up,
            batch_size=self.rows_per_step or _batch_size(run),
            learning_rate=self.rate_factor * run.recipe.learning_rate,
        )


def _batch_size(run: Run) -> int:
    """Large enough for the K × K joint distribution to be estimated from one batch."""
    size = max(MIN_BATCH, ROWS_PER_CLASS * run.classes)
    return size if run.rows.are_features else min(size, MAX_IMAGE_BATCH)


RECORD = MethodRecord(
    name="dmi",
    method=DMI,
    family=Family.LOSSES,
    paper="Xu, Cao, Kong and Wang, L_DMI: A Novel Information-theoretic Loss Function for "
    "Training Deep Nets Robust to Label Noise, NeurIPS 2019",
    idea="After cross entropy, maximise the determinant of the joint distribution of "
    "predictions and labels. Class-conditional noise only multiplies it by det T, so T "
    "need not be known.",
    departures=(
        "The two stages have half of a run's epochs each, and the same learning rate; the "
        "authors' code fine-tunes by SGD at 1e-6, which would not move a short run.",
        "A batch has 16 rows for each class and at least 256 (for images at most 512); the "
        "paper has 256. Classes absent from a batch are left out of its determinant.",
        "The joint distribution is divided by the batch size and has 1e-5 added to its "
        "diagonal; the authors' code adds 0.001 to the determinant of the counts.",
    ),
    source="Checked against a description of the authors' code, Newbeeer/L_DMI.",
    passes=1,
    designed_for=("symmetric", "class-conditional"),
    paper_options={"rows_per_step": 256},
)
