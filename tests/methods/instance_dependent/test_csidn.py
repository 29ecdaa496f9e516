import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from labelsieve.methods import CSIDN
from labelsieve.methods.instance_dependent.csidn import ConfidenceStage, destinations, own_diagonal
from labelsieve.methods.parts.transition import WarmUp
from tests.methods.paper import T, at, blend, ce, noisy, normalised
from tests.methods.stepping import Step, close


def test_exact_posteriors_give_the_true_diagonal(skewed):
    clean = torch.tensor([0.5, 0.2, 0.3])
    noisy = clean @ skewed
    confidence = clean * skewed.diagonal() / noisy
    torch.testing.assert_close(own_diagonal(confidence, noisy, clean, 0), skewed.diagonal())


def test_full_confidence_gives_cross_entropy(make_run, make_rows, blobs, batch_at, skewed):
    run = make_run(make_rows(*blobs(rows=40)[:2], confidences=np.ones(40)))
    stage = ConfidenceStage(run, WarmUp(run.network(), skewed), CSIDN(cap=1))
    batch = batch_at(stage, epoch=0)
    torch.testing.assert_close(stage.loss(batch), cross_entropy(stage.net(batch.x), batch.y))


def test_confidences_recover_an_outvoted_class(trained, outvoted):
    X, y, truth, _ = outvoted
    confidences = np.where(y == truth, 0.95, 0.05)
    assert trained(CSIDN(), X, y, truth, epochs=12, confidences=confidences)[1] > 0.85


def matrices(diagonals):
    """T(x), with the wrong labels of each class spread as in T."""
    eye = torch.eye(3)
    return blend(diagonals[..., None], eye, normalised(T * (1 - eye)))


def class_means(values, labels):
    return torch.stack([values[labels == k].mean() for k in range(3)])


@pytest.mark.parametrize("epoch", [3, 4])  # β is 1 for 4 of the 16
def test_a_step_is_forward_correction_through_each_rows_own_matrix(epoch):
    s = Step(CSIDN(transition=T, warm_up=0.2, cap=0.9), epoch)
    r, p = s.run.rows.confidences, s.p()
    beta = at(s.all_p(), s.labels)[s.index] / (at(p.detach(), s.y) + 0.01) if epoch == 4 else 1
    own, latest = (r[s.index] * beta).clamp(max=0.9), r.clamp(max=0.9)
    diagonals = blend(s.onehot, own[:, None], class_means(latest, s.labels))
    s.check(s.unless_trusted(ce(noisy(p, matrices(diagonals)), s.y), ce(p, s.y)).mean())

    s.stage.end_epoch()
    latest[s.index] = own
    close(s.stage.validation_scores(s.x), noisy(s.p(), matrices(class_means(latest, s.labels))))
    assert s.epochs == [4, 16] and s.net is s.trainings[0].stage.net


def test_a_class_with_no_wrong_labels_spreads_them_evenly():
    close(destinations(torch.eye(3)), (1 - torch.eye(3)) / 2)
