import math

import pytest
import torch

from labelsieve.methods.related.co_mining import CoMining
from tests.methods.paper import at, lowest
from tests.methods.stepping import Step, close, mixed


def arcface(s, net, margin, emphasis):
    cosines = torch.cosine_similarity(net.features(s.x)[:, None], net.head.weight, dim=2)
    own = (4 * (at(cosines, s.y).acos() + margin).cos()).exp()
    others = ((4 * cosines + 4 * emphasis * (cosines + 1)).exp() * (1 - s.onehot)).sum(1)
    return -(own / (own + others)).log()


@pytest.mark.parametrize(("epoch", "margin", "count"), [(4, 0.15, 21), (10, 0.3, 18)])
def test_each_learns_from_its_peers_rows_and_more_from_those_that_both_keep(epoch, margin, count):
    s = Step(CoMining(scale=4.0, margin=0.3, emphasis=0.2), epoch)
    keeps = [lowest(arcface(s, net, margin, 0), count, s.trusted) for net in s.nets]
    both, loss = keeps[0] & keeps[1], 0
    for net, by_peer in zip(s.nets, keeps[::-1], strict=True):
        plain, harder = arcface(s, net, margin, 0), arcface(s, net, margin, 0.2)
        loss += (plain[mixed(by_peer & ~both)].sum() + harder[both].sum()) / count
    s.check(loss)


def test_the_margin_never_turns_an_angle_past_pi():
    s = Step(CoMining(scale=1.0, margin=0.5))
    logits = (-torch.eye(3)[s.labels]).requires_grad_()
    losses = s.stage.arcface(s.everything, logits)
    close(losses, [math.log(1 + 2 * math.e)] * 40)
    assert torch.autograd.grad(losses.sum(), logits)[0].isfinite().all()
