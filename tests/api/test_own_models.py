import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import labelsieve
from labelsieve import InputError, RobustClassifier, RobustRegressor

PETS = np.array(["cat", "dog", "owl"])


def f1(result, wrong):
    flagged = result.rows["flagged"].to_numpy()
    return 2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum())


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(class_weight={"cat": 1.1, "dog": 1, "owl": 1}),
        LinearSVC(),
        SVC(decision_function_shape="ovo"),
        DecisionTreeClassifier(),
    ],
)
def test_an_estimator_audits_with_or_without_probabilities(blobs, estimator):
    X, y, truth = blobs(noise=0.15)
    result = labelsieve.audit(X, PETS[y], estimator=estimator)
    assert f1(result, y != truth) > 0.55 and not hasattr(estimator, "classes_")


def test_no_clone_predicts_a_group_that_it_trained_on(blobs):
    class Strict(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.sites_, self.model_ = set(X["site"]), LogisticRegression().fit(X.iloc[:, :6], y)
            return self

        def predict(self, X):
            assert not self.sites_ & set(X["site"])
            return self.model_.predict(X.iloc[:, :6])

    X, y, truth = blobs()
    frame = pd.DataFrame(X).add_prefix("x").assign(site=np.arange(300) % 25)
    assert f1(labelsieve.audit(frame, y, frame["site"], estimator=Strict()), y != truth) > 0.8


@pytest.mark.parametrize("form", ["pandas", "polars", "dicts", "array", "sparse"])
def test_a_column_that_restates_the_label_teaches_nothing(blobs, form):
    X, y, truth = blobs()
    X, model = pd.DataFrame(X).add_prefix("x").assign(old=y), LogisticRegression()
    if form == "polars":
        X = pytest.importorskip("polars").from_pandas(X)
    elif form == "dicts":
        X, model = X.to_dict("records"), make_pipeline(DictVectorizer(), model)
    elif form != "pandas":
        X = X.to_numpy() if form == "array" else sparse.coo_matrix(X.to_numpy())
    assert f1(labelsieve.audit(X, y, estimator=model), y != truth) > 0.8


def test_an_estimators_own_error_names_it(blobs):
    with pytest.raises(AttributeError, match="fitting your Pipeline"):
        labelsieve.audit(*blobs()[:2], estimator=make_pipeline(TfidfVectorizer(), LinearSVC()))


def test_pipelines_get_raw_columns_and_texts(blobs):
    X, y, truth = blobs()
    words = np.array(["purrs and naps", "barks and digs", "hoots and flies"])
    texts = [f"this one {words[k]} on day {i} says w{i * 7} w{i * 11}" for i, k in enumerate(truth)]
    frame = pd.DataFrame({"x": X[:, 0], "note": texts, "coat": PETS[np.arange(300) % 2]})
    parts = (TfidfVectorizer(), "note"), (OneHotEncoder(), ["coat"])
    pipeline = make_pipeline(make_column_transformer(*parts, remainder="passthrough"), LinearSVC())
    model = RobustClassifier(estimator=pipeline, ignore=["who"]).fit(frame.assign(who="a"), PETS[y])
    assert model.score(frame.iloc[:, ::-1], PETS[truth]) > 0.97
    assert "who" not in model.estimator_.feature_names_in_ and not hasattr(model, "predict_proba")
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    assert f1(labelsieve.audit(texts, y, estimator=pipeline), y != truth) > 0.8


def test_the_final_model_is_theirs_on_corrected_labels(blobs, tmp_path):
    X, y, truth = blobs(rows=900)
    model = RobustClassifier(estimator=DecisionTreeClassifier()).fit(X[:400], y[:400])
    plain = clone(model).set_params(method="plain").fit(X[:400], y[:400])
    assert model.score(X[400:], truth[400:]) > 0.93 > 0.85 > plain.score(X[400:], truth[400:])
    assert np.array_equal(model.predict(X), model.estimator_.predict(X))
    assert np.array_equal(
        pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X)
    )
    with pytest.raises(InputError, match="DecisionTreeClassifier cannot be saved"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_search_reaches_the_estimators_settings(blobs):
    X, y, _ = blobs(rows=90, noise=0.1)
    model = RobustClassifier(estimator=DecisionTreeClassifier(), effort="fast")
    search = GridSearchCV(model, {"estimator__max_depth": [1, 3]}, cv=2).fit(X, y)
    assert search.best_estimator_.estimator_.max_depth == 3


def test_a_regressor_audits_and_trains():
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = (truth := 1e3 + X @ [3, 2, 1]).copy()
    assert (
        not labelsieve.audit(X, y, task="regression", estimator=LinearRegression())
        .rows["flagged"]
        .any()
    )
    y[::20], y[5::20] = -9999, 100 * y[5::20]
    result = labelsieve.audit(X, y, task="regression", estimator=LinearRegression())
    assert f1(result, y != truth) > 0.8
    assert RobustRegressor(estimator=LinearRegression()).fit(X, y).score(X, truth) > 0.95


@pytest.mark.parametrize(
    "estimator",
    [LogisticRegression(), RidgeClassifier(), MultiOutputClassifier(LogisticRegression())],
)
@pytest.mark.filterwarnings("ignore:Classes with fewer")
def test_sets_of_classes(estimator):
    rng = np.random.default_rng(0)
    truth = np.column_stack([rng.random((300, 3)) < 0.4, np.arange(300) == 7]).astype(int)
    X, y = 5 * truth[:, :3] + rng.normal(size=(300, 3)), truth.copy()
    y[np.arange(0, 300, 7), np.arange(43) % 3] ^= 1
    result = labelsieve.audit(X, y, task="multilabel", estimator=estimator)
    assert f1(result, (y != truth).any(axis=1)) > 0.8
    model = RobustClassifier(task="multilabel", estimator=estimator, effort="fast").fit(X, y)
    assert model.score(X, truth) > 0.9


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"estimator": LinearRegression()}, "is a regressor"),
        ({"estimator": LogisticRegression}, "an instance"),
        ({"estimator": LinearSVC(), "method": "aum"}, "not both"),
        ({"estimator": LinearSVC(), "pred_probs": np.ones((300, 3))}, "not both"),
        ({"estimator": LinearSVC(), "task": "tokens"}, "takes no estimator"),
        ({"method": LinearSVC()}, "as estimator="),
    ],
)
def test_refusals(blobs, settings, cause):
    with pytest.raises(InputError, match=cause):
        labelsieve.audit(*blobs()[:2], **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"effort": "fast"},
        {"method": "gce", "epochs": 5},
        {"estimator": make_pipeline(LogisticRegression()), "effort": "fast"},
    ],
)
def test_weights_shift_the_odds_as_repeated_rows_do(settings):
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = rng.normal(size=(400, 2)) + 0.7 * y[:, None]
    shares = [
        RobustClassifier(**settings).fit(X, y, sample_weight=weights).predict(X).mean()
        for weights in (1 + 4 * y, 5 - 4 * y)
    ]
    assert shares[0] > 0.85 and shares[1] < 0.15


