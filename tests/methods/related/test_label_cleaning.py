import numpy as np
import pytest
import torch

from labelsieve import InputError
from labelsieve.methods.related.label_cleaning import Cleaner, LabelCleaning
from tests.methods.paper import at, ce, normalised, onehot
from tests.methods.stepping import Step, close, small_run

SHIFT = torch.eye(3).roll(1, dims=1)


def stepping(epoch):
    s = Step(LabelCleaning(width=4), epoch)
    s.stage.transition = SHIFT
    torch.nn.init.normal_(s.stage.cleaner.last.weight)
    torch.manual_seed(1)
    return s, torch.randperm(6)


def cleaned(s, labels, features):
    layers = s.stage.cleaner
    both = torch.cat([layers.of_label(onehot(labels)), layers.of_features(features)], 1)
    raw = onehot(labels) + layers.last(layers.hidden(both).relu())
    return raw.clamp(0, 1).detach() + (raw - raw.detach())


def test_the_cleaner_learns_from_verified_rows_and_the_classifier_from_the_cleaner():
    s, order = stepping(epoch=10)
    x, true = s.everything.plain[order[:2]], s.labels[order[:2]]
    errors = (cleaned(s, (true + 1) % 3, s.net.features(x)) - onehot(true)).abs()
    targets = normalised(cleaned(s, s.y, s.net.features(s.x)).detach())
    losses = torch.cat([ce(s.p(), s.unless_trusted(targets, s.onehot)), ce(s.p(x), true)])
    s.check((0.1 * errors.sum() + losses.sum()) / 26)
    c = normalised(cleaned(s, s.labels, s.net.features(s.everything.plain)))
    close(s.stage.judge().suspicion, (1 - at(c, s.labels)) * ~s.all_trusted)


def test_at_first_only_the_cleaner_learns():
    s, _ = stepping(epoch=4)
    features, true = s.net.features(s.everything.plain[:6]).detach(), s.labels[:6]
    s.check((cleaned(s, (true + 1) % 3, features) - onehot(true)).abs().sum(1).mean())


def test_a_label_that_is_cleaned_to_nothing_stays_as_given():
    s = Step(LabelCleaning())
    close(Cleaner(3, 8, 16)(s.onehot, s.net.features(s.x)), s.onehot, atol=0.02)
    s.stage.cleaner.forward = lambda labels, _: 0 * labels
    close(s.stage.targets(s.everything, None), onehot(s.labels))


def test_it_mends_labels_that_are_all_shifted_by_one_class(blobs, trained):
    X, y, truth = blobs(rows=300, noise=1)
    trusted = np.arange(300) < 45
    stage, accuracy = trained(
        LabelCleaning(), X, np.where(trusted, truth, y), truth, epochs=36, trusted=trusted
    )
    assert accuracy > 0.9 and stage.verdict.flagged[45:].float().mean() > 0.9


def test_a_class_with_no_trusted_row_is_refused():
    with pytest.raises(InputError, match=r"LabelCleaning needs trusted rows .* number 3"):
        LabelCleaning().fit(small_run(trusted=2))
