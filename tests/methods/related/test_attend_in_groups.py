import pytest
import torch

from labelsieve.methods.related.attend_in_groups import AttendInGroups
from tests.methods.paper import ce
from tests.methods.stepping import Step


@pytest.mark.parametrize("size", [1, 3])
def test_a_group_shares_a_label_and_is_classified_by_its_mean_features(size):
    s = Step(AttendInGroups(group_size=size))
    partners = s.stage.draws.draw(s.y, size - 1)
    assert (s.labels[partners] == s.y).all()
    features = sum(s.net.features(x) for x in [s.x, *s.everything.plain[partners]]) / size
    s.check(ce(s.net.head(features).softmax(1), s.y).mean())


def test_classes_are_drawn_evenly_unless_told_otherwise():
    s = Step(AttendInGroups(), rows=3000)
    assert s.labels[s.start(0)].bincount().tolist() == pytest.approx([1000] * 3, rel=0.1)
    assert Step(AttendInGroups(even_classes=False)).start(0) is None


def test_attention_is_learnt_on_images(make_run, make_rows):
    rows = make_rows(torch.randint(256, (8, 8, 8, 1), dtype=torch.uint8), torch.arange(8) % 2)
    with_it, without = (
        AttendInGroups(attention=wanted).fit(make_run(rows, network="cnn", learning_rate=0.05)).net
        for wanted in (True, False)
    )
    assert (with_it.architecture, without.architecture) == ("attention+cnn", "cnn")
    (weight,) = (p for p in with_it.parameters() if p.ndim == 3)
    assert weight.std() > 0.01  # from 0.001
