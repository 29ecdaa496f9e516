"""What labelsieve achieves on one set, with default settings. True labels only score and answer."""

from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.model_selection import KFold

from benchmarks import scores
from benchmarks.reviews import reviewed
from benchmarks.sets import LabelledSet
from labelsieve import AuditResult, RobustClassifier, audit
from labelsieve.api.datasets import make_dataset
from labelsieve.data import Kind

SEEDS, ROUNDS, BATCH = 5, 4, 10
SURE, ACCEPTED = 0.8, 0.9
_FOLDS = 5


def audit_figures(data: LabelledSet, result: AuditResult) -> dict[str, Any]:
    errors, wrong = result.rows["error_probability"].to_numpy(), data.wrong
    accepted = np.where(errors > ACCEPTED, result.rows["suggested"].to_numpy(object), data.y)
    rng = np.random.default_rng(list(data.name.encode()))
    sessions = [reviewed(result, data.gold, ROUNDS, BATCH, rng) for _ in range(SEEDS)]
    return {
        **scores.audit_scores(wrong, errors, result.rows["flagged"], result.noise_rate),
        "interval": result.noise_rate_interval,
        "rows": len(wrong),
        "sure": int((errors > SURE).sum()),
        "sure and wrong": int(wrong[errors > SURE].sum()),
        "mended": int(wrong.sum() - (accepted != data.gold).sum()),
        "answered": [
            {
                "f1": scores.f1(wrong[~after.trusted], after.rows["flagged"][~after.trusted]),
                "estimate": after.noise_rate,
                "interval": after.noise_rate_interval,
            }
            for after in sessions
        ],
    }


def model_figures(data: LabelledSet, result: AuditResult) -> dict[str, float]:
    """On the test split. A table that has none is cross-validated; other such sets are skipped."""
    columns = make_dataset(data.X, data.y).inputs.columns
    is_table = isinstance(data.X, pd.DataFrame) and not {c.kind for c in columns} & {
        Kind.TEXT,
        Kind.IMAGE,
    }
    if data.X_test is not None:
        return _trained(data.X, data.y, result, data.X_test, data.gold_test, is_table)
    if not is_table:
        return {}
    runs = []
    for seen, hidden in KFold(_FOLDS, shuffle=True, random_state=0).split(data.y):
        X, y = data.X.iloc[seen], data.y[seen]
        runs.append(_trained(X, y, audit(X, y), data.X.iloc[hidden], data.gold[hidden], True))
    return pd.DataFrame(runs).mean().add_prefix("folded ").to_dict()


def _trained(
    X: Any, y: np.ndarray, result: AuditResult, X_test: Any, gold: Any, is_table: bool
) -> dict[str, float]:
    dataset, figures = make_dataset(X, y), {}
    for method, name in (("plain", "plain"), ("auto", "accuracy")):
        model = RobustClassifier(method).fit_dataset(dataset, audit=result)
        probabilities = model.predict_proba(X_test)
        figures[name] = scores.accuracy(gold, model.classes_[probabilities.argmax(axis=1)])
    if is_table:
        figures["log loss"] = scores.log_loss(gold, probabilities, model.classes_)
        both = pd.concat([X, X_test])
        words = both.select_dtypes(exclude="number").columns
        both = both.astype(dict.fromkeys(words, "category")).set_axis(range(X.shape[1]), axis=1)
        codes, classes = pd.factorize(y)
        trees = LGBMClassifier(verbosity=-1).fit(both.iloc[: len(y)], codes)
        theirs = trees.predict_proba(both.iloc[len(y) :])
        figures["lightgbm"] = scores.log_loss(gold, theirs, classes)
    return figures
