import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import softplus

from labelsieve.methods import ReIDVAE, find_record
from labelsieve.methods.instance_dependent.reidvae import (
    ConditionalPrior,
    ReIDVAEStage,
    evenest_shares,
    stray_rates,
)
from labelsieve.methods.parts.generative import gaussian
from labelsieve.networks import NetworkFactory
from labelsieve.training import Recipe
from labelsieve.training.muon import Muon
from tests.methods.paper import co_teaching, kl, onehot
from tests.methods.stepping import CPU, SHARES, Step, close, small_run


@pytest.mark.parametrize("shape", [(6,), (3, 10, 7)])
def test_style_reaches_the_given_label_but_not_the_reconstruction(shape):
    model = ReIDVAE(style_size=4, convolutional=True).generative_model(shape, 3)
    latent, label, is_style = torch.randn(5, 7), torch.rand(5, 3), torch.arange(7) >= 3
    rebuilt, noisy = model.decode(latent, label)
    restyled, restyled_noisy = model.decode(latent + is_style, label)
    assert torch.equal(rebuilt, restyled) and not torch.allclose(noisy, restyled_noisy)
    assert not torch.allclose(rebuilt, model.decode(latent + ~is_style, label)[0])
    assert not torch.allclose(rebuilt, model.decode(latent, 1 - label)[0])
    assert torch.equal(noisy, model.label_decoder(rebuilt, latent))  # it never sees x or ŷ


def test_a_class_moves_only_its_own_coordinate_of_the_prior(skewed):
    prior = ConditionalPrior(3)
    mean, scale = prior(skewed)
    assert torch.allclose(mean, 4 * skewed - 2, atol=1e-6)
    assert torch.allclose(scale, softplus(torch.ones(3, 3)))
    prior.scale_on.data += 1
    for before, after in zip(prior(skewed), prior(skewed + torch.tensor([0, 0.2, 0])), strict=True):
        assert (before != after).tolist() == [[False, True, False]] * 3


def test_the_priors_scale_has_a_floor():
    prior = ConditionalPrior(2)
    prior.scale_on.data.fill_(-200)
    assert prior(torch.eye(2))[1].min().item() == pytest.approx(1e-3)


def test_content_has_the_conditional_prior_and_style_the_standard_one(skewed):
    model, x = ReIDVAE().generative_model((6,), 3), torch.randn(3, 6)
    q = gaussian(model.encoder(x, skewed))
    content = kl_divergence(Normal(q.loc[:, :3], q.scale[:, :3]), Normal(*model.prior(skewed)))
    style = kl_divergence(Normal(q.loc[:, 3:], q.scale[:, 3:]), Normal(0, 1))
    divergence = model(x, skewed).latent_kl
    assert torch.allclose(divergence, content.sum(1) + style.sum(1), atol=1e-5)
    divergence.sum().backward()
    assert all(parameter.grad.all() for parameter in model.prior.parameters())


def test_a_step_holds_each_classifiers_mean_prediction_to_the_prior():
    off = ["reconstruction_weight", "noisy_label_weight", "latent_weight", "label_prior_weight"]
    s = Step(ReIDVAE(balance_weight=0.7, **dict.fromkeys(off, 0.0)))
    smallest = 0.2 / 0.75  # no more than this, if three quarters of its labels are right
    prior = torch.tensor([[(1 - smallest) / 2, (1 - smallest) / 2, smallest]])
    imbalance = sum(kl(prior, s.p(net=net).mean(0)).sum() for net in (0, 1))
    s.check(co_teaching(s.p(net=0), s.p(net=1), s.y, 18, s.trusted) + 0.7 * imbalance)


@pytest.mark.parametrize("seed", range(5))
def test_the_prior_is_level_except_where_the_labels_forbid_it(seed):
    generator = torch.Generator().manual_seed(seed)
    given = torch.rand(3 + 4 * seed, generator=generator) ** 3
    given[0] = 0
    given, none = given / given.sum(), torch.zeros_like(given)
    close(evenest_shares(given, 0.0, none), given)
    close(evenest_shares(given, 1.0, none).sum(), 1)
    for rate in (0.1, 0.5, 0.9):
        prior = evenest_shares(given, rate, none)
        close(prior.sum(), 1)
        close(prior, (given / (1 - rate)).clamp(max=prior.max()))


@pytest.mark.parametrize("sizes", [[0.9, 0.1], [0.7, 0.2, 0.07, 0.03]])
def test_unequal_classes_keep_their_sizes_under_symmetric_noise(sizes):
    sizes, right = torch.tensor(sizes), torch.eye(len(sizes))
    joint = sizes[:, None] * (0.6 * right + 0.4 * (1 - right) / (len(sizes) - 1))
    close(evenest_shares(joint.sum(0), 0.4, stray_rates(1e6 * joint, 0.4)), sizes)


def test_classes_that_lose_their_labels_to_one_other_are_held_equal():
    joint = (torch.eye(5) + torch.eye(5)[[1, 0, 0, 0, 1]]) / 10
    prior = evenest_shares(joint.sum(0), 0.5, stray_rates(1e6 * joint, 0.5))
    close(prior, torch.full((5,), 0.2))


def test_the_prior_follows_each_epochs_predictions():
    s = Step(ReIDVAE(balance_weight=1.0))
    counts = sum(onehot(s.p(net=net).argmax(1), 3).T @ s.onehot for net in (0, 1))
    s.take()
    s.stage.end_epoch()
    close(s.stage.class_prior, evenest_shares(SHARES, 0.25, stray_rates(counts, 0.25)))
    assert not s.stage.confusion.any()


def test_the_generative_networks_read_a_large_image_shrunk():
    images = torch.rand(2, 3, 96, 20)
    close(ReIDVAE().modelled(images), images.view(2, 3, 32, 3, 20).mean(3).flatten(1))
    assert ReIDVAE(convolutional=True).modelled(images) is images


@pytest.mark.parametrize(
    ("network", "options", "by_muon"),
    [("cnn", {}, 10), ("mlp", {}, 0), ("cnn", find_record("reidvae").paper_options, 0)],
)
def test_muon_trains_only_the_hidden_layers_of_convolutional_classifiers(network, options, by_muon):
    run = small_run(images=True)
    run.factory = NetworkFactory(network, run.rows.source.shape, CPU)
    stage = ReIDVAEStage(run, ReIDVAE(**options))
    trained = [(o, p) for o in stage.optimisers(run.recipe) for p in o.param_groups[0]["params"]]
    assert sum(isinstance(optimiser, Muon) for optimiser, _ in trained) == by_muon
    assert sorted(id(p) for _, p in trained) == sorted(map(id, stage.parameters()))


def test_its_own_recipe_is_only_for_images_from_scratch():
    recipe = ReIDVAE().recipe(Recipe.for_images(60_000, CPU), 60_000, CPU)
    assert (recipe.epochs, recipe.batch_size, recipe.validation) == (12, 128, 0)
    for usual in (Recipe.for_features(60_000), Recipe(learning_rate=1e-4, augmentation="crop")):
        assert ReIDVAE().recipe(usual, 60_000, CPU) == usual


@pytest.mark.parametrize(
    ("images", "options", "used"),
    [
        (False, {}, (0.4, 0.1, 0)),
        (True, {}, (0.15, 1, 1)),
        (True, {"ramp": 0.0, "balance_weight": 0.0}, (0, 1, 0)),
    ],
)
def test_images_have_defaults_of_their_own_which_yield_to_the_users(images, options, used):
    stage = Step(ReIDVAE(**options), images=images).stage
    assert (stage.ramp, stage.method.noisy_label_weight, stage.method.balance_weight) == used
