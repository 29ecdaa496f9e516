"""D2L: once the features' intrinsic dimension turns upwards, labels give way to predictions."""

import copy
import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.training import Batch, Run, Stage

SAMPLE_BATCHES = 10
SAMPLE_BATCH_SIZE = 128
MIN_WINDOW = 2  # epochs; one has no standard deviation


@dataclass(frozen=True)
class D2L(Method):
    neighbours: int = option(20, "k, the neighbours in the estimate of the dimension.", 2)
    wait: float = option(1 / 3, "The share of training before the first window starts.", 0, 1)
    window: float = option(0.15, "The share of training that a rise is measured against.", 0, 1)

    def fit(self, run: Run) -> Stage:
        return run.train(D2LStage(run, self))


def local_dimensions(features: Tensor, neighbours: int) -> Tensor:
    """Each row's LID, from its nearest neighbours among these few rows."""
    centred = features - features.mean(0)
    distances = torch.cdist(centred, centred).fill_diagonal_(torch.inf)
    nearest = distances.topk(min(neighbours, len(features) - 1), largest=False).values
    ratios = (nearest / nearest[:, -1:].clamp(min=1e-30)).clamp(min=1e-4)  # copies are 0 apart
    return 1 / (-ratios.log().mean(1)).clamp(min=1 / features.shape[1])


class D2LStage(Stage):
    compilable = True
    dimensions: Tensor  # the mean LID at the start of each epoch
    turned: Tensor

    def __init__(self, run: Run, method: D2L) -> None:
        super().__init__(run)
        self.method = method
        self.previous = copy.deepcopy(self.net).requires_grad_(False)
        self.label_weight = 1.0  # α, set anew at each epoch
        self.register_buffer("dimensions", torch.zeros(run.recipe.epochs, device=run.device))
        self.register_buffer("turned", torch.tensor(False, device=run.device))

    def dimension(self) -> Tensor:
        run = self.run
        order = torch.randperm(len(run.rows), device=run.device)
        sample = run.rows.take(order[: SAMPLE_BATCHES * SAMPLE_BATCH_SIZE])
        features = run.evaluate(self.net, lambda batch: self.net.features(batch.plain), sample)
        batches = features.tensor_split(math.ceil(len(features) / SAMPLE_BATCH_SIZE))
        return torch.cat(
            [local_dimensions(each, self.method.neighbours) for each in batches]
        ).mean()

    def is_turning(self) -> bool:
        epoch = self.clock.epoch
        start = epoch - max(MIN_WINDOW, round(self.method.window * self.clock.epochs))
        if start < max(1, self.clock.epoch_at(self.method.wait)):
            return False
        deviation, mean = torch.std_mean(self.dimensions[start:epoch], correction=0)
        return bool(self.dimensions[epoch] > mean + 2 * deviation)

    def start_epoch(self) -> None:
        epoch = self.clock.epoch
        self.dimensions[epoch] = self.dimension()
        if not self.turned and self.is_turning():
            self.net.load_state_dict(self.previous.state_dict())
            self.turned.fill_(True)
        if self.turned:
            expansion = self.dimensions[epoch] / self.dimensions[1:epoch].min()
            self.label_weight = math.exp(-self.clock.progress * float(expansion))
        else:
            self.previous.load_state_dict(self.net.state_dict())

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.x)
        guesses = torch.where(batch.trusted, batch.y, logits.argmax(1))
        return cross_entropy(logits, guesses).lerp(
            cross_entropy(logits, batch.y), self.label_weight
        )


RECORD = MethodRecord(
    name="d2l",
    method=D2L,
    family=Family.LABEL_ENSEMBLES,
    paper="Ma, Wang, Houle, Zhou, Erfani, Xia, Wijewickrema and Bailey, Dimensionality-Driven "
    "Learning with Noisy Labels, ICML 2018",
    idea="The features' local intrinsic dimension rises when a network starts to memorise. From "
    "that epoch on, blend each label with the prediction, the more so the higher the dimension.",
    departures=(
        "The window is 15% of training, since runs are short; the paper takes 5 epochs of 120.",
        "The rollback restores the weights and leaves the optimiser's moments as they are.",
        "A row's estimated dimension is capped at the number of features.",
        "The paper recipe divides the learning rate at epochs 60 and 90, not 40 and 80.",
    ),
    source="Checked against a description of the authors' code, "
    "xingjunm/dimensionality-driven-learning; the paper recipe is recalled, not checked.",
    passes=1.1,
    paper_recipe={
        "epochs": 120,
        "optimiser": "sgd",
        "learning_rate": 0.1,
        "weight_decay": 1e-4,
        "schedule": "step",
    },
    paper_options={"window": 5 / 120},
)
