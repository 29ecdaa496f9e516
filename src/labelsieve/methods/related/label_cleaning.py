"""The label-cleaning network: a second head learns from verified rows how to mend a label."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord, Need, Tables
from labelsieve.methods.data.glc import check_trusted_classes, class_means
from labelsieve.methods.parts.confident import own_and_lead
from labelsieve.methods.parts.look_ahead import TrustedBatches
from labelsieve.networks import Network
from labelsieve.training import Batch, Recipe, Run, Stage, Verdict

UNVERIFIED_PER_VERIFIED = 9


@dataclass(frozen=True)
class LabelCleaning(Method):
    first_stage: float = option(0.25, "The plain training that comes first, as a share.", 0, 1)
    cleaner_alone: float = option(0.25, "The share of training that fits only the cleaner.", 0, 1)
    weight: float = option(0.1, "The cleaning loss's weight.", positive=True)
    width: int = option(128, "The width of the cleaner's layers.", 1)

    def tables(self, recipe: Recipe) -> Tables:
        return Tables(classes_by_classes=4)

    def fit(self, run: Run) -> Stage:
        check_trusted_classes(run, "LabelCleaning")
        trusted = run.rows.take(run.rows.trusted)
        first = run.train(Stage(run), self.first_stage, rows=(~run.rows.trusted).nonzero()[:, 0])
        transition = class_means(run, first, trusted)
        # Noisy validation rows would favour an epoch that has not yet mended their labels.
        return run.train(CleaningStage(run, self, first.net, transition), select=False)


class Cleaner(nn.Module):
    """c = clip(e + r, 0, 1), for a one-hot label e and a residual r of it and the features."""

    def __init__(self, classes: int, features: int, width: int) -> None:
        super().__init__()
        self.of_label, self.of_features = nn.Linear(classes, width), nn.Linear(features, width)
        self.hidden, self.last = nn.Linear(2 * width, width), nn.Linear(width, classes, bias=False)
        nn.init.normal_(self.last.weight, std=1e-3)

    def forward(self, onehot: Tensor, features: Tensor) -> Tensor:
        both = torch.cat([self.of_label(onehot), self.of_features(features)], dim=1)
        raw = onehot + self.last(self.hidden(both).relu())
        return raw.detach().clamp(0, 1) + (raw - raw.detach())  # so that no entry sticks outside


class CleaningStage(Stage):
    compilable = True

    def __init__(self, run: Run, method: LabelCleaning, net: Network, transition: Tensor) -> None:
        super().__init__(run, net)
        self.method, self.transition, self.verified = method, transition, TrustedBatches(run)
        self.cleaner = Cleaner(run.classes, net.width, method.width)

    def cleaning_errors(self, true: Tensor, features: Tensor) -> Tensor:
        """‖c − e_y‖₁ for verified rows, whose first labels are drawn from T."""
        drawn = (true @ self.transition).multinomial(1)
        given = torch.zeros_like(true).scatter_(1, drawn, 1)
        return (self.cleaner(given, features) - true).abs().sum(1)

    @torch.no_grad()
    def targets(self, batch: Batch, features: Tensor) -> Tensor:
        cleaned = self.cleaner(batch.onehot, features)
        total = cleaned.sum(1, keepdim=True)
        return batch.keep_trusted(torch.where(total > 0, cleaned / total, batch.onehot))

    def loss(self, batch: Batch) -> Tensor:
        verified = self.verified.draw()
        if not self.clock.after(self.method.cleaner_alone):
            with torch.no_grad():
                features = self.net.features(verified.x)
            return self.cleaning_errors(verified.onehot, features).mean()
        count = max(1, len(batch) // UNVERIFIED_PER_VERIFIED)
        true = verified.onehot[:count]
        features = self.net.features(torch.cat([batch.x, verified.x[:count]]))
        targets = torch.cat([self.targets(batch, features[: len(batch)]), true])
        cleaning = self.cleaning_errors(true, features[len(batch) :]).sum() / len(features)
        return self.method.weight * cleaning + cross_entropy(self.net.head(features), targets)

    def judge(self) -> Verdict:
        def standing(batch: Batch) -> Tensor:
            return own_and_lead(self.targets(batch, self.net.features(batch.plain)), batch.y)

        own, lead = self.run.evaluate(self, standing).T
        return Verdict(1 - own, lead < 0)


RECORD = MethodRecord(
    name="label-cleaning",
    method=LabelCleaning,
    family=Family.OPTIMISATION,
    paper="Veit, Alldrin, Chechik, Krasin, Gupta and Belongie, Learning From Noisy Large-Scale "
    "Datasets With Minimal Supervision, CVPR 2017",
    idea="On verified rows, a cleaner learns to turn the given label and the features into the "
    "true label. The classifier learns from what it makes of all the other labels.",
    departures=(
        "Trusted rows hold only their true label, so at each step a given one is drawn from T, "
        "estimated as in GLC. Every class therefore needs a trusted row.",
        "The classifier has a softmax, and the cleaned label is scaled to sum to 1; the paper has "
        "a sigmoid for each tag.",
        "The cleaner has one ReLU, starts near the identity and is first fitted alone. Its "
        "gradient passes straight through the clip.",
        "Trusted rows also come up among the nine tenths of a batch that are not drawn from them.",
    ),
    source="From the paper as recalled, not checked.",
    passes=1.2,
    needs=(Need.TRUSTED,),
    judges_rows=True,
    designed_for=("class-conditional", "real"),
    paper_options={"width": 512},
)
