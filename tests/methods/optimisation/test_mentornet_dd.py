import copy

import numpy as np
import torch

from labelsieve.methods.optimisation.mentornet import predefined_weights
from labelsieve.methods.optimisation.mentornet_dd import (
    MentoredStage,
    MentorNetDD,
    PilotStage,
    fit_mentor,
    mentor_inputs,
)

NO_DROPOUT = MentorNetDD(burn_in_dropout=0, weight_dropout=0)


def test_a_mentor_fitted_to_the_predefined_rule_reproduces_it():
    losses, thresholds = 5 * torch.rand(1000), 1 + torch.rand(1000)
    inputs, rule = (
        mentor_inputs(losses, thresholds, 0.5),
        predefined_weights(losses - thresholds, 1),
    )
    assert (fit_mentor(inputs, rule)(inputs).sigmoid() - rule).abs().mean() < 0.03


def test_after_the_burn_in_the_mentor_weights_down_wrong_labels(skewed_run, batch_at):
    run, wrong = skewed_run(trusted=30)
    stage = NO_DROPOUT.fit(run)
    losses = -run.logits(stage).log_softmax(1)
    losses = losses[torch.arange(240), run.rows.labels]
    assert (stage.weights(batch_at(stage, epoch=5, size=240), losses) == 1).all()
    weights = stage.weights(batch_at(stage, size=240), losses)
    assert ((weights >= 0) & (weights <= 1)).all()
    assert weights[wrong].mean() < 0.3 and weights[~wrong].mean() > 0.8


def test_wrong_labels_are_flagged_though_wide_features_let_them_be_memorised(trained, blobs):
    X, y, truth = blobs(rows=400, noise=0.3)
    X = np.hstack([X, np.random.default_rng(0).normal(size=(400, 300))])
    trusted = np.arange(400) < 60
    y = np.where(trusted, truth, y)
    wrong = y != truth
    stage, _ = trained(MentorNetDD(), X, y, truth, 20, wrong.mean(), trusted=trusted)
    assert np.mean(stage.run.logits(stage).argmax(1).numpy()[wrong] == y[wrong]) > 0.8
    flagged = stage.verdict.flagged.numpy()
    assert flagged.sum() == wrong.sum() and wrong[flagged].mean() > 2 * wrong.mean()


def test_the_pilot_trains_on_the_labels_that_the_mentor_is_taught_about(skewed_run, batch_at):
    run, _ = skewed_run(trusted=40)
    given = run.rows.labels.clone()
    pilot = PilotStage(run, MentorNetDD(noise_rate=0.25, burn_in_dropout=0), epochs=1)
    changed = pilot.rows.labels != given
    assert changed[:40].sum() == changed.sum() == 10 and torch.equal(run.rows.labels, given)
    losses = -run.logits(pilot).log_softmax(1)[torch.arange(240), pilot.rows.labels]
    assert torch.allclose(pilot.loss(batch_at(pilot, epoch=0, size=240)), losses.mean())
    pilot.end_epoch()
    inputs, right = pilot.examples()
    assert torch.allclose(inputs[:, 0].sinh(), losses[pilot.known.positions], atol=1e-5)
    assert torch.equal(right == 0, changed[pilot.known.positions])


def test_one_step_follows_the_papers_formula(skewed_run, batch_at):
    """w ← w − α · mean(vᵢ ∇ℓᵢ), where vᵢ = g(ℓᵢ, ℓᵢ − λ₁, progress) passes no gradient."""
    run, _ = skewed_run(trusted=4, network="linear")
    mentor = torch.nn.Sequential(torch.nn.Linear(3, 1), torch.nn.Flatten(0)).requires_grad_(False)
    mentor[0].weight[:], mentor[0].bias[:] = torch.tensor([-0.5, -2.0, 1.0]), 0.3
    stage = MentoredStage(run, NO_DROPOUT.updated({"noise_rate": 0.25}), mentor)
    batch, before = batch_at(stage, epoch=60, size=21), copy.deepcopy(stage.net.head)
    stage.update(batch, [torch.optim.SGD(stage.net.parameters(), 0.1)])

    x, y = batch.x.numpy(), batch.y.numpy()
    weight, bias = before.weight.detach().numpy(), before.bias.detach().numpy()
    p = np.exp(x @ weight.T + bias)
    p /= p.sum(axis=1, keepdims=True)
    losses = -np.log(p[np.arange(21), y])
    threshold = 0.9 * np.log(3) + 0.1 * np.percentile(losses, 75)
    logits = 0.3 - 0.5 * np.arcsinh(losses) - 2 * np.arcsinh(losses - threshold) + 0.6
    v = np.where(np.arange(21) < 4, 1, 1 / (1 + np.exp(-logits)))
    slopes = v[:, None] * (p - np.eye(3)[y]) / 21
    assert np.allclose(stage.net.head.weight.detach(), weight - 0.1 * slopes.T @ x, atol=1e-6)
    assert np.allclose(stage.net.head.bias.detach(), bias - 0.1 * slopes.sum(axis=0), atol=1e-6)
    assert np.allclose(stage.approval[:21], logits, atol=1e-5)
