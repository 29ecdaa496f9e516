"""Label-noise robust GANs: generators that are conditioned on the true class."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot, relu
from torch.nn.utils import spectral_norm

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve._utils.options import checked
from labelsieve._utils.seeds import RandomState, as_seed
from labelsieve.losses.correction import forward_losses
from labelsieve.methods.base import SystemRecord
from labelsieve.methods.parts.standalone import Standardised, coded, run_on
from labelsieve.methods.parts.transition import TransitionMethod
from labelsieve.methods.parts.true_prior import true_prior
from labelsieve.methods.supplied import read_matrix
from labelsieve.training import Run, Stage

BATCH_SIZE, NOISE_WIDTH, WIDTH = 64, 32, 128


class RobustGAN(ClassifierMixin, BaseEstimator):
    """Generates rows of a true class, having seen only noisy labels (Kaneko et al., CVPR 2019).

    Args:
        kind: `"rcgan"`, whose discriminator scores pairs of a row and a noisy label, or
            `"rac-gan"`, whose discriminator has a class head under forward correction.
        transition: T, with a row for each true class, named or in sorted order. It is estimated
            from anchor points if not given.
        steps: Of the generator.
        discriminator_steps: For each of those.
        learning_rate: Adam's, at the start.
        class_weight: λ: the weight of rAC-GAN's class head in the generator's loss.
        random_state: A seed, a NumPy generator or None.

    Examples:
        >>> from labelsieve.methods import RobustGAN
        >>> X, y = [[0, 0], [0, 1], [5, 0], [5, 1]], ["a", "a", "b", "b"]
        >>> gan = RobustGAN("rac-gan", transition=[[0.8, 0.2], [0.1, 0.9]], steps=5).fit(X, y)
        >>> gan.sample("b", 3).shape
        (3, 2)
    """

    def __init__(
        self,
        kind: str = "rcgan",
        *,
        transition: Any = None,
        steps: int = 2000,
        discriminator_steps: int = 2,
        learning_rate: float = 2e-3,
        class_weight: float = 0.1,
        random_state: RandomState = 0,
    ) -> None:
        self.kind, self.transition, self.steps = kind, transition, steps
        self.discriminator_steps, self.learning_rate = discriminator_steps, learning_rate
        self.class_weight, self.random_state = class_weight, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Train on rows of numbers and their noisy labels."""
        game_of = GAMES[checked("kind", self.kind, str, tuple(GAMES))]
        steps = checked("steps", self.steps, int, ge=1)
        repeats = checked("discriminator_steps", self.discriminator_steps, int, ge=1)
        rate = checked("learning_rate", self.learning_rate, gt=0)
        class_weight = checked("class_weight", self.class_weight, ge=0)
        columns = Standardised(X)
        X = columns.read(X)
        codes, classes = coded(y, "y", len(X))
        given = self.transition
        source = TransitionMethod(
            None if given is None else read_matrix("transition", given, classes.tolist())
        )
        run = run_on(X, codes, len(classes), self.random_state)
        with run.seeded():
            if (transition := source.given(run)) is None:
                transition = source.warmed_up(run, run.epochs(source.warm_up)).transition
            game = game_of(X.shape[1], transition, run.rows.shares, class_weight)
            play(game, run, steps, repeats, rate)
            self.classifier_ = game.classifier(run).eval()
        self.classes_, self.transition_ = classes, transition.double().numpy()
        self.generator_, self.columns_ = game.generator, columns
        return self

    @torch.no_grad()
    def sample(self, label: Any, count: int = 1, random_state: RandomState = None) -> np.ndarray:
        """`count` new rows whose true class is `label`, in the units of `X`."""
        check_is_fitted(self)
        classes, scaler = self.classes_.tolist(), self.columns_.scaler
        if not isinstance(label, Hashable) or label not in classes:
            raise InputError(f"label must be one of {listing(classes)}; got {label!r}.")
        codes = torch.full((checked("count", count, int, ge=1),), classes.index(label))
        made = self.generator_(codes, torch.Generator().manual_seed(as_seed(random_state)))
        spread = np.sqrt(scaler.var_)  # unlike `scale_`, 0 for a constant column
        return made.double().numpy() * spread + scaler.mean_

    @torch.no_grad()
    def predict_proba(self, X: Any) -> np.ndarray:
        """The chance of each true class, in the order of `classes_`."""
        check_is_fitted(self)
        scaled = self.columns_.read(X)
        return self.classifier_(torch.tensor(scaled).float()).double().softmax(dim=1).numpy()

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest true class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class Generator(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.classes = classes
        hidden = nn.Linear(NOISE_WIDTH + classes, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH)
        self.layers = nn.Sequential(*hidden, nn.ReLU(), nn.Linear(WIDTH, width))

    def forward(self, y: Tensor, generator: torch.Generator | None = None) -> Tensor:
        # Of length 1 like the label, which it would otherwise drown.
        noise = torch.randn(len(y), NOISE_WIDTH, generator=generator) / NOISE_WIDTH**0.5
        return self.layers(torch.cat([noise, one_hot(y, self.classes)], dim=1))


class Game(nn.Module):
    """A generator, and a discriminator with one output for "real" and one for each class."""

    def __init__(self, width: int, transition: Tensor, shares: Tensor, class_weight: float) -> None:
        super().__init__()
        self.transition, self.class_weight = transition, class_weight
        self.prior, classes = true_prior(shares, transition), len(transition)
        self.generator = Generator(width, classes)
        first, second = (spectral_norm(nn.Linear(inputs, WIDTH)) for inputs in (width, WIDTH))
        self.body = nn.Sequential(first, nn.LeakyReLU(0.1), second, nn.LeakyReLU(0.1))
        self.realness = spectral_norm(nn.Linear(WIDTH, 1))
        self.by_class = nn.Linear(WIDTH, classes, bias=False)

    def fakes(self, count: int) -> tuple[Tensor, Tensor]:
        y = self.prior.multinomial(count, replacement=True)
        return self.generator(y), y

    def outputs(self, x: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body(x)
        return self.realness(features)[:, 0], self.by_class(features)

    def discriminator_loss(self, x: Tensor, given: Tensor, fake: Tensor, y: Tensor) -> Tensor:
        raise NotImplementedError

    def generator_loss(self, fake: Tensor, y: Tensor) -> Tensor:
        raise NotImplementedError

    def classifier(self, run: Run) -> nn.Module:
        raise NotImplementedError


def hinge(scores: Tensor) -> Tensor:
    """Of real rows followed by as many fakes."""
    real, fake = scores.chunk(2)
    return relu(1 - real).mean() + relu(1 + fake).mean()


class AuxiliaryClassifier(Game):
    """rAC-GAN: the class head meets real labels through T, and generated classes directly."""

    def discriminator_loss(self, x: Tensor, given: Tensor, fake: Tensor, y: Tensor) -> Tensor:
        scores, logits = self.outputs(torch.cat([x, fake]))
        return hinge(scores) + forward_losses(logits[: len(x)], given, self.transition).mean()

    def generator_loss(self, fake: Tensor, y: Tensor) -> Tensor:
        scores, logits = self.outputs(fake)
        return self.class_weight * cross_entropy(logits, y) - scores.mean()

    def classifier(self, run: Run) -> nn.Module:
        return nn.Sequential(self.body, self.by_class)


class Conditional(Game):
    """rcGAN: a fake's class passes through T before the discriminator sees the pair."""

    def corrupted(self, y: Tensor) -> Tensor:
        return self.transition[y].multinomial(1)[:, 0]

    def scores(self, x: Tensor, labels: Tensor) -> Tensor:
        scores, projections = self.outputs(x)
        return scores + projections.gather(1, labels[:, None])[:, 0]

    def discriminator_loss(self, x: Tensor, given: Tensor, fake: Tensor, y: Tensor) -> Tensor:
        return hinge(self.scores(torch.cat([x, fake]), torch.cat([given, self.corrupted(y)])))

    def generator_loss(self, fake: Tensor, y: Tensor) -> Tensor:
        return -self.scores(fake, self.corrupted(y)).mean()

    def classifier(self, run: Run) -> nn.Module:
        with torch.no_grad():
            fake, y = self.fakes(len(run.rows))
        on_fakes = run_on(fake.numpy(), y.numpy(), run.classes, run.seed)
        return on_fakes.train(Stage(on_fakes)).net


GAMES: dict[str, type[Game]] = {"rcgan": Conditional, "rac-gan": AuxiliaryClassifier}


def play(game: Game, run: Run, steps: int, repeats: int, rate: float) -> None:
    judging = [p for part in (game.body, game.realness, game.by_class) for p in part.parameters()]
    making = list(game.generator.parameters())
    judge, maker = (torch.optim.Adam(p, rate, (0.0, 0.9), fused=True) for p in (judging, making))
    for step in range(steps):
        judge.param_groups[0]["lr"] = maker.param_groups[0]["lr"] = rate * (1 - step / steps)
        for _ in range(repeats):
            real = run.batch(torch.randint(len(run.rows), (BATCH_SIZE,)))
            with torch.no_grad():
                fakes = game.fakes(BATCH_SIZE)
            judge.zero_grad()
            game.discriminator_loss(real.plain, real.y, *fakes).backward()
            judge.step()
        maker.zero_grad()
        game.generator_loss(*game.fakes(2 * BATCH_SIZE)).backward(inputs=making)
        maker.step()
    if not all(p.isfinite().all() for p in game.parameters()):
        raise InputError(f"Training diverged. Lower learning_rate from {rate:g}.")


RECORD = SystemRecord(
    name="robust-gan",
    method=RobustGAN,
    family="related",
    paper="Kaneko, Ushiku and Harada, Label-Noise Robust Generative Adversarial Networks, "
    "CVPR 2019",
    idea="A conditional GAN whose discriminator allows for the transition matrix. Its generator "
    "therefore makes rows of the true class that it is asked for.",
    departures=(
        "Both networks are small MLPs on standardised numbers, with 32 noise dimensions, and the "
        "discriminator's weights for each class have no spectral normalisation.",
        "There are 2,000 steps from a rate of 2e-3, with two of the discriminator for each; the "
        "paper has 100,000 from 2e-4, with five.",
        "A fake's class is drawn from the prior that T implies, and its label from that row of T. "
        "The authors' code starts from a real label, and assumes classes of equal size.",
        "rcGAN has no classifier, so one is trained on its samples.",
    ),
    source="Checked against a description of the authors' code, takuhirok/rGAN.",
)
