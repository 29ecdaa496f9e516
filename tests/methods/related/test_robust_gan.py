import numpy as np
import pytest
import torch

from labelsieve import InputError
from labelsieve.methods import RobustGAN
from labelsieve.methods.related.robust_gan import AuxiliaryClassifier, Conditional
from tests.methods.paper import T, at, ce, noisy
from tests.methods.stepping import close

PRIOR = torch.tensor([0.5, 0.3, 0.2])


def hinge(real, fake):
    return (1 - real).clamp(min=0).mean() + (1 + fake).clamp(min=0).mean()


def rows():
    return torch.randn(20, 4), torch.randint(3, (20,))


def test_rac_gan_corrects_its_class_head_on_real_rows_only():
    game = AuxiliaryClassifier(4, T, PRIOR @ T, 0.3).eval()
    (x, given), (fake, y) = rows(), rows()
    (real, p), (made, q) = ((d, z.softmax(1)) for d, z in map(game.outputs, (x, fake)))
    expected = hinge(real, made) + ce(noisy(p, T), given).mean()
    close(game.discriminator_loss(x, given, fake, y), expected)
    close(game.generator_loss(fake, y), 0.3 * ce(q, y).mean() - made.mean())


def test_rcgan_shows_its_discriminator_only_corrupted_labels():
    game = Conditional(4, torch.eye(3).roll(1, 1), PRIOR, 0.3).eval()
    (x, given), (fake, y) = rows(), rows()

    def score(x, labels):
        features = game.body(x)
        return game.realness(features)[:, 0] + at(features @ game.by_class.weight.T, labels)

    made = score(fake, (y + 1) % 3)
    close(game.discriminator_loss(x, given, fake, y), hinge(score(x, given), made))
    close(game.generator_loss(fake, y), -made.mean())


def test_fakes_follow_the_true_prior_and_their_labels_t():
    game = Conditional(4, T, PRIOR @ T, 0.1)
    y = game.fakes(5000)[1]
    pairs = (3 * y + game.corrupted(y)).bincount().view(3, 3) / 5000
    close(pairs, PRIOR[:, None] * T, atol=0.03)


@pytest.mark.parametrize("kind", ["rcgan", "rac-gan"])
def test_samples_and_predictions_are_of_the_true_class(kind):
    rng, truth = np.random.default_rng(0), np.arange(300) % 2
    X = np.column_stack([10 + 6 * truth + rng.normal(size=300), np.full(300, 7)])
    y = np.where(truth | (rng.random(300) < 0.6), "b", "a")  # most of a is called b
    state, named = torch.get_rng_state(), {"b": {"b": 1}, "a": {"a": 0.4, "b": 0.6}}
    gan = RobustGAN(kind, transition=named, steps=200, discriminator_steps=1).fit(X, y)
    assert torch.equal(state, torch.get_rng_state())
    assert gan.score(X, np.array(["a", "b"])[truth]) > 0.9
    a, b = (gan.sample(label, 200, 0) for label in "ab")
    assert (a[:, 0] < 13).mean() > 0.85 < (b[:, 0] > 13).mean() and (a[:, 1] == 7).all()
    with pytest.raises(InputError, match="one of 'a', 'b'; got 'c'"):
        gan.sample("c")
    with pytest.raises(InputError, match="label must be one of"):
        gan.sample(gan.classes_)
    with pytest.raises(InputError, match="2 columns; got 1"):
        gan.predict(X[:, :1])


def test_t_is_estimated_if_it_is_not_given(blobs):
    X, y, _ = blobs(rows=300)
    gan = RobustGAN("rac-gan", steps=1).fit(X, y)
    assert (gan.transition_.argmax(axis=1) == range(3)).all() and gan.transition_.trace() < 2.95


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"kind": "gan"}, [0, 1], "kind must be one of rcgan, rac-gan"),
        ({"steps": 0}, [0, 1], "steps must be"),
        ({"transition": [[0.5, 0.5]] * 2}, [0, 1], "singular"),
        ({"transition": np.eye(3)}, [0, 1], "Cannot use transition"),
        ({}, [0, None], "row 1 has none"),
        ({}, [0, 0], "at least two"),
        ({}, [0, 1, 1], "3 values for 2 rows"),
    ],
)
def test_refusals(settings, y, message):
    with pytest.raises(InputError, match=message):
        RobustGAN(**settings).fit([[0], [1]], y)
