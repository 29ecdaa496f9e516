import pytest
import torch
from sklearn.neighbors import LocalOutlierFactor

from labelsieve.methods.related.iterative_open_set import IterativeOpenSet, inverse_outlier_factors
from tests.methods.paper import ce, lowest_by_class
from tests.methods.stepping import Step, close, mixed


def scores_of(features, count):
    detector = LocalOutlierFactor(count, metric="cosine").fit(features.detach().double())
    return -1 / torch.tensor(detector.negative_outlier_factor_).float()


def test_rows_scattered_around_a_cluster_have_the_lowest_scores():
    features = torch.cat([1 + 0.2 * torch.randn(20, 5), torch.randn(4, 5)])
    scores = inverse_outlier_factors(features, 10)
    close(scores, scores_of(features, 10), atol=1e-3)
    assert scores[20:].max() < min(0.5, scores[:20].min())
    assert inverse_outlier_factors(torch.ones(4, 2), 2).tolist() == [1] * 4


@pytest.mark.parametrize("epoch", [1, 10])
def test_pairs_are_pulled_or_pushed_and_outliers_weigh_less(epoch):
    s, scores = Step(IterativeOpenSet(margin=4.0), epoch), torch.zeros(40)
    for k, count in enumerate([8, 5, 3]):
        scores[s.labels == k] = scores_of(s.net.features(s.everything.plain[s.labels == k]), count)
    lowest = lowest_by_class(scores, s.labels, [5, 3, 2], torch.zeros(40).bool()) & ~s.all_trusted
    s.check_verdict(1 - scores, lowest)
    flagged = lowest & (epoch > 1)  # the first round has two epochs
    assert s.stage.flagged.tolist() == flagged.tolist()
    torch.manual_seed(1)
    similar, outlier, other = drawn = s.stage.partners(s.y)
    assert (s.labels[drawn[:2]] == s.y).all() and (s.labels[other] != s.y).all()
    assert not flagged[similar].any() and not flagged[other].any()
    assert (flagged[outlier] == (epoch > 1)).all()

    def pairs(index, alike):
        x, weights = s.everything.plain[index], torch.where(flagged, scores.clamp(max=1), 1)[index]
        d = (s.net.features(s.x) - s.net.features(x)).norm(dim=1)
        contrast = d**2 if alike else (4 - d) ** 2 * mixed(d < 4)
        return contrast + ce(s.p(), s.y) + weights * ce(s.p(x), s.labels[index])

    losses = [pairs(similar, True), pairs(other, False)]
    s.check(torch.cat([*losses, pairs(outlier, False)] if epoch > 1 else losses).mean())


def test_scores_are_averaged_over_rounds_and_outliers_start_no_pair():
    s, found = Step(IterativeOpenSet(rounds=4), epoch=0), iter(torch.rand(4, 40))
    seen = []
    s.stage.detect = lambda: seen.append(next(found)) or seen[-1]
    for epoch in range(20):
        visited = s.start(epoch)
        assert len(seen) == epoch // 5
    assert visited.tolist() == (~mixed(s.stage.flagged)).nonzero()[:, 0].tolist()
    close(s.stage.judge().suspicion, 1 - sum(seen) / 4)
