import numpy as np
import pytest
import torch

from labelsieve.methods import CombinatorialInference
from labelsieve.methods.related.combinatorial_inference import partition
from tests.methods.paper import ce
from tests.methods.stepping import Step, close


def heads(s):
    """Each one's probabilities: partition × row × group."""
    logits = s.stage.heads(s.net.features(s.x))
    return logits.view(24, s.stage.codes.shape[1], -1).softmax(2).transpose(0, 1)


def test_the_body_gets_the_mean_of_the_heads_losses_and_each_head_its_own():
    s = Step(CombinatorialInference(partitions=5), classes=5)
    groups = s.stage.codes[s.y].T
    losses = torch.stack([ce(p, c).mean() for p, c in zip(heads(s), groups, strict=True)])
    (slope,) = torch.autograd.grad(losses.sum(), s.stage.heads.weight, retain_graph=True)
    s.check(losses.mean(), of=s.net)
    close(s.stage.heads.weight.grad, slope)


@pytest.mark.parametrize(("classes", "groups"), [(5, 2), (5, 3), (2, 4)])
def test_the_model_sums_the_log_chances_of_each_classs_groups(classes, groups):
    s = Step(CombinatorialInference(partitions=6, groups=groups), classes=classes)
    codes = s.stage.codes
    scores = sum(p[:, c].log() for p, c in zip(heads(s), codes.T, strict=True))
    splits = (codes[:, None] != codes).sum() / (classes * (classes - 1))
    s.stage.end_epoch()
    close(s.stage.logits(s.x).softmax(1), (scores / splits).softmax(1))


@pytest.mark.parametrize("seed", range(3))
def test_close_classes_stay_together_but_every_two_are_split_somewhere(seed):
    rng = np.random.default_rng(seed)
    classes = rng.normal(size=(2, 40)).repeat(4, axis=0) + 0.01 * rng.normal(size=(8, 40))
    codes = partition(classes, 10, 2, rng)
    assert (codes[:4, :10] == codes[0, :10]).mean() > 0.9 > (codes[4, :10] == codes[0, :10]).mean()
    assert len(np.unique(codes, axis=0)) == 8