def test_a_method_that_estimates_the_noise_follows_the_weights_too():
    y = np.arange(400) % 2
    X, model = (
        np.random.default_rng(0).normal(size=(400, 2)) + y[:, None],
        RobustClassifier("forward"),
    )
    high, low = (model.fit(X, y, sample_weight=w).predict(X).mean() for w in (1 + 4 * y, 5 - 4 * y))
    assert high > 0.6 and low < 0.4


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_weights_choose_between_two_sources_that_disagree(form):
    rng = np.random.default_rng(0)
    X, first = rng.normal(size=(300, 2)), np.arange(300) < 150
    y, weights = np.where(first, X[:, 0], -X[:, 0]), np.where(first, 19, 1)
    model = RobustRegressor("plain", effort="fast").fit(form(X), y, sample_weight=weights)
    assert np.polyfit(X[:, 0], model.predict(form(X)), 1)[0] == pytest.approx(0.9, abs=0.2)
    marks = np.column_stack([y > 0, X[:, 1] > 0]).astype(int)
    model = RobustClassifier("plain", task="multilabel", effort="fast")
    assert (
        model.fit(form(X), marks, sample_weight=weights).score(form(X[first]), marks[first]) > 0.8
    )


def test_rows_of_no_weight_teach_nothing_and_equal_weights_change_nothing(blobs):
    X, y, _ = blobs(rows=150)
    other, weights = np.where(np.arange(150) < 100, y, (y + 1) % 3), np.arange(150) < 100
    fits = [(y, weights), (other, weights), (y, None), (y, 3)]
    model = RobustClassifier(effort="fast")
    one, two, three, four = (model.fit(X, y, sample_weight=w).predict_proba(X) for y, w in fits)
    assert np.array_equal(one, two) and np.array_equal(three, four)


@pytest.mark.parametrize("task", ["classification", "multilabel"])
def test_whole_weights_are_repeated_rows_in_any_order(blobs, task):
    X, y, _ = blobs(rows=90)
    X, rng = pd.DataFrame(X).add_prefix("x").assign(shop=PETS[y[::-1]]), np.random.default_rng(0)
    y = y if task == "classification" else np.column_stack([y == 0, y < 2, y == 2]).astype(int)
    rows = rng.permutation(np.arange(90).repeat(weights := rng.integers(4, size=90)))
    model = RobustClassifier(task=task, effort="fast")
    weighted = model.fit(X, y, sample_weight=weights).predict_proba(X)
    assert np.array_equal(weighted, model.fit(X.iloc[rows], y[rows]).predict_proba(X))


def test_weights_are_refused_where_they_cannot_count(blobs):
    X, y, _ = blobs()
    for model, weights, cause in [
        (RobustClassifier(), -np.ones(300), "0 or more"),
        (RobustClassifier(task="tokens"), 1, "takes no sample_weight"),
        (RobustClassifier(estimator=KNeighborsClassifier()), 1, "KNeighborsClassifier takes no"),
    ]:
        with pytest.raises(InputError, match=cause):
            model.fit(X, y, sample_weight=weights)


def test_test_rows_reach_neither_the_weights_nor_the_estimator(blobs):
    X, y, _ = blobs(rows=150)
    frame = pd.DataFrame(X).add_prefix("x").assign(part=["train"] * 100 + ["test"] * 50)
    model, weights = RobustClassifier(estimator=LogisticRegression(), effort="fast"), 1 + y
    whole = model.fit(frame, y, splits="part", sample_weight=weights).predict_proba(frame)
    model.fit(frame.iloc[:100, :6], y[:100], sample_weight=weights[:100])
    assert np.array_equal(whole, model.predict_proba(frame))
