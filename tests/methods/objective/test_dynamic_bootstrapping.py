import pytest
import torch

from labelsieve.methods.objective.dynamic_bootstrapping import DynamicBootstrapping
from labelsieve.methods.parts.beta_mixture import high_loss_chances
from tests.methods.paper import blend, ce, kl, onehot
from tests.methods.stepping import SHARES, Step


def test_the_mixture_finds_the_wrong_labels(skewed_run):
    run, wrong = skewed_run()
    stage = DynamicBootstrapping().fit(run)
    assert stage.noisy[wrong].mean() > stage.noisy[~wrong].mean() + 0.5


@pytest.mark.parametrize(("epoch", "hard"), [(6, True), (7, True), (7, False)])
def test_a_step_is_mixup_on_targets_that_give_way_to_the_prediction(epoch, hard):
    s = Step(DynamicBootstrapping(alpha=2, hard=hard, prior_weight=0.6), epoch)
    targets, guesses = s.onehot, onehot(s.p().argmax(1)) if hard else s.p().detach()
    if bootstraps := epoch >= 7:
        w = high_loss_chances(ce(s.all_p(), s.labels))[s.index, None]
        targets = s.unless_trusted(blend(w, guesses, s.onehot), s.onehot)
    j = torch.randperm(24)
    p = s.p(blend(0.25, s.x, s.x[j]))
    s.check(
        ce(p, blend(0.25, targets, targets[j])).mean() + bootstraps * 0.6 * kl(SHARES, p.mean(0))
    )
    losses = ce(s.all_p(), s.labels)
    s.check_verdict(high_loss_chances(losses) + losses / 1000, high_loss_chances(losses) > 0.5)
