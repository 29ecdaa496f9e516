"""What the estimators for complementary labels share."""

from torch import Tensor

from labelsieve._utils.errors import InputError
from labelsieve.weak.job import Job
from labelsieve.weak.objective import Sample


def uniform_error(rows: Sample) -> Tensor:
    """A wrong prediction is the complementary label once in K − 1 times, a right one never."""
    return (rows.logits.shape[1] - 1) * (rows.logits.argmax(dim=1) == rows.targets).float().mean()


def check_not_all_trusted(job: Job) -> None:
    if (job.dataset.usable & ~job.dataset.trusted).sum() < 2:
        raise InputError(
            "The trusted rows leave no complementary labels. For ordinary labels alone, use "
            "RobustClassifier."
        )
