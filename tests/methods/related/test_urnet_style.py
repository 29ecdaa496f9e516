import torch

from labelsieve.methods.related.urnet_style import PARTS, URNetStyle, cluster_weights
from tests.methods.paper import at, blend, ce
from tests.methods.stepping import Step, close


def test_a_row_in_a_small_stray_cluster_has_less_weight():
    features = torch.tensor([0.0, 0, 0, 0, 9, 5, 5, 7])[:, None]
    labels = torch.tensor([0, 0, 0, 0, 0, 1, 1, 1])
    close(cluster_weights(features, labels), [1, 1, 1, 1, 0.25, 1, 1, 0.5])


def test_the_parts_join_in_equal_stages_after_the_warm_up():
    s = Step(URNetStyle())
    for epoch, count in [(4, 0), (5, 1), (7, 1), (8, 2), (11, 3), (14, 4), (16, 4), (17, 5)]:
        s.start(epoch)
        assert s.stage.parts == list(PARTS[:count])


def test_with_all_five_off_it_is_cross_entropy():
    s = Step(URNetStyle(**dict.fromkeys(PARTS, False)), epoch=5)
    s.check(ce(s.p(), s.y).mean())


def test_weighted_bags_learn_a_blend_of_label_and_prediction():
    s = Step(URNetStyle(), epoch=5)
    clusters = s.stage.factors[1]
    assert clusters.min() < 1 and (clusters[:6] == 1).all()
    confidence = at(s.all_p(), s.labels).masked_fill(s.all_trusted, 1)
    w = torch.tensor([20, 12, 8])[s.labels] ** -0.5 * clusters * confidence
    w = w.clamp(min=0.01 * w.mean())
    w = w / w.mean()
    s.start(19)
    (partner,) = s.stage.draws.draw(s.y)
    own, other = w[s.index], w[partner]
    share = (own / (own + other))[:, None]
    p = blend(share, s.net(s.x), s.net(s.everything.plain[partner])).softmax(1)
    targets = s.unless_trusted(blend(0.8, s.onehot, p.detach()), s.onehot)
    s.check(((own + other) / 2 * ce(p, targets)).mean())
