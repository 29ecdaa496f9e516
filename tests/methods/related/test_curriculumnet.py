import torch

from labelsieve.methods.related import curriculumnet
from labelsieve.methods.related.curriculumnet import CurriculumNet, densities, subsets_by
from tests.methods.paper import ce
from tests.methods.stepping import Step, close


def test_a_density_counts_the_rows_closer_than_the_percentile():
    # The ten distances are 1, 2, 3, 4, 6, 7, 13, 17, 19 and 20.
    close(4 * densities(torch.tensor([0.0, 1, 3, 7, 20])[:, None], 60), [3, 3, 3, 3, 0])
    close(4 * densities(torch.tensor([0.0, 1, 3, 7, 20])[:, None], 40), [2, 2, 3, 1, 0])


def test_wide_features_are_reduced_to_their_principal_components(monkeypatch):
    monkeypatch.setattr(curriculumnet, "MAX_DIMENSIONS", 1)
    points = torch.tensor([[-9.0, 0], [9, 0], [0, 5], [0, -5], [0, 0]])
    close(4 * densities(points, 30), [0, 0, 2, 2, 2])


def test_subsets_run_from_dense_to_sparse():
    density = torch.tensor([0.5, 0.01, 0.9, 0.51, 0, 0.91])
    assert subsets_by(density).tolist() == [1, 2, 0, 1, 2, 0]
    assert subsets_by(torch.tensor([0.2, 0.9, 0.9])).tolist() == [0, 0, 0]


def test_subsets_join_in_turn_at_half_weight():
    s = Step(CurriculumNet())
    subsets = s.stage.subsets
    assert not subsets[s.all_trusted].any() and s.net is not s.trainings[0].stage.net
    assert torch.equal(s.stage.verdict.flagged, subsets == 2)
    for epoch, shares in [(7, [1, 0, 0]), (8, [2, 2, 0]), (13, [2, 2, 0]), (14, [2, 1, 1])]:
        visited, chances = s.start(epoch), s.stage.chances()
        close(subsets.bincount(chances), torch.tensor(shares) / sum(shares))
        assert set(subsets[visited].tolist()) == {k for k in range(3) if shares[k]}
    close(s.labels.bincount(chances * (subsets == 0)), [1 / 6] * 3)
    s.check((torch.tensor([1, 0.5, 0.5])[subsets[s.index]] * ce(s.p(), s.y)).mean())
