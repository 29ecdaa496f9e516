import torch

from labelsieve.methods import CNNCRF
from tests.methods.paper import T, at, normalised
from tests.methods.stepping import SHARES, Step, close

SMOOTHED = 0.99 * T + 0.01 / 3


def stepping(epoch=10, trusted=6, **options):
    """A step, and p(y, ỹ | x) as row × true × given."""
    s = Step(CNNCRF(T.tolist(), **options), epoch, trusted=trusted)
    close(s.stage.pairs, SMOOTHED.log())
    s.stage.pairs.data += 0.3 * torch.randn(3, 3)
    s.stage.biases.data += torch.randn(3)
    energies = s.net(s.x)[:, :, None] + s.stage.biases + s.stage.pairs
    return s, energies.flatten(1).softmax(1).view(24, 3, 3)


def test_a_step_maximises_the_joint_under_the_blended_posterior():
    s, joint = stepping(epoch=5)
    alpha, prior = 8 - 7 * 5 / 20, torch.linalg.solve(SMOOTHED.T, SHARES)
    auxiliary, with_label = normalised(prior * SMOOTHED[:, s.y].T), at(joint.mT, s.y)
    q = normalised((normalised(with_label) * auxiliary**alpha) ** (1 / (1 + alpha))).detach()
    if_trusted = (SMOOTHED[s.y] * at(joint, s.y).log()).sum(1)
    s.check(-s.unless_trusted((q * with_label.log()).sum(1), if_trusted).mean())


def test_at_alpha_zero_it_follows_the_marginal_likelihood():
    s, joint = stepping(trusted=0, first_alpha=0, last_alpha=0)
    weights = list(s.stage.parameters())
    slopes = torch.autograd.grad(-at(joint.sum(1), s.y).log().mean(), weights)
    s.take()
    for weight, slope in zip(weights, slopes, strict=True):
        close(weight.grad, slope)


def test_the_model_sums_over_the_given_label():
    s, joint = stepping()
    close(s.stage.predictors()[0](s.x).softmax(1), joint.sum(2))
    close(s.stage.logits(s.x).softmax(1), joint.sum(2))
    close(s.stage.validation_scores(s.x), joint.sum(1))


def test_a_shift_of_every_label_is_undone_if_t_or_trusted_rows_show_it(trained, blobs):
    X, _, truth = blobs(rows=200)
    shifted, known = (truth + 1) % 3, torch.arange(200).numpy() < 15
    assert trained(CNNCRF(torch.eye(3).roll(1, 1).tolist()), X, shifted, truth)[1] > 0.95
    shifted[known] = truth[known]
    assert trained(CNNCRF(warm_up=0.5), X, shifted, truth, trusted=known)[1] > 0.95
