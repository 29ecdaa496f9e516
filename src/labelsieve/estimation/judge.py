"""What a fallible judge's votes say about the labels, as far as people's answers bear it out.

The rate follows prediction-powered inference (Angelopoulos et al., 2023): votes only predict, and
people's random answers correct the predictions. It departs in that the correction is the shift of
a logistic model under the audit's prior, and not a difference of means with a normal interval.
"""

from enum import IntEnum

import numpy as np
from scipy.special import expit, softmax

from labelsieve.estimation.rates import binned

_SHARES = expit(np.linspace(-6, 6, 41))
_UNANSWERED = 0.3  # the weight of a vote whose row only the audit vouches for
_TRUSTS = np.array([0, 0.25, 0.5, 0.75, 1, 1.25, 1.5])
_TRUST_PRIOR = np.array([0.25, 0.05, 0.07, 0.15, 0.2, 0.18, 0.1])
# Votes count for nothing if it is likelier than this that they fall alike on wrong and right
# labels, or that they add nothing to the audit.
_NO_SKILL, _NO_NEWS = 0.1, 0.4


class Vote(IntEnum):
    """A vote, beside the row's label."""

    NONE = 0
    UNSURE = 1
    AGREES = 2
    SUGGESTED = 3  # for the label that the audit would put in its place
    OTHER = 4


def weigh(votes: np.ndarray, odds: np.ndarray, known: np.ndarray) -> np.ndarray:
    """What each `Vote` adds to its label's log-odds of being wrong; 0 if the judge shows no skill.

    `odds` are without the votes, and `known` is 1 or 0 where people answered, and else NaN.
    """
    evidence, cast = np.zeros(len(odds)), (votes >= Vote.AGREES) & np.isfinite(odds)
    for rows, alarms in (
        (cast, votes > Vote.AGREES),
        (cast & (votes > Vote.AGREES), votes == Vote.SUGGESTED),
    ):
        if 0 < alarms[rows].sum() < rows.sum():
            evidence[rows] += _log_ratios(alarms[rows], (odds + evidence)[rows], known[rows])
        if not evidence.any():
            return evidence
    answered = cast & ~np.isnan(known)
    return evidence * _trust(evidence[answered], odds[answered], known[answered])


def _log_ratios(alarms: np.ndarray, odds: np.ndarray, known: np.ndarray) -> np.ndarray:
    """From the posterior of the share of alarms on right labels and on wrong ones, on a grid."""
    on_right, on_wrong = np.meshgrid(_SHARES, _SHARES, indexing="ij")
    skilled = (on_wrong > on_right) * on_right * (1 - on_right) ** 2 * on_wrong**2 * (1 - on_wrong)
    alike = np.diag(np.sqrt(_SHARES * (1 - _SHARES)))
    fits = np.log(skilled / skilled.sum() + alike / alike.sum() + 1e-300)
    wrong = np.where(np.isnan(known), expit(odds), known)
    weights = np.where(np.isnan(known), _UNANSWERED, 1)
    for outcome in (True, False):
        knots, sizes = binned(wrong, weights * (alarms == outcome))
        raised = on_right[..., None] + (on_wrong - on_right)[..., None] * knots.clip(max=1)
        fits += np.log(raised if outcome else 1 - raised) @ sizes
    posterior = softmax(fits)
    if np.trace(posterior) > _NO_SKILL:
        return np.zeros(len(alarms))
    hit, false_alarm = (posterior * on_wrong).sum(), (posterior * on_right).sum()
    return np.log(np.where(alarms, hit / false_alarm, (1 - hit) / (1 - false_alarm)))


def _trust(evidence: np.ndarray, odds: np.ndarray, wrong: np.ndarray) -> float:
    """How much of the evidence is news: a judge may only repeat what the audit knows."""
    shifts, log_slopes = np.linspace(-2, 2, 9), np.linspace(-0.8, 0.8, 5)
    trust, shift, log_slope = (one[..., None] for one in np.ix_(_TRUSTS, shifts, log_slopes))
    fitted = trust * evidence + shift + np.exp(log_slope) * odds
    fits = -np.logaddexp(0, fitted * (1 - 2 * wrong)).sum(axis=-1, keepdims=True)
    posterior = softmax(fits - (shift**2 + (log_slope / 0.5) ** 2) / 2).sum(axis=(1, 2, 3))
    posterior *= _TRUST_PRIOR / (posterior @ _TRUST_PRIOR)
    return 0.0 if posterior[0] > _NO_NEWS else float(posterior @ _TRUSTS)


def lend(
    evidence: np.ndarray, odds: np.ndarray, donors: np.ndarray, takers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rows without a vote take that of the sampled row nearest in `odds`.

    Returns every row's evidence, and how many other rows took it.
    """
    order = np.argsort(odds, kind="stable")
    ranks = np.argsort(order)  # unlike the odds, these have no ties
    places = np.sort(ranks[donors])
    nearest = np.searchsorted((places[1:] + places[:-1]) / 2, ranks[takers])
    lent, uses = evidence.copy(), np.zeros(len(odds))
    lent[takers] = evidence[order[places]][nearest]
    uses[order[places]] = np.bincount(nearest, minlength=len(places))
    return lent, uses


def lending_spread(
    errors: np.ndarray, odds: np.ndarray, donors: np.ndarray, uses: np.ndarray
) -> float:
    """The standard deviation that lending adds to the count, by successive differences."""
    donors = donors[np.argsort(odds[donors], kind="stable")]
    pairs = (uses * (uses + 1))[donors]
    return float(np.sqrt((pairs[1:] + pairs[:-1]) @ np.diff(errors[donors]) ** 2 / 4))
