import torch

from labelsieve.methods import LCCN
from labelsieve.methods.related.lccn import sampling_chances
from tests.methods.paper import at, ce, noisy, normalised, onehot
from tests.methods.stepping import Step, close


def test_the_worked_example():
    phi, logits = torch.tensor([[0.6, 0.4], [0.2, 0.8]]), torch.tensor([[0.9, 0.1]]).log()
    close(sampling_chances(logits, torch.tensor([1]), phi)[0, 0], 0.818, atol=1e-3)


def test_a_step_learns_labels_drawn_through_the_posterior_mean_of_t():
    s = Step(LCCN(concentration=2))
    latent = torch.where(s.all_trusted, s.labels, s.all_p().argmax(1))
    phi = normalised(onehot(latent).T @ onehot(s.labels) + 2)
    chances = normalised(s.p() * phi[:, s.y].T)
    drawn = s.unless_trusted((chances / torch.empty(24, 3).exponential_()).argmax(1), s.y)
    assert (drawn != chances.argmax(1))[~s.trusted].any()
    s.check(ce(s.p(), drawn).mean())
    latent[s.index] = drawn
    close(s.stage.counts(), onehot(latent).T @ onehot(s.labels))
    close(s.stage.validation_scores(s.x), noisy(s.p(), phi))
    chances = normalised(s.all_p() * phi[:, s.labels].T)
    s.check_verdict(1 - at(chances, s.labels), chances.argmax(1) != s.labels)


def test_at_first_a_fixed_matrix_is_used():
    s = Step(LCCN(), epoch=6)
    estimate = normalised(s.all_p().T @ onehot(s.labels))
    s.take()
    close(s.stage.transition, estimate)
    s = Step(LCCN(fixed_matrix="identity"), epoch=6)
    s.check(ce(s.p(), s.y).mean())


def test_phi_waits_for_its_turn():
    s = Step(LCCN(refresh=3))
    before = s.stage.transition.clone()
    for step, changed in ((2, False), (3, True)):
        s.start(10, step)
        s.take()
        assert torch.equal(s.stage.transition, before) != changed
