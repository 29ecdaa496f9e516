"""Joint optimisation: the labels are learnt too, and a fresh network is then trained on them."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from labelsieve._utils.options import option
from labelsieve.losses.base import at_label
from labelsieve.methods.base import Family, Method, MethodRecord, Tables
from labelsieve.methods.parts.balance import class_prior, prior_kl
from labelsieve.methods.parts.onset import EARLY_END, EARLY_END_DEPARTURE, Onset
from labelsieve.methods.parts.sharpening import entropy
from labelsieve.training import Batch, Recipe, Run, Stage, Verdict


@dataclass(frozen=True)
class JointOptimisation(Method):
    prior_weight: float = option(1.2, "α, on the KL of the mean prediction from the prior.", 0)
    entropy_weight: float = option(0.8, "β, on the entropy of the predictions.", 0)
    warm_up: float = option(0.9, "The share of the first stage before labels change.", 0, 1)
    early_end: bool = option(True, EARLY_END)
    window: float = option(0.15, "The share of it whose predictions are averaged.", 0, 1)
    retraining: float = option(1.0, "The second stage's length, in trainings.", positive=True)
    uniform_prior: bool = option(False, "Equal classes as the prior, not the labels' shares.")

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(rows_by_classes=2 + max(1, round(self.window * recipe.epochs)))

    def fit(self, run: Run) -> Stage:
        relabelling = run.train(RelabellingStage(run, self), select=False, schedule="constant")
        return run.train(SoftLabelStage(run, relabelling.labels), self.retraining)


class SoftLabelStage(Stage):
    compilable = True
    labels: Tensor  # s, a distribution for each row

    def __init__(self, run: Run, labels: Tensor) -> None:
        super().__init__(run)
        self.register_buffer("labels", labels)

    def loss(self, batch: Batch) -> Tensor:
        return cross_entropy(self.net(batch.x), self.labels[batch.index])

    def judge(self) -> Verdict:
        given = self.run.rows.labels
        kept = at_label(self.labels, given)
        return Verdict(1 - kept, self.labels.argmax(1) != given)


class RelabellingStage(SoftLabelStage):
    recent: Tensor  # the predictions of the last few epochs, overwritten in turn

    def __init__(self, run: Run, method: JointOptimisation) -> None:
        super().__init__(run, one_hot(run.rows.labels, run.classes).float())
        self.method = method
        self.onset = Onset(method.warm_up, method.early_end)
        self.prior = class_prior(run.rows, method.uniform_prior)
        shape = (run.epochs(method.window), *self.labels.shape)
        self.register_buffer("recent", self.labels.new_zeros(shape))

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.x)
        predictions = batch.keep_trusted(logits.detach().softmax(1))
        self.recent[self.clock.epoch % len(self.recent), batch.index] = predictions
        return (
            cross_entropy(logits, self.labels[batch.index])
            + self.method.prior_weight * prior_kl(logits, self.prior)
            + self.method.entropy_weight * entropy(logits).mean()
        )

    def start_epoch(self) -> None:
        self.onset.watch(self)

    def end_epoch(self) -> None:
        done = self.clock.epoch + 1
        if self.onset.early or done >= self.clock.epoch_at(self.method.warm_up):
            self.labels.copy_(self.recent[:done].mean(0))


RECORD = MethodRecord(
    name="joint-optimisation",
    method=JointOptimisation,
    family=Family.LABEL_ENSEMBLES,
    paper="Tanaka, Ikami, Yamasaki and Aizawa, Joint Optimization Framework for Learning with "
    "Noisy Labels, CVPR 2018",
    idea="At a high learning rate, replace the labels again and again by the network's recent "
    "predictions. Then train a fresh network on the labels that result.",
    departures=(
        "Labels change only in the last 10% of the first stage, from a mean over 15% of it, since "
        "a short run learns little after that; the paper starts at epoch 70 of 200, with 10.",
        EARLY_END_DEPARTURE,
        "α and β are the paper's for 70% symmetric noise; for asymmetric noise it has 0.8 and 0.4.",
        "The prior is the labels' class shares; uniform_prior=true gives the paper's.",
        "The second stage is as long as the first, not 120 epochs to 200, and has the recipe's "
        "learning rate and schedule, where the paper starts at 0.2.",
    ),
    source="Checked against a description of the authors' code, DaikiTanaka-UT/JointOptimization.",
    passes=2,
    judges_rows=True,
    designed_for=("symmetric", "class-conditional", "real"),
    paper_recipe={
        "epochs": 200,
        "optimiser": "sgd",
        "learning_rate": 0.08,
        "weight_decay": 1e-4,
        "schedule": "step",
    },
    paper_options={
        "early_end": False,
        "warm_up": 0.35,
        "window": 0.05,
        "retraining": 0.6,
        "uniform_prior": True,
    },
)
