"""Fitting the calibrator to examples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import entr, expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from benchmarks import sets
from benchmarks.calibrator import sources
from benchmarks.calibrator.examples import Example
from labelsieve.estimation.rates import CLEAN
from labelsieve.tasks.classification.scoring.calibrator import DEPTH, EXACT_SCALE
from labelsieve.tasks.classification.scoring.diagnostics import Diagnostics, describe
from labelsieve.tasks.classification.scoring.signal import judgeable_classes

# What users are taken to bring, by the labels' noise and whether the inputs are generated.
SHARES = {
    ("clean", False): 0.31,
    ("real", False): 0.38,
    ("simulated", False): 0.1,
    ("clean", True): 0.09,
    ("simulated", True): 0.12,
}
_WHOLE = 8.0  # the weight of a set as it is, against one of its variants
_MENDED = 0.4  # that of a noisy set's true labels, against a set that came clean
# Sources that stand for more than one, as they alone show the calibrator some kind of data.
_EMPHASIS = {
    ("clean", "grades"): 2,
    ("clean", "real_grades"): 3,
    ("simulated", "plain_blobs"): 8,
    ("simulated", "clean_clinc"): 8,
    ("real", "cifar10n"): len(sets.CIFAR10N),
    ("clean", "cifar10n"): len(sets.CIFAR10N),
}
_MISSES = np.linspace(0.005, 0.995, 34)  # quantiles
_INNER_FOLDS = 5
_TREES = {
    "learning_rate": 0.03,
    "max_depth": DEPTH,
    "num_leaves": 2**DEPTH,
    "min_data_in_leaf": 15,
    "feature_fraction": 0.3,
    "bagging_fraction": 0.7,
    "bagging_freq": 1,
    "max_bin": 31,
    "use_missing": False,
    "deterministic": True,
    "num_threads": 1,
    "verbosity": -1,
}
_ROUNDS = {"binary": 600, "l2": 300, "gamma": 200}
_EXACT_AMONG_OTHERS = 0.2  # the weight of a set that was counted exactly, where the rest are fitted
_LOGISTIC = 200.0
_ROWS, _DECAY, _STEPS, _DAMPING = 400, 0.1, 10, 0.6  # of the ranking
_STEEPER = 1.2  # as fitted, the chances above 0.8 are too low on sources that were left out


@dataclass(frozen=True)
class Case:
    """What the fit needs of an example: the whole set's diagnostics, and some rows'."""

    source: str
    noise: str
    whole: bool
    rate: float
    found: Diagnostics
    wrong: np.ndarray


def case_of(example: Example) -> Case | None:
    """None where the audit would say that it cannot tell, and leave the calibrator out."""
    labels, scores = example.labels, example.scores
    judged = judgeable_classes(scores.models[0].probabilities, labels)[labels.codes]
    if not judged.any():
        return None
    found, wrong = describe(scores, labels, judged), (example.gold != labels.codes)[judged]
    kept = np.resize(np.random.default_rng(0).permutation(len(wrong)), _ROWS)
    found = replace(found, of_rows=found.of_rows[kept])
    return Case(example.source, example.noise, example.whole, wrong.mean(), found, wrong[kept])


def fit(cases: Sequence[Case]) -> dict[str, np.ndarray]:
    noisy = [case for case in cases if case.wrong.any()]
    return _rate(cases) | {"ranking": _STEEPER * _ranking(noisy)}


def _rate(cases: Sequence[Case]) -> dict[str, np.ndarray]:
    inputs, weights = np.array([case.found.of_set for case in cases]), _weights(cases)
    counts, roots = np.array([c.found.counts for c in cases]), np.sqrt([c.rate for c in cases])
    noisy = roots**2 > CLEAN
    exact = np.abs(roots - counts[:, 0]) < 3 * EXACT_SCALE
    arrays = _classifier("noisy", inputs, noisy, weights)
    arrays |= _classifier("exact", inputs[noisy], exact[noisy], weights[noisy])

    weights = np.where(exact, _EXACT_AMONG_OTHERS, 1) * weights
    folds = pd.factorize(np.array([case.source for case in cases]))[0] % _INNER_FOLDS

    def centred(rows: np.ndarray) -> tuple[np.ndarray, lightgbm.Booster]:
        """A mix of the counts, and trees for what it misses."""
        scales = np.sqrt(weights[rows])
        mix = np.linalg.lstsq(counts[rows] * scales[:, None], roots[rows] * scales)[0]
        return mix, _boosted(inputs[rows], (roots - counts @ mix)[rows], weights[rows], "l2")

    misses = roots.copy()
    for out in (folds == fold for fold in np.unique(folds)):
        mix, booster = centred(noisy & ~out)
        misses[out] -= counts[out] @ mix + booster.predict(inputs[out])
    arrays["mix"], offset = centred(noisy)
    inputs, misses, weights = inputs[noisy], misses[noisy], weights[noisy]
    spread = _boosted(inputs, np.abs(misses) + 0.002, weights, "gamma")
    misses /= spread.predict(inputs)
    arrays["misses"] = np.quantile(misses, _MISSES, weights=weights, method="inverted_cdf")
    return arrays | as_arrays("offset", offset) | as_arrays("spread", spread)


def _classifier(
    name: str, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Trees on top of a logistic regression, which carries on beyond the sets that were seen."""
    scaling, linear = (
        StandardScaler().fit(inputs),
        LogisticRegression(C=_LOGISTIC / len(inputs), max_iter=1000),
    )
    linear.fit(scaling.transform(inputs), targets, weights / weights.mean())
    slopes = linear.coef_[0] / scaling.scale_
    bias = linear.intercept_[0] - slopes @ scaling.mean_
    booster = _boosted(inputs, targets, weights, "binary", inputs @ slopes + bias)
    return {f"{name} slopes": np.append(slopes, bias)} | as_arrays(name, booster)


