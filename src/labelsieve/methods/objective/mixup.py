"""mixup: training on blends of two rows and of their labels."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.mixing import mix, mixing_weight
from labelsieve.training import Batch, Run, Stage


@dataclass(frozen=True)
class Mixup(Method):
    READS_TOKENS = False

    alpha: float = option(1.0, "α of Beta(α, α); larger blends more evenly, 0 not at all.", 0, 1e6)

    def fit(self, run: Run) -> Stage:
        return run.train(MixupStage(run, self.alpha))


class MixupStage(Stage):
    compilable = True

    def __init__(self, run: Run, alpha: float) -> None:
        super().__init__(run)
        self.alpha = alpha

    def loss(self, batch: Batch) -> Tensor:
        x, targets = mix(batch.x, batch.onehot, mixing_weight(self.run.rng, self.alpha))
        return cross_entropy(self.net(x), targets)


RECORD = MethodRecord(
    name="mixup",
    method=Mixup,
    family=Family.REGULARISATION,
    paper="Zhang, Cisse, Dauphin and Lopez-Paz, mixup: Beyond Empirical Risk Minimization, "
    "ICLR 2018",
    idea="Train on blends of two rows and of their labels, which makes a single wrong label hard "
    "to memorise.",
    departures=(
        "α is 1, the paper's value for clean CIFAR, since runs are short; with corrupted labels "
        "it uses 8 to 32.",
        "Tables and texts are blended as feature vectors.",
    ),
    source="Checked against a description of the authors' code, facebookresearch/mixup-cifar10; "
    "the α for corrupted labels is recalled, not checked.",
    passes=1,
    paper_recipe={
        "epochs": 200,
        "optimiser": "sgd",
        "learning_rate": 0.1,
        "weight_decay": 1e-4,
        "schedule": "step",
    },
    paper_options={"alpha": 8.0},
)
