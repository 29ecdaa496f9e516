"""Cross entropy from complementary labels, with each class's risk kept from going negative."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from labelsieve._utils.options import checked
from labelsieve.methods.base import SystemRecord
from labelsieve.methods.plan import Plan
from labelsieve.training import Run, Stage
from labelsieve.weak.base import FAMILY, OUR_RECIPE, WeakClassifier
from labelsieve.weak.complementary import uniform_error
from labelsieve.weak.job import Fit, Job
from labelsieve.weak.objective import Objective, Sample, descending_on

CORRECTIONS = ("gradient-ascent", "non-negative", "none")


@dataclass(kw_only=True, eq=False, repr=False)
class AnyLossComplementary(WeakClassifier):
    """Learn from labels that each name a class that the row is not, by an unbiased cross entropy.

    Each label in `y` must be drawn evenly from the row's wrong classes. The settings of
    `WeakClassifier` apply too.

    Args:
        correction: What happens when a class's risk is negative on a batch: "gradient-ascent"
            raises it, "non-negative" leaves it out, and "none" lets it fall.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.weak import AnyLossComplementary
        >>> from sklearn.datasets import make_blobs
        >>> X, truth = make_blobs(300, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
        >>> y = (truth + 1 + np.arange(300) % 2) % 3
        >>> AnyLossComplementary(epochs=5).fit(X, y).score(X, truth) > 0.9
        True
    """

    name = "complementary-any-loss"
    correction: str = "gradient-ascent"

    def plan(self) -> Plan:
        checked("correction", self.correction, str, CORRECTIONS)
        return super().plan()

    def _train(self, job: Job) -> Fit:
        codes, classes = job.codes, job.dataset.labels.classes
        counts = np.bincount(codes[codes >= 0], minlength=len(classes))

        def stages(run: Run) -> Stage:
            shares = torch.tensor(counts / counts.sum(), dtype=torch.float32, device=run.device)

            def loss(rows: Sample) -> Tensor:
                return corrected(class_risks(rows, shares), self.correction)

            return Objective([codes >= 0], loss, uniform_error, codes, len(classes)).train(run)

        return Fit(job.train(stages, len(classes)), classes)


def class_risks(rows: Sample, shares: Tensor) -> Tensor:
    """R_k for each class. `shares` are those of the complementary labels in the whole set."""
    losses = -rows.logits.log_softmax(dim=1)
    named = one_hot(rows.targets, len(shares)).to(losses)
    means = named.T @ losses / named.sum(dim=0).clamp(min=1)[:, None]  # E_j ℓ_k
    return shares @ means - (len(shares) - 1) * shares * means.diagonal()


def corrected(risks: Tensor, correction: str) -> Tensor:
    if correction == "none":
        return risks.sum()
    if correction == "non-negative":
        return risks.clamp(min=0).sum()
    objective = torch.where(risks.min() >= 0, risks.sum(), -risks.clamp(max=0).sum())
    return descending_on(objective, risks.sum())


RECORD = SystemRecord(
    name=AnyLossComplementary.name,
    method=AnyLossComplementary,
    family=FAMILY,
    paper="Ishida, Niu, Menon and Sugiyama, Complementary-Label Learning for Arbitrary Losses and "
    "Models, ICML 2019",
    idea="The sum of all classes' losses, less K − 1 times the named one's, is unbiased. Where a "
    "class's part of it goes below zero, the step raises it again.",
    departures=("The loss is cross entropy, as in the paper's experiments.", OUR_RECIPE),
    source="Checked against a description of the authors' code, takashiishida/comp.",
    needs=("complementary labels",),
)
