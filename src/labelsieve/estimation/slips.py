"""Which labels are wrong, and how many, by a model that was trained on other rows.

Nothing is learned from the batch but two numbers, its noise rate and how much surer or less sure
the model should be. So it serves for a single row too.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.special import entr, expit, logit, softmax

from labelsieve.estimation.rates import RATES, ROOT_EDGES, ErrorModel
from labelsieve.learners.terms import in_chunks

_POWERS, _POWER_SPREAD = np.geomspace(0.4, 2.5, 9), 0.25  # of the probabilities; of their log
_FITTED_ROWS, _FITTED_CELLS = 3000, 2**21
_MOST_WEIGHT = 500  # in rows: beyond, the misfit of so simple a model outweighs chance
_ROOT_SPREAD, _UNUSUAL = 0.04, 0.5  # of the rate about the training rows'; the chance of any other
_HIDDEN = 0.15  # the chance of errors on hard rows, which pass for the model's own
_LEARNT = 3.0  # the most wrong labels for each that the model disputes
_LEAST_INFORMATION, _ROWS_TO_TELL = 0.015, 30
_FLOOR = 1e-7


class Table(Protocol):
    """An array, or anything else that gives the lines that are asked for."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, lines: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Slips:
    """A class k is mistaken for another class g in proportion to `leave[k] * land[g]`."""

    leave: np.ndarray
    land: np.ndarray


@dataclass(frozen=True)
class Verdict:
    error_model: ErrorModel
    disputed: np.ndarray  # the rows that may be flagged
    conclusive: bool
    odds: np.ndarray  # by part: the log-odds that it is wrong; -inf where it is not doubted


def judge_parts(
    probabilities: Table,
    given: np.ndarray,
    rows: np.ndarray,
    trusted: np.ndarray,
    slips: Slips,
    usual_rate: float,
) -> Verdict:
    """A wrong label is taken to have one wrong part.

    `probabilities` are parts × classes, `given` is each part's class or -1, and `rows` is its row.
    """
    count, parts = len(trusted), np.flatnonzero((given >= 0) & ~trusted[rows])
    odds, doubted = np.full(len(given), -np.inf), np.bincount(rows[parts], None, count) > 0
    if not len(parts):
        return Verdict(ErrorModel.around(np.zeros(count), doubted), doubted, False, odds)

    def weigh(table: np.ndarray, some: np.ndarray, power: float) -> np.ndarray:
        """Each part's chance if it is right, and of a slip to its label, and of any slip."""
        chances = (table.astype(np.float32) + np.float32(_FLOOR)) ** np.float32(power)
        chances /= chances.sum(axis=1, keepdims=True)
        exposed = chances @ (slips.leave * (slips.land.sum() - slips.land))
        own = chances[np.arange(len(some)), given[some]].astype(float)
        chances[np.arange(len(some)), given[some]] = 0
        return np.stack([own, chances @ slips.leave * slips.land[given[some]], exposed])

    def lifted(some: np.ndarray, weighed: np.ndarray) -> np.ndarray:
        """How much likelier each part is if it is wrong."""
        own, slipped, exposed = weighed
        return slipped / own / np.bincount(rows[some], exposed)[rows[some]]

    judged, width = np.flatnonzero(doubted), probabilities.shape[1]
    step = max(len(judged) // _FITTED_ROWS, len(given) * width // _FITTED_CELLS) + 1
    sample = parts[np.isin(rows[parts], fitted := judged[::step])]
    fits, sampled = np.empty((len(_POWERS), len(RATES))), probabilities[sample]
    for k, power in enumerate(_POWERS):
        weighed = weigh(sampled, sample, power)
        logs, lifts = np.log(weighed[0]), lifted(sample, weighed)
        by_row = np.bincount(rows[sample], lifts)[fitted]
        fits[k] = logs.sum() + np.log1p(RATES[:, None] * (by_row - 1)).sum(axis=1)
    prior = _UNUSUAL * (1 - RATES) / (1 - RATES).sum()
    prior += (1 - _UNUSUAL) * _near(usual_rate**0.5, _ROOT_SPREAD)
    fits *= min(1, _MOST_WEIGHT / len(fitted))
    posterior = softmax(fits + np.log(prior) - (np.log(_POWERS)[:, None] / _POWER_SPREAD) ** 2 / 2)

    power = np.exp(posterior.sum(axis=1) @ np.log(_POWERS))
    weighed, disagrees = np.empty((3, len(parts))), np.empty(len(parts), bool)
    for chunk in in_chunks(len(parts), width):
        table = probabilities[some := parts[chunk]]
        weighed[:, chunk] = weigh(table, some, power)
        disagrees[chunk] = table.argmax(axis=1) != given[some]
    lifts = lifted(parts, weighed) + 1e-30
    row_odds = np.full(count, -np.inf)
    row_odds[doubted] = np.log(np.bincount(rows[parts], lifts)[judged])
    disputed = np.bincount(rows[parts], disagrees, count) > 0
    weights = _shares_wrong(row_odds[fitted], posterior.sum(axis=0), len(judged))
    # The model may also have learnt its training rows' errors, and so agree with more of the same.
    seen = disputed[judged].mean()
    most = np.clip(1.2 * usual_rate, seen, _LEARNT * seen)
    hidden = prior * (weights @ RATES <= RATES) * (most >= RATES)
    weights += _HIDDEN / (1 - _HIDDEN) * hidden / (hidden.sum() + 0.01)
    model = ErrorModel.of(row_odds, weights, central=True)
    odds[parts] = np.log(lifts) + np.interp(model.weights @ RATES, RATES, model.shifts)
    if len(judged) >= _ROWS_TO_TELL and _says_nothing(sampled):
        return Verdict(model.widened(), np.zeros(count, bool), False, odds)
    return Verdict(model, disputed, True, odds)


def against_all_odds(verdict: Verdict, lifts: np.ndarray, impossible: float) -> Verdict:
    """For outcomes. `lifts` are the labels' probabilities over their shares of the rows."""
    doubted = np.isfinite(verdict.error_model.odds)
    errors = doubted * expit(2 * np.log(impossible / (lifts + _FLOOR)))
    model = ErrorModel.around(errors, doubted)
    return replace(verdict, error_model=model, disputed=verdict.disputed & (errors > 0.5))


def _near(root: float, spread: float) -> np.ndarray:
    return np.diff(expit((ROOT_EDGES[1:-1] - root) / spread), prepend=0, append=1)


def _shares_wrong(odds: np.ndarray, posterior: np.ndarray, rows: int) -> np.ndarray:
    """From a belief about the source's rate to one about the share of these `rows`."""
    chances = expit(logit(RATES)[:, None] + odds)
    means, variances = chances.mean(axis=1), (chances * (1 - chances)).mean(axis=1) / rows
    scales = 0.55 * np.sqrt(variances + (0.1 * means * (1 - means)) ** 2) + 1e-4
    below = expit((ROOT_EDGES[1:-1] ** 2 - means[:, None]) / scales[:, None])
    return posterior @ np.diff(below, prepend=0, append=1)


def _says_nothing(probabilities: np.ndarray) -> bool:
    """Whether all get about the same probabilities, and not because all are of one clear class."""
    within, overall = entr(probabilities).sum(axis=1).mean(), entr(probabilities.mean(axis=0)).sum()
    return bool(within > max(0.1, (1 - _LEAST_INFORMATION) * overall))
