from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from labelsieve import RobustClassifier
from labelsieve.data.dataset import Votes
from labelsieve.methods import MBEM
from labelsieve.methods.related.mbem import soft_labels, votes_on
from tests.methods.paper import ce, normalised, onehot
from tests.methods.stepping import Step, close, small_run


def test_a_perfect_annotator_is_believed_and_a_random_one_leaves_the_prior():
    truth = np.tile([0, 0, 1, 2], 4)
    annotators, codes = np.repeat([0, 1, 1, 1], 4), np.append(truth[:4], np.repeat([0, 1, 2], 4))
    votes = Votes(np.arange(16), annotators, codes, ("a", "b"))
    soft = soft_labels(votes, truth, np.bincount(truth), 0)
    close(soft, np.vstack([np.eye(3)[truth[:4]], [[0.5, 0.25, 0.25]] * 12]))


@pytest.mark.parametrize("prior", ["votes", "predictions"])
def test_the_first_network_learns_mean_votes_and_the_second_their_posterior(prior):
    run, codes = small_run(), torch.randint(3, (2, 40))
    votes = Votes(np.tile(np.arange(40), 2), np.repeat([0, 1], 40), codes.numpy().ravel(), (0, 1))
    run.rows = replace(run.rows, votes=votes)
    s = Step(MBEM(smoothing=3, prior=prior), run=run)
    first = s.trainings[0].stage
    assert s.epochs == [10, 20] and first.net is not s.net
    close(first.targets, onehot(codes).mean(0))
    t = onehot(torch.where(s.all_trusted, s.labels, first.net(s.everything.plain).argmax(1)))
    one, two = (normalised(t.T @ onehot(own) + 1)[:, own].T for own in codes)
    sizes = onehot(codes).sum((0, 1)) if prior == "votes" else t.sum(0)
    soft = normalised(sizes * one * two)[s.index]
    s.check(s.unless_trusted(ce(s.p(), soft), ce(s.p(), s.y)).mean())


def test_votes_follow_their_rows_and_labels_stand_in_for_missing_ones():
    votes = Votes(np.array([9, 4, 9]), np.array([0, 0, 1]), np.array([2, 2, 1]), ("a", "b"))
    found = votes_on(replace(small_run().rows, votes=votes).take(torch.tensor([7, 9, 3])))
    lines = np.column_stack([found.rows, found.annotators, found.codes])
    assert lines.tolist() == [[1, 0, 2], [1, 1, 1], [0, 2, 2], [2, 2, 0]]


def test_the_estimators_annotations_reach_it(blobs, monkeypatch):
    X, y, _ = blobs(rows=60)
    seen, table = [], pd.DataFrame({"row": range(60), "annotator": list("ab") * 30, "label": y})
    monkeypatch.setattr(
        "labelsieve.methods.related.mbem.soft_labels",
        lambda votes, *rest: seen.append(votes) or soft_labels(votes, *rest),
    )
    RobustClassifier("mbem", epochs=1).fit(X, y, annotations=table)
    assert seen[0].annotators.tolist() == [0, 1] * 30
