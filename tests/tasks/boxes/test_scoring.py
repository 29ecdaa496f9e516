from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy.special import expit

import labelsieve
from labelsieve._utils.effort import EFFORTS
from labelsieve.features.patches import Patches
from labelsieve.io.images import Images
from labelsieve.tasks.boxes import detecting, head
from labelsieve.tasks.boxes.evidence import Seen
from labelsieve.tasks.boxes.geometry import Drawn
from labelsieve.tasks.boxes.kind import Boxes, matched
from labelsieve.tasks.boxes.mixture import unmix
from tests.tasks.boxes.case import CASE, CLASSES, IMAGES

KIND = Boxes(tuple(CLASSES))


def test_a_head_finds_the_objects_in_unseen_images():
    labels = [KIND.drawn(KIND.parse(one)) for one in CASE.truth[:60]]
    patches, rng = Patches(Images(IMAGES[:60]), "pixels"), np.random.default_rng(0)
    effort = replace(EFFORTS["fast"], patch_epochs=3)
    votes = detecting.out_of_sample(patches, labels, np.arange(60), 3, effort, rng)
    found = []
    for row, own in islice(votes, 10):
        objects = Seen(own, patches.sizes[row]).objects
        best = Drawn(objects.corners[:3], objects.classes[:3].argmax(1), labels[row].crowds)
        found += list(matched(labels[row], best) >= 0)
    assert np.mean(found) > 0.8


def test_no_head_votes_on_a_group_that_it_was_trained_on(monkeypatch):
    class Remembering:
        def __init__(self, example, order, *_):
            self.votes = lambda *_: set(groups[order])

    monkeypatch.setattr(head, "fit", Remembering)
    groups, labels = np.arange(20) // 2, [KIND.drawn(KIND.parse(one)) for one in CASE.truth[:20]]
    patches, rng = Patches(Images(IMAGES[:20]), "pixels"), np.random.default_rng(0)
    trained = dict(detecting.out_of_sample(patches, labels, groups, 3, EFFORTS["fast"], rng))
    assert all(trained[row] and groups[row] not in trained[row] for row in range(20))


@pytest.mark.parametrize(("errors", "gap"), [(0, 1), (0, 6), (20, 7), (100, 5), (1000, 5)])
def test_errors_are_counted_and_hard_parts_are_not(errors, gap):
    rng = np.random.default_rng(0)
    real, wrong = rng.normal(size=(2000, 3)), rng.normal([gap, 0, 0], 1, (800, 3))
    real[:errors, 0] += gap
    found = unmix(real, wrong)
    assert (found.odds > 0).sum() == pytest.approx(errors, rel=0.1, abs=1)
    assert expit(found.odds).sum() <= found.most >= errors


def test_boxes_that_a_users_detector_overlooks_are_not_called_surplus():
    rng = np.random.default_rng(0)
    own = [[box for box in boxes if rng.random() > 0.3] for boxes in CASE.predictions]
    result = labelsieve.audit(CASE.X, CASE.truth, pred_probs=own, task="boxes")
    assert result.rows["flagged"].mean() <= 0.05


def test_each_sort_of_error_is_a_part_with_its_suggestion():
    result = labelsieve.audit(CASE.X, CASE.given, pred_probs=CASE.predictions, task="boxes")
    parts = result.parts.query("flagged and row < 40")
    assert parts[["row", "given", "suggested"]].to_numpy().tolist() == [
        [3, None, CASE.truth[3][0]],
        [13, CASE.given[13][0], CASE.truth[13][0]],
        [23, CASE.given[23][0], CASE.truth[23][0]],
        [33, CASE.given[33][3], None],
    ]
