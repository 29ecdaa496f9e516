"""cleanlab with its default filter, on five-fold probabilities from a scikit-learn model."""

import argparse
import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from benchmarks import scores, sets
from benchmarks.sets import LabelledSet
from labelsieve.api.datasets import make_dataset
from labelsieve.data import make_inputs
from labelsieve.features import Features, Featurizer, ImageEncoder, TextEncoder

TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
FOLDS = 5
STRENGTHS = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 10.0)  # scikit-learn's C
TUNING_ROWS = 2000  # enough held-out rows to rank strengths that are ten times apart

Matrices = list[Any]  # the training rows, then the test rows if there are any
Folds = list[tuple[np.ndarray, np.ndarray]]


def run(data: LabelledSet, *, our_features: bool) -> dict[str, Any]:
    from cleanlab.count import num_label_issues
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    boosted = data.name in sets.CLEAN
    prepare = _our_features if our_features else _usual_features
    (X, *test), categorical = prepare(data, boosted)
    classes, y = np.unique(data.y, return_inverse=True)
    folds = list(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(y, y))
    if boosted:
        model = HistGradientBoostingClassifier(
            categorical_features=categorical, early_stopping=True, random_state=0
        )
    else:
        model = tuned_regression(X, y, folds)
    probabilities = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
    flagged = find_label_issues(y, probabilities, n_jobs=1)
    suspicion = 1 - get_label_quality_scores(y, probabilities)
    rate = num_label_issues(y, probabilities) / len(y)
    result: dict[str, Any] = scores.audit_scores(data.wrong, suspicion, flagged, rate)
    result["model"] = repr(model)

    def accuracy(rows: np.ndarray) -> float:
        predicted = clone(model).fit(X[rows], y[rows]).predict(test[0])
        return scores.accuracy(np.asarray(data.gold_test), classes[predicted])

    if test:
        result["accuracy"] = accuracy(np.flatnonzero(~flagged))
        result["plain"] = accuracy(np.arange(len(y)))
    return result


def tuned_regression(X: Any, y: np.ndarray, folds: Folds) -> LogisticRegression:
    """Weakens the penalty until the held-out loss on the noisy labels stops falling."""
    folds = folds[: math.ceil(TUNING_ROWS / len(folds[0][1]))]
    best, lowest = None, math.inf
    for strength in STRENGTHS:
        model = LogisticRegression(C=strength, max_iter=300)
        loss = sum(
            log_loss(y[held], clone(model).fit(X[seen], y[seen]).predict_proba(X[held]))
            for seen, held in folds
        )
        if loss >= lowest:
            break
        best, lowest = model, loss
    return best


def _usual_features(data: LabelledSet, boosted: bool) -> tuple[Matrices, list[int] | None]:
    """What a user of cleanlab would bring: one encoder's embeddings, or the table as it is."""
    splits: Matrices = [X for X in (data.X, data.X_test) if X is not None]
    categorical = None
    if not isinstance(data.X, pd.DataFrame):
        steps = StandardScaler()
    elif column := next((name for name in ("text", "image") if name in data.X), None):
        encoder = TextEncoder(TEXT_ENCODER) if column == "text" else ImageEncoder()
        schema = make_dataset(data.X[[column]], data.y).schema
        splits = [encoder.embed(make_inputs(X[[column]], schema).columns[0].values) for X in splits]
        steps = StandardScaler()
    else:
        words = make_column_selector(dtype_exclude="number")(data.X)
        if boosted:
            coder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
            steps = make_column_transformer((coder, words), remainder="passthrough")
            categorical = list(range(len(words))) or None
        else:
            coder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
            columns = make_column_transformer((coder, words), remainder=SimpleImputer())
            steps = make_pipeline(columns, StandardScaler())
    steps.fit(splits[0])
    return [steps.transform(X) for X in splits], categorical


def _our_features(data: LabelledSet, boosted: bool) -> tuple[Matrices, list[int] | None]:
    dataset, featurizer = make_dataset(data.X, data.y), Featurizer()
    splits = [featurizer.fit_transform(dataset.inputs)]
    if data.X_test is not None:
        splits.append(featurizer.transform(make_inputs(data.X_test, dataset.schema)))
    if boosted:
        return [features.table for features in splits], list(splits[0].categorical) or None
    return [_one_matrix(features) for features in splits], None


def _one_matrix(features: Features) -> Any:
    if not features.sparse:
        return features.matrix()
    # One penalty serves all blocks, so TF-IDF rows are made as long as an embedding's.
    length = math.sqrt(max(block.shape[1] for block in features.dense.values()))
    blocks = [block * length for block in features.sparse.values()]
    return sparse.hstack([sparse.csr_matrix(features.matrix()), *blocks], format="csr")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=sets.ALL, metavar="SET")
    parser.add_argument("--our-features", action="store_true", help="give it labelsieve's features")
    sets.add_data_option(parser)
    options = parser.parse_args()
    for name in options.names:
        print(name, run(sets.load(name, options.data), our_features=options.our_features))


if __name__ == "__main__":
    main()