def _boosted(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, objective: str, start: Any = None
) -> lightgbm.Booster:
    data = lightgbm.Dataset(inputs, targets, weight=weights / weights.mean(), init_score=start)
    return lightgbm.train(_TREES | {"objective": objective}, data, _ROUNDS[objective])


def as_arrays(name: str, booster: lightgbm.Booster) -> dict[str, np.ndarray]:
    """The column of each split; and its threshold, or a leaf's value. Early leaves are repeated."""
    columns, values = [], []
    for tree in booster.dump_model()["tree_info"]:
        nodes: list[Any] = [tree["tree_structure"]]
        splits = 2**DEPTH - 1
        for place in range(splits):
            nodes += [
                nodes[place].get(side, nodes[place]) for side in ("left_child", "right_child")
            ]
        columns.append([node.get("split_feature", 0) for node in nodes[:splits]])
        thresholds = [node.get("threshold", 0) for node in nodes[:splits]]
        values.append(thresholds + [node["leaf_value"] for node in nodes[splits:]])
    return {f"{name} columns": np.uint8(columns), f"{name} values": np.float32(values)}


def _ranking(cases: Sequence[Case]) -> np.ndarray:
    """Logistic regression by Newton's method. Each set has a shift of its own, for its rate."""
    context = np.array([case.found.context for case in cases], np.float32)
    of_rows = np.array([case.found.of_rows for case in cases])
    wrong = np.array([case.wrong for case in cases])
    rates = wrong.mean(axis=1)
    weights = _weights(cases) / (0.1 + entr(rates) + entr(1 - rates))
    weights /= weights.sum() * _ROWS
    ranking, odds = np.zeros((context.shape[1], of_rows.shape[2])), logit(rates)[:, None]
    for _ in range(_STEPS):
        for _ in range(4):
            chances = expit(odds)
            slopes = (chances * (1 - chances)).mean(axis=1) + 1e-9
            odds = odds + ((rates - chances.mean(axis=1)) / slopes).clip(-2, 2)[:, None]
        chances = np.broadcast_to(expit(odds), wrong.shape)
        slopes = chances * (1 - chances)
        centred = (
            of_rows - np.einsum("sr,srd->sd", slopes / slopes.sum(1)[:, None], of_rows)[:, None]
        )
        squares = (centred * slopes[..., None]).transpose(0, 2, 1) @ centred
        curvature = np.einsum(
            "s,sa,sb,sde->adbe", weights, context, context, squares, optimize=True
        )
        gradient = np.einsum(
            "s,sa,sr,srd->ad", weights, context, wrong - chances, centred, optimize=True
        )
        # Only the direction decays: smaller weights would make the odds too timid.
        along = ranking.ravel() / (np.linalg.norm(ranking) + 1e-9)
        decay = _DECAY * (np.eye(ranking.size) - np.outer(along, along))
        curvature = curvature.reshape(decay.shape) + decay + 1e-6 * np.eye(len(decay))
        step = np.linalg.solve(curvature, gradient.ravel() - decay @ ranking.ravel())
        ranking += (step := _DAMPING * step.reshape(ranking.shape))
        odds = odds + np.einsum("srd,sd->sr", centred, context @ step)
    return ranking


def _weights(cases: Sequence[Case]) -> np.ndarray:
    """Each group gets its share, and within it each source equal weight."""
    noises = pd.Series([c.noise if c.noise in ("clean", "real") else "simulated" for c in cases])
    names = pd.Series([case.source for case in cases])
    groups = pd.Series(zip(noises, names.isin(sources.GENERATED), strict=True))
    weights = pd.Series([_WHOLE if case.whole else 1.0 for case in cases])
    weights /= weights.groupby([noises, names]).transform("sum")
    weights[(noises == "clean") & names.isin(sets.NOISY)] *= _MENDED
    weights *= [_EMPHASIS.get(key, 1) for key in zip(noises, names, strict=True)]
    return np.array(weights / weights.groupby(groups).transform("sum") * groups.map(SHARES.get))
