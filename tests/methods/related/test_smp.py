import torch

from labelsieve.methods.related.smp import SMP, choose_prototypes
from tests.methods.paper import at, blend, ce
from tests.methods.stepping import Step, mixed


def prototypes(units, count):
    S, rows = units.double() @ units.double().T, range(len(units))
    S = (S + S.T) / 2
    rho = (S - S.quantile(0.6)).sign().fill_diagonal_(0).sum(1)
    order = sorted(rows, key=lambda i: (-rho[i], i))
    unlike = [i for place, i in enumerate(order) if all(S[i, j] < 0.95 for j in order[:place])]
    return units[unlike[:count]]


def test_both_modes_of_a_class_get_a_prototype_before_an_outlier_does():
    points = torch.eye(3)[[2] + [0, 1] * 10] + 0.02 * torch.rand(21, 3)
    points[0, :2] = -0.5
    units = points / points.norm(dim=1, keepdim=True)
    assert sorted(choose_prototypes(units, 2).argmax(1).tolist()) == [0, 1]
    assert len(choose_prototypes(units, 8)) == 3
    assert len(choose_prototypes(units[1:2].repeat(5, 1), 8)) == 1


def test_after_the_warm_up_rows_also_learn_the_class_of_the_nearest_prototypes():
    s = Step(SMP(prototypes=3, alpha=0.3), epoch=6)
    s.check(ce(s.p(), s.y).mean())
    s.start(7)
    features = s.net.features(s.everything.plain).detach()
    units = features / features.norm(dim=1, keepdim=True)
    chosen = [prototypes(units[s.labels == k], 3) for k in range(3)]
    cosines = torch.stack([(units @ each.T).mean(1) for each in chosen], 1)
    best_other = (cosines - 9 * torch.eye(3)[s.labels]).amax(1)
    s.check_verdict(best_other - at(cosines, s.labels), cosines.argmax(1) != s.labels)
    corrected = s.unless_trusted(cosines.argmax(1)[s.index], s.y)
    mixed(corrected != s.y)
    s.check(blend(0.3, ce(s.p(), corrected), ce(s.p(), s.y)).mean())
