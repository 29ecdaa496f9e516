"""CNN-CRF: an undirected model of true and given labels, with an auxiliary model to guide EM."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from labelsieve._utils.options import option
from labelsieve.methods.base import Family, MethodRecord
from labelsieve.methods.data.glc import class_means
from labelsieve.methods.parts.transition import SMALL_CLASS_DEPARTURE, TransitionMethod
from labelsieve.methods.parts.transition_stages import through
from labelsieve.methods.parts.true_prior import true_prior
from labelsieve.networks import Network
from labelsieve.training import Batch, Recipe, Run, Stage

SMOOTHING = 0.01  # the share of uniform noise in T, so that no pair of labels is impossible


@dataclass(frozen=True)
class CNNCRF(TransitionMethod):
    first_alpha: float = option(8.0, "α at the start: the auxiliary model's weight.", 0)
    last_alpha: float = option(1.0, "α at the end.", 0)

    def fit(self, run: Run) -> Stage:
        transition = (1 - SMOOTHING) * self.measured(run) + SMOOTHING / run.classes
        return run.train(CRFStage(run, transition, self))

    def measured(self, run: Run) -> Tensor:
        """T as given; else as the trusted rows show it, if every class has some; else estimated."""
        if (given := self.given(run)) is not None:
            return given
        trusted, untrusted = run.rows.take(run.rows.trusted), (~run.rows.trusted).nonzero()[:, 0]
        if not (len(untrusted) and ((trusted.shares > 0) | (run.rows.shares == 0)).all()):
            return self.warmed_up(run, run.epochs(self.warm_up)).transition
        plain = run.train(Stage(run), self.warm_up, rows=untrusted)
        return class_means(run, plain, trusted)


class CRFStage(Stage):
    """p(y, ỹ | x) ∝ exp(z_y + b_ỹ + W[y, ỹ])."""

    compilable = True

    def __init__(self, run: Run, transition: Tensor, method: CNNCRF) -> None:
        super().__init__(run)
        self.transition, self.method = transition, method
        joint = true_prior(run.rows.shares, transition)[:, None] * transition
        self.log_auxiliary = (joint + 1e-12).log().log_softmax(dim=0).T  # [ỹ, y]
        self.pairs = nn.Parameter(transition.log())
        self.biases = nn.Parameter(torch.zeros_like(transition[0]))

    def posterior(self, z: Tensor, labels: Tensor) -> Tensor:
        """The E step: q ∝ [p(y | ỹ, x)·p_aux(y | ỹ)^α]^(1/(1 + α))."""
        first, last = self.method.first_alpha, self.method.last_alpha
        alpha = first + (last - first) * self.clock.progress
        mixed = z + self.pairs.T[labels] + alpha * self.log_auxiliary[labels]
        return (mixed / (1 + alpha)).softmax(dim=1).detach()

    def loss(self, batch: Batch) -> Tensor:
        """The M step: −E_q log p(y, ỹ | x)."""
        z, potentials = self.net(batch.x), self.pairs + self.biases
        true = batch.keep_trusted(self.posterior(z, batch.y))
        # A trusted row's noisy label is lost, so it is averaged over its row of T.
        given = torch.where(batch.trusted[:, None], self.transition[batch.y], batch.onehot)
        score = (true * (z + given @ potentials.T)).sum(dim=1)
        return ((z + self.offsets()).logsumexp(dim=1) - score).mean()

    def offsets(self) -> Tensor:
        """What summing over ỹ adds to each logit."""
        return (self.pairs + self.biases).logsumexp(dim=1)

    def logits(self, x: Tensor) -> Tensor:
        return self.net(x) + self.offsets()

    def predictors(self) -> list[Network]:
        network = copy.deepcopy(self.net)
        network.head.bias.data += self.offsets().detach()
        return [network]

    def validation_scores(self, x: Tensor) -> Tensor:
        return through(self.logits(x).softmax(dim=1), (self.pairs + self.biases).softmax(dim=1))

    def optimisers(self, recipe: Recipe) -> Sequence[Optimizer]:
        weights = [p for p in self.net.parameters() if p.requires_grad]
        # Decay would pull the two labels towards independence.
        field = {"params": [self.pairs, self.biases], "weight_decay": 0.0}
        return [recipe.make_optimiser([{"params": weights}, field])]

    def selected(self) -> list[nn.Module]:
        return [self]


RECORD = MethodRecord(
    name="cnn-crf",
    method=CNNCRF,
    family=Family.LABEL_ENSEMBLES,
    paper="Vahdat, Toward Robustness against Label Noise in Training Deep Discriminative Neural "
    "Networks, NeurIPS 2017",
    idea="A random field joins the network's true label to the given one, and EM trains both. "
    "A fixed auxiliary model steers the guesses at the true label, less as training goes on.",
    departures=(
        "Each row has one label, so the field needs no hidden units and no Gibbs chains, and the "
        "auxiliary model is a table. The paper's sets of tags are left out.",
        "That table comes from T and the prior that T implies. Unless T is given, it is measured "
        "as in GLC if every class has trusted rows, and is otherwise estimated.",
        "A trusted row has no noisy label here, so the loss averages over its row of T.",
        "W starts at log T and b at 0, and α falls evenly from 8 to 1.",
        SMALL_CLASS_DEPARTURE,
    ),
    source="From the paper as recalled; only its abstract was checked.",
    passes=1.25,
    designed_for=("class-conditional", "real"),
)
