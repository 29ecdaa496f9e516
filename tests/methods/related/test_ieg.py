import copy

import pytest
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from labelsieve.methods.related.ieg import IEG
from tests.methods.paper import blend, ce, kl, sharpen
from tests.methods.stepping import Step, close, mixed


def slope(net, loss):
    weights = list(net.parameters())
    return parameters_to_vector(torch.autograd.grad(loss, weights, retain_graph=True))


def scaled_p(logits):
    return (logits / (logits**2).mean().sqrt()).softmax(1)


def weights_and_choices(s, given, guessed, velocity=0):
    """By the chain rule: each derivative is −0.1 times an inner product with the trusted slope."""
    ahead, losses = copy.deepcopy(s.net), blend(0.9, given, guessed)
    step = 0.1 * (slope(s.net, losses.mean()) + velocity)
    vector_to_parameters(parameters_to_vector(s.net.parameters()) - step, ahead.parameters())
    known = slope(ahead, ce(ahead(s.everything.plain[:6]).softmax(1), s.labels[:6]).mean())
    w = torch.stack([0.1 * slope(s.net, loss) @ known for loss in losses]).relu()
    kept = torch.stack([slope(s.net, gap) @ known >= 0 for gap in given - guessed])
    return w / (w.sum() + 1e-5), mixed(kept)


def test_a_step_has_every_term_of_the_loss():
    s = Step(IEG())
    known, partner = torch.randperm(6), torch.randperm(54)
    guesses = sharpen((scaled_p(s.net(s.x)) + scaled_p(s.net(s.strong))) / 2, 0.5)
    guesses = s.unless_trusted(guesses, s.onehot)
    given, guessed = ce(s.p(), s.y), ce(s.p(), guesses)
    w, kept = weights_and_choices(s, given, guessed)
    supervised = (w @ blend(0.9, given, guessed) + torch.where(kept, given, guessed).mean()) / 2
    s.run.rng.beta = lambda a, b: 0.6 * a if a == b else None  # 0.3, so rows keep 0.7 of themselves
    x = torch.cat([s.everything.plain[known], s.x, s.strong])
    targets = torch.cat([torch.eye(3)[s.labels[known]], guesses, guesses])
    p = torch.cat([scaled_p(z) for z in s.net(blend(0.7, x, x[partner])).split([6, 24, 24])])
    mixup = ce(p, blend(0.7, targets, targets[partner]))
    unsupervised = 20 * kl(s.p().detach(), s.p(s.strong)).mean() + 5 * mixup[6:].mean()
    s.check(supervised + mixup[:6].mean() + unsupervised)
    close(s.stage.judge().suspicion[s.index][~s.trusted], ~kept[~s.trusted])
    (average,) = s.stage.predictors()
    assert average is not s.net and s.select is False


def test_the_look_ahead_has_the_optimisers_momentum():
    s = Step(IEG(), momentum=0.9)
    (optimiser,) = s.stage.optimisers(s.recipe)
    for weights in s.net.parameters():
        optimiser.state[weights]["momentum_buffer"] = torch.randn_like(weights)
    velocity = parameters_to_vector(state["momentum_buffer"] for state in optimiser.state.values())
    given, guessed = ce(s.p(), s.y), ce(s.p(), (s.y + 1) % 3)
    found = s.stage.look_ahead(given, guessed, s.stage.trusted.draw(), optimiser)
    for value, expected in zip(
        found, weights_and_choices(s, given, guessed, 0.9 * velocity), strict=True
    ):
        close(value, expected)


@pytest.mark.parametrize(("trusted", "visited"), [(6, [*range(6, 40)]), (38, [38, 39] * 20)])
def test_only_untrusted_rows_fill_an_epoch(trusted, visited):
    assert Step(IEG(), trusted=trusted).start(0).tolist() == visited


def test_with_every_row_trusted_it_still_learns(blobs, trained):
    X, _, truth = blobs(rows=120)
    assert trained(IEG(), X, truth, truth, trusted=torch.ones(120).bool())[1] > 0.9
