"""Pseudo-label: a row without a label is trained on the class that is predicted for it."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord
from labelsieve.methods.parts.splitting import SPLIT_DEPARTURE, SplitMethod, SplitStage
from labelsieve.training import Batch, Run, Stage


@dataclass(frozen=True)
class PseudoLabel(SplitMethod):
    weight: float = option(0.5, "The final weight a of the unlabelled rows.", 0)
    ramp: float = option(0.8, "The share of training by which a has risen from 0.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return run.train(PseudoLabelStage(run, self))


class PseudoLabelStage(SplitStage):
    def __init__(self, run: Run, method: PseudoLabel) -> None:
        super().__init__(run, method)
        self.method = method

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.x)
        weight = self.method.weight * self.clock.ramp(self.method.ramp, self.warm_up)
        guessed = cross_entropy(logits, logits.argmax(1), reduction="none")
        return self.blend(batch, logits, weight * guessed)


RECORD = MethodRecord(
    name="pseudo-label",
    method=PseudoLabel,
    family=Family.REGULARISATION,
    paper="Lee, Pseudo-Label, ICML workshop 2013",
    idea="Set doubtful labels aside and train their rows on the class that the network itself "
    "predicts, with a weight that grows.",
    departures=(
        SPLIT_DEPARTURE,
        "The weight rises to 0.5, from 25% to 80% of training. The paper's rises to 3, from epoch "
        "100 to 600, for unlabelled rows that far outnumber the labelled.",
        "There is no pre-training as a denoising auto-encoder.",
    ),
    source="The loss and the ramp were checked against third-party summaries, not the paper; the "
    "final weight is recalled.",
    passes=1.25,
    judges_rows=True,
    paper_options={"weight": 3.0},
)
