import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix

from labelsieve import InputError
from labelsieve.methods import ReportingBias
from labelsieve.methods.related.reporting_bias import ReportingStage
from tests.methods.stepping import RATE, Step, close


def binary_ce(chances, tags):
    return -(tags * chances.log() + (1 - tags) * (1 - chances).log()).sum(1)


def test_after_the_warm_up_tags_meet_the_mixture_of_the_two_heads():
    s = Step(ReportingBias())
    s.stage.relevance.weight.data += 0.5 * torch.randn(12, 8)
    joint = s.stage.relevance(s.net.features(s.x)).view(24, 3, 4).softmax(2).view(24, 3, 2, 2)
    r0, r1 = (joint[:, :, present, 1] / joint[:, :, present].sum(2) for present in (0, 1))
    v = s.net(s.x).sigmoid()
    m = r1 * v + r0 * (1 - v)
    close(s.stage.validation_scores(s.x).exp(), m)
    s.check(s.unless_trusted(binary_ce(m, s.onehot), binary_ce(v, s.onehot)).mean())


def test_it_starts_with_plain_sigmoids_and_with_mention_nearly_presence():
    s = Step(ReportingBias(), epoch=4)
    v = s.net(s.x).sigmoid()
    close(s.stage.validation_scores(s.x).exp(), 0.964 * v + 0.036 * (1 - v), atol=2e-3)
    s.check(binary_ce(v, s.onehot).mean())
    (optimiser,) = Step(ReportingBias(head_rate=10)).stage.optimisers(s.recipe)
    assert [group["lr"] for group in optimiser.param_groups] == [10 * RATE, RATE]


@pytest.mark.parametrize(("warm_up", "presence"), [(0, 1.0), (1, 0.5)])
def test_a_thing_mentioned_half_the_time_is_always_there(make_run, make_rows, warm_up, presence):
    run = make_run(make_rows(np.ones((32, 2)), np.arange(32) % 2), epochs=30)
    stage = ReportingStage(run, ReportingBias(warm_up))
    stage.relevance.requires_grad_(False).bias.copy_(torch.tensor([20, 0, 0, 0] * 2))
    close(run.logits(run.train(stage))[0].sigmoid(), [presence] * 2, atol=0.1)


def test_a_matrix_of_tags_is_learnt(blobs):
    X = blobs(rows=200)[0]
    tags = X[:, :2] > 1
    tagger = ReportingBias().fit_tags(X, csr_matrix(tags), epochs=10)
    for chances in (tagger.presence(X), tagger.mention(X)):
        assert ((chances > 0.5) == tags).mean() > 0.93


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ([[0]], r"2 rows; got the shape \(1, 1\)"),
        ([[0], [2]], "0 and 1; got 2"),
        ([0, 1], "tags must be rows"),
        ([[0, 1], [1]], "tags must be rows"),
    ],
)
def test_other_tags_are_refused(tags, message):
    with pytest.raises(InputError, match=message):
        ReportingBias().fit_tags([[0], [1]], tags)
