"""Area under the margin: drop the rows that train no better than ones mislabelled on purpose."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from labelsieve._utils.options import option
from labelsieve.losses.base import margins
from labelsieve.methods.base import Family, Method, MethodRecord
from labelsieve.methods.parts.filtering import LAST_ROW_DEPARTURE, train_on_kept
from labelsieve.training import Batch, Run, Stage, Verdict


@dataclass(frozen=True)
class Aum(Method):
    scoring: float = option(
        0.5, "Each of the two scoring runs' share of a full training.", positive=True
    )
    percentile: float = option(99.0, "The threshold, among the fake class's scores.", 0, 100)

    def fit(self, run: Run) -> Stage:
        first, second = fake_sets(run)
        shortfall, by_second = (self._shortfall(run, fake) for fake in (first, second))
        shortfall[first] = by_second[first]
        return train_on_kept(run, Verdict(shortfall, (shortfall >= 0) & (len(first) > 0)))

    def _shortfall(self, run: Run, fake: Tensor) -> Tensor:
        """How far each row's mean margin lies below the threshold that the `fake` rows set."""
        stage = run.train(MarginStage(run, fake), self.scoring, select=False, schedule="constant")
        area = stage.margin_sums / run.epochs(self.scoring)
        return (area[fake].quantile(self.percentile / 100) if len(fake) else 0) - area


def fake_sets(run: Run) -> tuple[Tensor, Tensor]:
    """Two disjoint sets of untrusted rows, each the size of an average class of K + 1."""
    free = torch.nonzero(~run.rows.trusted)[:, 0]
    free = free[torch.randperm(len(free), device=run.device)]
    size = min(len(run.rows) // (run.classes + 1), len(free) // 2)
    return free[:size], free[size : 2 * size]


class MarginStage(Stage):
    compilable = True
    margin_sums: Tensor

    def __init__(self, run: Run, fake: Tensor) -> None:
        super().__init__(run, run.network(run.classes + 1))
        self.labels = run.rows.labels.index_fill(0, fake, run.classes)
        self.register_buffer("margin_sums", torch.zeros(len(run.rows), device=run.device))

    def loss(self, batch: Batch) -> Tensor:
        logits, labels = self.net(batch.x), self.labels[batch.index]
        self.margin_sums[batch.index] += margins(logits.detach(), labels)
        return cross_entropy(logits, labels)


RECORD = MethodRecord(
    name="aum",
    method=Aum,
    family=Family.LATER,
    paper="Pleiss, Zhang, Elenberg and Weinberger, Identifying Mislabeled Data using the Area "
    "Under the Margin Ranking, NeurIPS 2020",
    idea="Average each label's lead over the other classes during training. Rows moved to a fake "
    "class show how a wrong label scores, and whatever does no better is dropped.",
    departures=(
        "The scoring runs keep the recipe's batch size, at its peak rate; the paper's is 64.",
        LAST_ROW_DEPARTURE,
    ),
    source="Checked against a description of the authors' code, asappresearch/aum.",
    passes=2,
    judges_rows=True,
    designed_for=("symmetric", "real"),
    paper_recipe={
        "epochs": 300,
        "optimiser": "sgd",
        "learning_rate": 0.1,
        "weight_decay": 1e-4,
        "schedule": "step",
    },
)
