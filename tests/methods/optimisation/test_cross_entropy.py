import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector

from labelsieve.methods import CrossEntropy
from labelsieve.training import Stage


def test_the_weights_are_those_of_the_best_epoch(make_run, make_rows, digits):
    rows = make_rows(digits[0][:300], digits[1][:300])
    run = make_run(rows, epochs=15, validation=0.3, learning_rate=0.01)
    epochs = []

    def monitor(run, stage):
        epochs.append(parameters_to_vector(stage.net.parameters()))
        return {}

    run.monitor = monitor
    stage = CrossEntropy().fit(run)
    scores = [epoch["validation_accuracy"] for epoch in run.history]
    (chosen,) = [i for i, epoch in enumerate(run.history) if epoch.get("chosen")]
    assert scores[chosen] == max(scores) > scores[-1]
    assert torch.equal(parameters_to_vector(stage.net.parameters()), epochs[chosen])
    assert torch.equal(parameters_to_vector(stage.last[0].parameters()), epochs[-1])


@pytest.mark.parametrize("clean", [0.5, 0.9])
def test_noisy_accuracy_rises_with_clean_accuracy(clean, make_run, make_rows):
    rng, rows, classes, rate = np.random.default_rng(0), 20_000, 4, 0.4
    truth = rng.integers(classes, size=rows)

    def flipped(share):
        return (truth + (rng.random(rows) < share) * rng.integers(1, classes, rows)) % classes

    stage = Stage(make_run(make_rows(np.eye(classes)[flipped(1 - clean)], flipped(rate))))
    stage.logits = lambda x: x
    expected = (1 - rate) * clean + rate * (1 - clean) / (classes - 1)
    assert stage.run.validation_accuracy(stage) == pytest.approx(expected, abs=0.015)
