"""Attend in groups: a few rows with one label make one example, which is seldom all wrong."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.by_class import ClassDraws, even_chances
from labelsieve.networks.variants import with_attention
from labelsieve.training import Batch, Run, Stage


@dataclass(frozen=True)
class AttendInGroups(Method):
    group_size: int = option(2, "m, the rows in a group.", 1)
    attention: bool = option(True, "Learn which places of an image's last feature map count.")
    even_classes: bool = option(True, "Draw the classes evenly, whatever their sizes.")

    def fit(self, run: Run) -> Stage:
        return run.train(GroupStage(run, self))


class GroupStage(Stage):
    compilable = True

    def __init__(self, run: Run, method: AttendInGroups) -> None:
        net = run.network()
        super().__init__(run, with_attention(net, run.factory.shape) if method.attention else net)
        self.method = method

    def start_epoch(self) -> Tensor | None:
        rows = self.run.rows
        self.draws = ClassDraws(rows)
        if not self.method.even_classes:
            return None
        return even_chances(rows.labels, torch.ones_like(rows.trusted)).multinomial(len(rows), True)

    def loss(self, batch: Batch) -> Tensor:
        x, size = batch.x, self.method.group_size
        if size > 1:
            x = torch.cat([x, self.run.batch(self.draws.draw(batch.y, size - 1).flatten()).x])
        # The head is linear, so the logits of a group's mean vector are the mean of its logits.
        return cross_entropy(self.net(x).unflatten(0, (size, -1)).mean(0), batch.y)


RECORD = MethodRecord(
    name="attend-in-groups",
    method=AttendInGroups,
    family=Family.OPTIMISATION,
    paper="Zhuang, Liu, Li, Shen and Reid, Attend in Groups, CVPR 2017",
    idea="Train on the mean features of a few random rows with the same label, of which one is "
    "likely to be right. In each image, attention picks the places that count.",
    departures=(
        "As in the authors' code, there are no images of no class, and so no hinge loss on their "
        "attention.",
        "Attention comes before the network's last average pooling layer. With no such layer, as "
        "on tables and texts, only the grouping remains.",
        "The small cnn pools to a coarse grid and has one more hidden layer; groups are averaged "
        "after that.",
        "A batch has as many groups as the recipe has rows; the authors' has 32.",
    ),
    source="Checked against a description of the authors' code, bohanzhuang/Attend-in-Groups-a-"
    "Weakly-supervised-Deep-Learning-Framework-for-Learning-from-Web-Data.",
    passes=2,
    designed_for=("symmetric", "real"),
)
