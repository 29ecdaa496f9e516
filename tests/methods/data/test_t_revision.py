import pytest
import torch

from labelsieve.methods import TRevision
from labelsieve.methods.parts.transition_stages import SLACK_REACH, Transitions, revision_losses
from tests.methods.paper import T, at, ce, noisy, normalised
from tests.methods.stepping import RATE, Step, close, small_run


def test_the_slack_is_learned_but_stays_small(make_run, skewed):
    stage = TRevision(transition=skewed).fit(make_run())
    assert 0.2 * SLACK_REACH < stage.slack.abs().max() < 1.2 * SLACK_REACH
    torch.testing.assert_close(stage.revised(skewed).sum(1), torch.ones(3))
    papers = TRevision(transition=skewed, revision_rate=5e-7).fit(make_run())
    assert 0 < papers.slack.abs().max() < 1e-5


def test_a_long_revision_cannot_carry_the_network_far(make_run, skewed):
    run = make_run()
    network = run.network()
    before = network.head.weight.detach().clone()
    TRevision().revise(run, network, Transitions.constant(skewed), revision_losses, epochs=30)
    assert 0 < (network.head.weight - before).abs().max() < 2 * run.recipe.learning_rate


def test_a_harmful_revision_is_not_chosen(make_run, make_rows, blobs):
    X, y, truth = blobs(rows=600)
    run = make_run(make_rows(X, y), epochs=12, validation=0.2)
    with run.seeded():
        stage = TRevision(revision_rate=1.0).fit(run)
    inputs, truth = torch.tensor(X).float(), torch.tensor(truth)
    assert (stage.last[0](inputs).argmax(1) == truth).float().mean() < 0.8
    assert (stage.logits(inputs).argmax(1) == truth).float().mean() > 0.95


METHOD = TRevision(transition=T, warm_up=0.2, revision=0.3)


def test_the_second_stage_weighs_cross_entropy_by_a_constant_beta():
    s = Step(METHOD, epoch=3, stage=1)
    p = s.p()
    beta = at(p / noisy(p, T), s.y).detach()
    s.check((s.unless_trusted(beta, 1) * ce(p, s.y)).mean())
    assert s.epochs == [4, 10, 6] and len({training.stage.net for training in s.trainings}) == 1


def test_the_revision_sends_gradients_through_beta_to_the_network_and_the_slack():
    s = Step(METHOD, epoch=3)
    assert not s.stage.slack.any()
    s.stage.slack.data += 0.2 * torch.randn(3, 3)
    p, slack = s.p(), s.stage.slack.detach().clone()
    revised = normalised((T + s.stage.slack).abs())
    close(s.stage.validation_scores(s.x), noisy(p, revised))
    s.check((s.unless_trusted(at(p / noisy(p, revised), s.y), 1) * ce(p, s.y)).mean())
    # The stage's 18 steps may move Δ by 0.03 in all, and the network by the worth of two.
    close(s.stage.slack, slack - 0.03 / 18 * s.stage.slack.grad.sign())
    close(s.recipe.learning_rate, 2 * RATE / 18)
    assert s.optimisers[1].param_groups[0]["scheduled"] is False


@pytest.mark.parametrize(("after", "undone"), [(0.2, True), (0.3, False), (0.4, False)])
def test_a_revision_is_undone_only_if_it_validates_worse_than_its_start(after, undone):
    run = small_run(rows=80, validation=0.4)
    network, accuracies = run.network(), [0.3, after]
    run.history = [{"chosen": 1} for _ in range(5)]
    run.validation_accuracy = lambda _: accuracies.pop(0)
    run.train = lambda *_, **changes: network.head.bias.data.zero_()
    METHOD.revise(run, network, Transitions.constant(T), revision_losses, epochs=2)
    assert network.head.bias.any() == undone
    assert ["chosen" in epoch for epoch in run.history] == [True] * 3 + [not undone] * 2
