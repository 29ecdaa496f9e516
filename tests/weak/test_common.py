"""What holds for every estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

import labelsieve
from labelsieve import InputError, weak
from labelsieve.methods.catalogue import records_in

ROWS = np.arange(180)
KIND, TWO = ROWS % 3, (ROWS % 3 == 0) * 1
MARKS = TWO * (ROWS % 2)
WRONG = (KIND + 1 + ROWS // 3 % 2) % 3
SETS = np.where((ROWS // 3 % 10 < 8) == TWO, 5, 6)
SHARES = {np.int64(name): TWO[name == SETS].mean() for name in (5, 6)}
CASES = [
    (weak.ElkanNoto(epochs=12), MARKS, TWO),
    (weak.ElkanNoto(weighted=False), MARKS, TWO),
    (weak.UnbiasedPU(prior="bbe", epochs=12), MARKS, TWO),
    (weak.NonNegativePU(positive=np.int64(1), epochs=12), MARKS, TWO),
    (weak.PUbN(prior=1 / 3, rho=1 / 3, epochs=12), MARKS - (ROWS % 6 == 1), 2 * TWO - 1),
    (weak.Pconf(epochs=12), 0.1 + 0.8 * TWO, TWO),
    (weak.PairwiseComplementary(epochs=12), WRONG, KIND),
    (weak.AnyLossComplementary(epochs=12), WRONG, KIND),
    (weak.BiasedComplementary(epochs=12), WRONG, KIND),
    (weak.SeveralComplementary(epochs=12), np.eye(3, dtype=int)[WRONG], KIND),
    (weak.UnbiasedUU(shares=SHARES, epochs=12), SETS, TWO),
    (weak.CorrectedUU(shares=SHARES, epochs=12), SETS, TWO),
]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(np.eye(3)[KIND], 0.2), columns=list("xyz"))
    return frame.assign(colour=rng.choice(["red", "green"], len(ROWS)))


def test_every_system_is_here():
    tried = {type(model) for model, *_ in CASES} | {weak.best_bin_estimate}
    assert tried == {record.method for record in records_in(weak)} and len(tried) == 12


@pytest.mark.parametrize(("model", "y", "truth"), CASES, ids=[case[0].name for case in CASES])
def test_it_learns_and_is_stored_whole(model, y, truth, table, tmp_path):
    state = torch.get_rng_state()
    model = clone(model).fit(table, y)
    assert torch.equal(state, torch.get_rng_state())
    assert model.score(table, truth) == np.mean(model.predict(table) == truth) > 0.9
    model.save(tmp_path)
    learned = {name for name in vars(model) if name.endswith("_")} - {"unlabelled_"}
    for copy in (labelsieve.load(tmp_path), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model) and learned <= vars(copy).keys()
        assert np.array_equal(copy.predict_proba(table), model.predict_proba(table))
    again = clone(labelsieve.load(tmp_path)).fit(table, y)
    assert np.array_equal(again.predict_proba(table), model.predict_proba(table))


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([weak.PairwiseComplementary(epochs=1)], legacy=False)
def test_scikit_learn_s_interface(estimator, check):
    check(estimator)


def test_texts_and_a_network_of_your_own(tmp_path):
    rng = np.random.default_rng(0)
    words = ["please", "look", "at", "this", "today", "again", "soon", "thanks"]
    texts = [" ".join([["prize", "lunch", "report"][k], *rng.choice(words, 5)]) for k in KIND]
    network = torch.nn.Linear
    model = weak.NonNegativePU(text_encoder="none", network=network, epochs=30)
    model.fit(texts, np.where(MARKS, "spam", None)).save(tmp_path)
    with pytest.raises(InputError, match="network of your own"):
        labelsieve.load(tmp_path)
    loaded = labelsieve.load(tmp_path, network=network)
    assert loaded.predict(texts).tolist() == model.predict(texts).tolist()
    assert set(model.predict(texts)) == {"spam", "not spam"}
    assert model.predict_proba(texts)[TWO == 1, 1].mean() > model.predict_proba(texts)[:, 1].mean()


def test_a_network_on_pixels(tmp_path):
    noise = np.random.default_rng(0).integers(100, size=(len(ROWS), 8, 8))
    images = (noise + 150 * TWO[:, None, None]).astype(np.uint8)
    weak.NonNegativePU(network="cnn", epochs=6).fit(images, MARKS).save(tmp_path)
    assert labelsieve.load(tmp_path).score(images, TWO) > 0.9


def test_the_epoch_with_the_least_estimated_error_is_kept(table):
    model = weak.PairwiseComplementary(epochs=6, options={"validation": 0.3}).fit(table, WRONG)
    accuracies = model.history_["validation_accuracy"]
    assert accuracies[model.history_["chosen"]].item() == accuracies.max() > 0.9


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (weak.NonNegativePU(prior=1), "prior, unless likelihood or bbe, must be.*got 1"),
        (weak.NonNegativePU(beta=-1), "beta must be"),
        (weak.NonNegativePU(gamma=2), "gamma must be"),
        (weak.UnbiasedPU(loss="hinge"), "one of sigmoid, logistic"),
        (weak.UnbiasedPU(separate="no"), "separate must be"),
        (weak.ElkanNoto(weighted=False, epochs=3), "trains no network"),
        (weak.PUbN(rho=0.1), "prior must be.*got None"),
        (weak.PUbN(prior=0.5, rho=0.5), "below 1"),
        (weak.PUbN(prior=0.5, rho=0.1, negative=1), "other than positive"),
        (weak.Pconf(floor=0), "floor must be"),
        (weak.PairwiseComplementary(alpha=2), "alpha must be"),
        (weak.AnyLossComplementary(correction="abs"), "correction must be"),
        (weak.SeveralComplementary(loss="ce"), "loss must be"),
        (weak.UnbiasedUU(), "shares must give"),
        (weak.UnbiasedUU(shares={0: 0.4, 1: 0.4}), "different shares"),
        (weak.UnbiasedUU(shares={0: 40, 1: 60}), "at most 1"),
        (weak.CorrectedUU(shares=SHARES, slope=1), "slope must be"),
        (weak.Pconf(options={"rate": 1}), "no option 'rate'"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_wrong_settings_are_refused_before_the_data_is_read(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(None, None)
    with pytest.raises(NotFittedError):
        model.predict([[0]])
