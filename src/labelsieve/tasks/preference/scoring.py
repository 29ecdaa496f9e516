"""From out-of-sample beliefs about pairs to the odds that each is reversed, and how many are."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from labelsieve.estimation.rates import ErrorModel, binned, rate_weights
from labelsieve.tasks.preference.graph import CHOICES, Graph
from labelsieve.tasks.preference.patterns import reversed_share

_SLIPS = np.linspace(0, 0.4, 41)
_SLOPES = np.geomspace(0.05, 40, 60)  # over the typical size of a logit
_SCALES = (0.03, 0.1, 0.2, 0.3, 0.45)
_MORE_SLIPS = np.array([0.02, 0.05, 0.09, 0.15])
_LUCK = 7.0  # the log-likelihood that blending models can gain on labels that nothing predicts
_MISFIT = 0.01  # what wavering can gain on each row of a set that has none
_PROOF = 3.0  # the gain in log-likelihood from which slips are believed
_UNSEEN_NOISE = 0.01
_CLEAR = 4.0  # the log-odds of a typical pair, where none is close
_MOST_BLATANT = 0.25
_SORTED = 0.8  # a side that wins this often was put there because it won


@dataclass(frozen=True)
class Link:
    """A label follows the logit times `slope`, but is reversed in a share `slips` of all pairs."""

    slope: float
    slips: float
    gain: float  # in log-likelihood, over a coin
    proof: float  # the part of it that the slips bring


@dataclass(frozen=True)
class Found:
    error_model: ErrorModel
    disputed: np.ndarray
    conclusive: bool
    slope: float
    priors: np.ndarray  # by row: the log-odds of a reversal, before the answers are looked at
    expected: np.ndarray  # by row: the chance that it is the first answer that is labelled better


def fit_link(margins: np.ndarray, least: float = 0.0, most: float = 1.0) -> Link:
    """`margins` are the logits of the answers that were labelled better. Bounds are on slips."""
    allowed = _SLIPS[(min(least, _SLIPS[-1]) <= _SLIPS) & (most >= _SLIPS)]
    size = np.abs(margins).mean() + 1e-9 if len(margins) else 1.0
    knots, counts = binned(margins / size)
    chances, slips = expit(_SLOPES[:, None] * knots), allowed[:, None, None]
    gains = np.log(2 * (slips + (1 - 2 * slips) * chances) + 1e-12) @ counts
    # Along a ridge of equal fits the best is luck, so the slips are their posterior's median.
    weights = np.exp(gains - gains.max()).sum(axis=1).cumsum()
    slip = int(np.searchsorted(weights, weights[-1] / 2))
    slope, best = _SLOPES[gains[slip].argmax()] / size, gains.max()
    return Link(float(slope), float(allowed[slip]), float(best), float(best - gains[0].max()))


def gain(logits: np.ndarray, signs: np.ndarray) -> float:
    """How much better than a coin the logits predict the labels, in log-likelihood."""
    return fit_link((logits * signs)[signs != 0]).gain


def beats(logits: np.ndarray, others: np.ndarray, signs: np.ndarray) -> bool:
    """Whether the logits predict the labels better than the others do, by more than luck."""
    return gain(logits, signs) > gain(others, signs) + _LUCK


def tuned(
    graph: Graph, signs: np.ndarray, ties: np.ndarray, known: np.ndarray
) -> tuple[Graph, np.ndarray]:
    """With the settings whose held-out logits best predict the labels, and those logits."""

    def tried(graph: Graph) -> tuple[float, Graph, np.ndarray]:
        logits = graph.logits(signs, ties, known)
        return gain(logits, signs), graph, logits

    best = tried(graph)
    for place, choices in enumerate(CHOICES):
        for value in choices[1:]:
            settings = np.where(np.arange(len(CHOICES)) == place, value, best[1].settings)
            best = max(best, tried(replace(graph, settings=settings)), key=lambda one: one[0])
    return best[1:]


def contradicted(
    graph: Graph, logits: np.ndarray, signs: np.ndarray, ties: np.ndarray, known: np.ndarray
) -> float:
    """The share of wrong labels, if they contradict each other more than clear slips explain.

    Otherwise 0. Any model can count slips on clear pairs. Errors on close ones, or where content
    says little, show only where answers recur.
    """
    seen = max(fit_link((logits * signs)[(signs != 0) & ~known]).slips, _UNSEEN_NOISE / 2)
    enough = _LUCK + _MISFIT * np.count_nonzero(signs)

    def explained(correlation: float, slips: float, scale: float) -> tuple[float, float]:
        settings = np.array([correlation, 0, slips, scale])
        return replace(graph, settings=settings).explained(signs, ties, known)

    correlation = max(CHOICES[0], key=lambda one: explained(one, seen, _SCALES[2]))
    (steady, _), *wavering = (explained(correlation, seen, scale) for scale in _SCALES)
    more = [slips for slips in seen + _MORE_SLIPS if slips <= _SLIPS[-1]]
    slipping = [(explained(correlation, slips, _SCALES[0])[0], slips) for slips in more]
    # Wavering counts every close pair as half wrong, so it must explain clearly more than slips.
    (fit, share), (other, slips) = max(wavering), max(slipping, default=(-np.inf, 0))
    if fit <= steady + enough and other <= steady + _LUCK:
        return 0.0
    if fit > max(steady, other) + _LUCK:
        return share
    # Short loops make beliefs too sure, and so the fitted slips too many. Triangles count exactly.
    exact = reversed_share(graph.nodes, signs[graph.rows])
    return slips if exact is None else exact


def score(
    logits: np.ndarray, signs: np.ndarray, trusted: np.ndarray, by_content: bool, counted: float
) -> Found:
    """`by_content` says that a gap in the logits comes from the answers, not from who gave them.

    `counted` is the share of wrong labels that `contradicted` found.
    """
    doubted, margins = (signs != 0) & ~trusted, logits * signs
    conclusive = gain(logits, signs) > _LUCK
    link, count = fit_link(margins[doubted]), max(int(doubted.sum()), 1)
    disputed = doubted & (margins < 0)
    proof, hard = conclusive * link.proof / _PROOF, (disputed.sum() + 1) / (count + 2)
    if conclusive and counted:
        link, proof = fit_link(margins[doubted], least=counted - _SLIPS[1] / 2), _CLEAR
    elif conclusive and by_content and are_clear(margins[doubted]):
        slope = max(link.slope, _CLEAR / np.median(np.abs(margins[doubted])))
        link, proof = replace(link, slope=slope, slips=disputed.sum() / count), _CLEAR
    beliefs = expit(link.slope * logits)
    tilt = _tilt(beliefs[doubted], signs[doubted], link.slips)
    to_given, to_other = (link.slips + side * tilt * signs + _UNSEEN_NOISE for side in (1, -1))
    priors = np.where(doubted, np.log(to_given / (1 - to_other)), -np.inf)
    odds = priors - link.slope * margins
    model = ErrorModel.of(odds, rate_weights(link.slips, proof, hard), central=True)
    expected = link.slips + (1 - 2 * link.slips) * beliefs
    # With slips common, a label that is barely favoured may still be worth a look.
    suspect = doubted & (link.slope * margins < 1) & (proof > 1)
    return Found(model, suspect, conclusive, link.slope, priors, expected)


def are_clear(margins: np.ndarray) -> bool:
    """Whether a few pairs lie beyond an empty gap. There a flat slope fits as well as slips do."""
    edge = np.median(np.abs(margins)) / 3 if len(margins) else 0
    wrong, between = (margins < -edge).sum(), (np.abs(margins) <= edge).sum()
    return bool(2 * between + 1 < wrong < _MOST_BLATANT * len(margins))


def _tilt(beliefs: np.ndarray, signs: np.ndarray, slips: float) -> float:
    """By how much slips to the first answer are more common than the mean of both sides'."""
    if not len(signs) or abs(signs.mean()) > 2 * _SORTED - 1:
        return 0.0
    tilts = np.linspace(-slips, slips, 21)[1:-1]
    firsts = slips + tilts[:, None] + (1 - 2 * slips) * beliefs
    fits = np.log(np.where(signs > 0, firsts, 1 - firsts) + 1e-12).sum(axis=1)
    return float(tilts[fits.argmax()]) if fits.max() > fits[len(fits) // 2] + _PROOF else 0.0
