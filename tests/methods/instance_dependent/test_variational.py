"""What holds for both CausalNL and ReIDVAE."""

import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import softplus
from torch.nn.utils import parameters_to_vector

from labelsieve.methods import CausalNL, CoTeaching, ReIDVAE
from labelsieve.methods.instance_dependent.variational import VariationalStage
from tests.methods.paper import blend, ce, co_teaching, kl
from tests.methods.stepping import Step

pytestmark = pytest.mark.parametrize("method", [CausalNL, ReIDVAE])
TERMS = ["reconstruction_weight", "noisy_label_weight", "latent_weight", "label_prior_weight"]
OFF = dict.fromkeys(TERMS, 0.0)


def bare(method, **options):
    """With no terms beside Co-teaching's but those in `options`."""
    own = {"balance_weight": 0.0, "ramp": CoTeaching.ramp} if method is ReIDVAE else {}
    return method(**OFF | own | options)


def test_without_generative_terms_it_is_co_teaching_at_the_same_cost(method, make_run):
    ends = []
    for each in (method(**OFF), CoTeaching()):
        run = make_run(augmentation="jitter")
        with run.seeded():
            ends.append(parameters_to_vector(each.fit(run).parameters()))
    assert torch.equal(*ends)


@pytest.mark.parametrize("term", TERMS)
def test_each_term_sends_a_gradient_to_both_classifiers(method, term, make_run, batch_at):
    stage = VariationalStage(make_run(), bare(method, **{term: 1.0}))
    stage.exchange = lambda *_: 0
    stage.loss(batch_at(stage)).backward()
    assert all(net.head.weight.grad.any() for net in stage.nets)


@pytest.mark.parametrize("shape", [(9, 14, 1), (8, 8, 3)])
def test_it_learns_to_rebuild_images(method, shape, make_run, make_rows):
    labels = torch.arange(32) % 2
    images = (labels * 255).byte()[:, None, None, None].expand(32, *shape)
    run = make_run(make_rows(images, labels), epochs=40, learning_rate=0.1)
    convolutions = {"convolutional": True} if method is ReIDVAE else {}
    stage = bare(method, reconstruction_weight=1.0, **convolutions).fit(run).train()
    batch = run.batch(torch.arange(32))
    for model in stage.models:
        error = (model(batch.x, batch.onehot).reconstruction - batch.x).abs().mean().item()
        assert error < 0.25  # any one image for all rows would score 0.5


def test_only_the_first_classifier_predicts(method, make_run):
    stage = method().fit(make_run(epochs=1))
    x = stage.run.batch(torch.arange(8)).plain
    assert stage.predictors() == [stage.nets[0]] and len(stage.last) == 1
    assert torch.equal(stage.logits(x), stage.nets[0](x))
    assert torch.equal(stage.logits(x), stage.logits(x))


def causal(model, x, y):
    mean, log_variance = model.encoder(x, y).split(4, dim=1)
    q = Normal(mean, log_variance.exp().sqrt())
    rebuilt = model.input_decoder(torch.cat([mean + q.scale * torch.randn(24, 4), y], dim=1))
    return rebuilt, model.label_decoder(rebuilt, y), kl_divergence(q, Normal(0, 1))


def content_and_style(model, x, y):
    mean, log_variance = model.encoder(x, y).split(3 + 4, dim=1)
    scale, prior = log_variance.exp().sqrt(), model.prior
    z = mean + scale * torch.randn(24, 7)
    rebuilt = model.input_decoder(torch.cat([z[:, :3], y], dim=1))
    of_class = Normal(
        blend(y, prior.mean_on, prior.mean_off), softplus(blend(y, prior.scale_on, prior.scale_off))
    )
    content = kl_divergence(Normal(mean[:, :3], scale[:, :3]), of_class)
    style = kl_divergence(Normal(mean[:, 3:], scale[:, 3:]), Normal(0, 1))
    return rebuilt, model.label_decoder(rebuilt, z), torch.cat([content, style], dim=1)


def test_a_step_is_co_teaching_plus_each_branchs_bound_with_nothing_detached(method):
    size, generate = (
        ("latent_size", causal) if method is CausalNL else ("style_size", content_and_style)
    )
    weights = dict(zip(TERMS, [0.7, 0.3, 0.2, 0.6], strict=True))
    s = Step(bare(method, co_teaching_weight=0.5, **weights, **{size: 4}))
    for each in s.stage.models.parameters():
        each.data += 0.1 * torch.randn_like(each)
    s.start(10)
    loss = 0.5 * co_teaching(s.p(net=0), s.p(net=1), s.y, 18, s.trusted)
    for branch, model in zip((0, 1), s.stage.models, strict=True):
        p, gumbel = s.p(net=branch), -(-torch.rand(24, 3).log()).log()
        rebuilt, logits, divergences = generate(model, s.x, (p.log() + gumbel).softmax(1))
        loss = loss + 0.7 * (rebuilt - s.x).abs().mean() + 0.3 * ce(logits.softmax(1), s.y).mean()
        loss = loss + 0.2 * divergences.sum(1).mean() + 0.6 * kl(p, 1 / 3).mean()
    s.check(loss)
