"""CleanNet: learn to match a row with its class, from the verified rows of only some classes."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, normalize

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord, Need
from labelsieve.methods.parts.by_class import class_parts, other_classes
from labelsieve.methods.parts.feature_clusters import k_means, row_features
from labelsieve.methods.parts.row_weights import weighted_cross_entropy
from labelsieve.networks import Network
from labelsieve.training import Batch, Run, Stage, Verdict

MARGIN = 0.1  # a label with a lower cosine is taken to be wrong
UNVERIFIED_WEIGHT = 0.1
RECONSTRUCTION_WEIGHT = 0.1
MADE_WRONG = 0.2  # the share of the verified rows in a batch that are paired with another class
MIN_ACCEPTED = 0.1  # the share of a class's rows; with fewer, the class was not learnt


@dataclass(frozen=True)
class CleanNet(Method):
    first_stage: float = option(0.25, "The plain training that gives features, as a share.", 0, 1)
    matching: float = option(0.5, "CleanNet's own training, as a share of a full one.", 0)
    references: int = option(32, "The k-means centres that stand for a class.", 1)
    width: int = option(64, "Of the embeddings; hidden layers have two and four times this.", 1)
    wrong_weight: float = option(5.0, "ω, the weight of a row verified wrong.", 0)

    def fit(self, run: Run) -> Stage:
        first = run.train(Stage(run), self.first_stage)
        matching = run.train(MatchingStage(run, self, first.net), self.matching, select=False)
        return run.train(WeightedStage(run, matching.row_cosines()))


class _Tanh(torch.autograd.Function):
    """As 2σ(2x) − 1. On a CPU, torch's own takes several times as long."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.save_for_backward(y := x.mul(2).sigmoid_().mul_(2).sub_(1))
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return torch.ops.aten.tanh_backward(gradient, *context.saved_tensors)


class TanhLayer(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return _Tanh.apply(super().forward(x))


def tanh_layers(*widths: int) -> nn.Sequential:
    layers = [TanhLayer(inputs, outputs) for inputs, outputs in pairwise(widths)]
    for layer in layers:  # torch's own biases would drown inputs of unit length
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(*layers)


class ClassEncoder(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.hidden = tanh_layers(inputs, 4 * width, 2 * width)
        self.score = tanh_layers(2 * width, 2 * width).append(nn.Linear(2 * width, 1, bias=False))
        self.embed = tanh_layers(2 * width, width)

    def forward(self, references: Tensor) -> Tensor:
        """From classes × references × features."""
        hidden = self.hidden(references)
        return self.embed((self.score(hidden).softmax(1) * hidden).sum(1))


def matching_losses(cosines: Tensor, verified: Tensor, wrong: Tensor, weight: float) -> Tensor:
    known = torch.where(wrong, weight * (cosines - MARGIN).relu(), 1 - cosines)
    return torch.where(verified, known, UNVERIFIED_WEIGHT * (1 - cosines) * (cosines >= MARGIN))


class MatchingStage(Stage):
    compilable = True

    def __init__(self, run: Run, method: CleanNet, net: Network) -> None:
        super().__init__(run, net.requires_grad_(False))
        self.method, rows, features = method, run.rows, row_features(run, net)
        self.features = normalize(features - features.mean(0))
        self.references = features.new_zeros(run.classes, method.references, net.width)
        for index in class_parts(rows.labels):
            centres, _ = k_means(self.features[index], method.references)
            places = torch.arange(method.references, device=run.device) % len(centres)
            self.references[rows.labels[index[0]]] = centres[places]
        self.verified = rows.trusted.nonzero()[:, 0]
        # A class that met only wrong pairs would learn to match nothing.
        known = rows.labels[self.verified].unique()
        self.rivals = known if len(known) > 1 else rows.labels.unique()
        self.class_encoder = ClassEncoder(net.width, method.width)
        self.encoder = tanh_layers(net.width, 2 * method.width, method.width)
        self.decoder = tanh_layers(method.width, 2 * method.width, net.width)

    def cosines(self, codes: Tensor, labels: Tensor) -> Tensor:
        classes, places = labels.unique(return_inverse=True)
        embedded = normalize(self.class_encoder(self.references.index_select(0, classes)))
        return (codes * embedded[places]).sum(1) / (codes.norm(dim=1) + 1e-12)

    def loss(self, batch: Batch) -> Tensor:
        drawn = self.verified[torch.randint_like(batch.index, len(self.verified))]
        true = self.run.rows.labels[drawn]
        made_wrong = torch.rand(len(drawn), device=drawn.device) < MADE_WRONG
        paired = torch.where(made_wrong, other_classes(true, self.rivals), true)
        index, labels = torch.cat([batch.index, drawn]), torch.cat([batch.y, paired])
        verified, wrong = self.run.rows.trusted[index], labels != self.run.rows.labels[index]
        codes = self.encoder(features := self.features[index])
        cosines = self.cosines(codes, labels)
        errors = mse_loss(self.decoder(codes), features, reduction="sum")
        losses = matching_losses(cosines, verified, wrong, self.method.wrong_weight)
        return (losses.sum() + RECONSTRUCTION_WEIGHT * errors) / len(index)

    @torch.no_grad()
    def row_cosines(self) -> Tensor:
        return self.cosines(self.encoder(self.features), self.run.rows.labels)


class WeightedStage(Stage):
    compilable = True

    def __init__(self, run: Run, cosines: Tensor) -> None:
        super().__init__(run)
        exempt = run.rows.trusted.clone()
        for rows in class_parts(run.rows.labels):
            exempt[rows] |= (cosines[rows] >= MARGIN).float().mean() < MIN_ACCEPTED
        self.weights = cosines.relu().masked_fill(exempt, 1)
        self.verdict = Verdict(-cosines, (cosines < MARGIN) & ~exempt)

    def loss(self, batch: Batch) -> Tensor:
        return weighted_cross_entropy(self.net(batch.x), batch.y, self.weights[batch.index])


RECORD = MethodRecord(
    name="cleannet",
    method=CleanNet,
    family=Family.OPTIMISATION,
    paper="Lee, He, Zhang and Yang, CleanNet, CVPR 2018",
    idea="Two encoders learn from verified rows whether a row matches its class, and carry that "
    "over to classes with none. The match then weights each row's loss.",
    departures=(
        f"Trusted rows are all right, so {MADE_WRONG:.0%} of those drawn are paired with another "
        "class, to stand for rows verified wrong.",
        "Features come from a short training on the noisy labels, and are centred and scaled to "
        "unit length; the authors' code takes log(1 + feature).",
        "The layers are half as wide, and train under the recipe, not for 60,000 steps of SGD.",
        f"A class of which under {MIN_ACCEPTED:.0%} is accepted keeps all its rows at full weight, "
        "as trusted rows do; it would otherwise never be predicted.",
        "CleanNet and the classifier each train once; the paper can alternate them.",
    ),
    source="Checked against a description of the authors' code, kuanghuei/clean-net; the "
    "classifier's weights are recalled, not checked.",
    passes=1.3,
    needs=(Need.TRUSTED,),
    judges_rows=True,
    designed_for=("symmetric", "real"),
    paper_options={"width": 128},
)
