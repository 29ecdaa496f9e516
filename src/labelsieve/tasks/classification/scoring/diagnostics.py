"""The models' scores as the calibrator's inputs. Any change calls for a new fit of it.

Shares appear as their square roots, which spreads out the small ones. -1 stands for "not known".
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from labelsieve.learners.given_labels import GivenLabels
from labelsieve.learners.top_probabilities import ByClass, TopProbabilities, own_and_rival
from labelsieve.tasks.classification.scoring.neighbours import MOST_AGAINST
from labelsieve.tasks.classification.scoring.scores import ModelScores, Scores

_FLOOR = 1e-7  # of a probability, before its logarithm
_SUREST = (0.2, 0.5, 1.0)  # shares of the rows
_MANY_ROWS, _MANY_CLASSES = 3000, 150  # few sources are larger, so size would name the source
_DOUBTS = ("kernel", "words", "neighbours", "remoteness", "class remoteness")


@dataclass(frozen=True)
class Diagnostics:
    counts: np.ndarray  # the grouped model's, and then how the others differ from it
    of_set: np.ndarray
    context: np.ndarray  # a few more of the set, on which the weights of `of_rows` depend
    of_rows: np.ndarray


class _ModelSummary:
    """One model's, of the judged rows."""

    def __init__(self, model: ModelScores, labels: GivenLabels, judged: np.ndarray) -> None:
        codes, among = labels.codes[judged], judged[labels.labelled]
        own, rival = own_and_rival(model.probabilities[judged], codes)
        self.likeliest, self.disputed = model.likeliest[judged], rival > own
        sureness = np.maximum(own, rival)
        surest_first = self.disputed[np.argsort(-sureness, kind="stable")]
        surest = [surest_first[: int(share * len(codes)) + 1].mean() for share in _SUREST]
        sizes = np.bincount(self.likeliest, minlength=labels.classes) / len(codes)
        shares = labels.counts / len(labels.labelled)
        moved = np.abs(sizes - shares).sum() / 2
        roots = np.sqrt([model.errors[among].mean(), max(1 - sureness.mean(), 0), moved, *surest])
        self.count, self.overlap, *_, self.disputes = roots
        evened = entr(sizes).sum() - entr(shares).sum()
        self.of_set = [*roots, *_ratio(roots[:-1], self.disputes), evened]
        margins = np.log((rival + _FLOOR) / (own + _FLOOR))
        self.of_rows = np.arcsinh([model.odds[among].clip(-25, 25) / 2, margins / 2])


def describe(scores: Scores, labels: GivenLabels, judged: np.ndarray) -> Diagnostics:
    model_scores = [_ModelSummary(model, labels, judged) for model in scores.models]
    aware, *_, settled, grouped = model_scores
    codes, shares = labels.codes[judged], labels.counts / len(labels.labelled)
    among, classes = judged[labels.labelled], max(int(np.count_nonzero(shares)), 2)
    doubts = {name: scores.doubts.get(name, np.zeros(len(among)))[among] for name in _DOUBTS}
    by_all = np.sqrt(np.all([one.disputed for one in model_scores], axis=0).mean())
    counts = np.array([grouped.count, *(one.count for one in model_scores[:-1]), by_all])
    spread, baseline = np.ptp(counts), np.sqrt(1 - shares.max())
    counts[1:] -= grouped.count
    belief, sample = scores.models[0].probabilities, slice(0, None, len(codes) // _MANY_ROWS + 1)
    kinds = [scores.kind == "table", scores.kind == "text", isinstance(belief, TopProbabilities)]
    embedded, apart = scores.kind == "embedding", np.exp(-((grouped.overlap / 0.22) ** 2))
    of_set = [
        *(value for one in model_scores for value in one.of_set),
        *(*counts[1:], spread, by_all, baseline, scores.rule, *kinds, embedded),
        *_ratio([*(one.disputes for one in model_scores[1:]), by_all, baseline], aware.disputes),
        *np.log([min(len(codes), _MANY_ROWS), min(classes, _MANY_CLASSES)]),
        entr(shares).sum() / np.log(classes),
        np.mean(aware.likeliest != settled.likeliest),
        *(apart, apart * grouped.count, *_within_groups(grouped, codes)),
        *_among_neighbours(doubts, aware.disputed),
        *_layout(belief[np.flatnonzero(judged)[sample]], codes[sample]),
    ]
    context = [
        *(1, *kinds, embedded, embedded * min(len(codes) / classes / 150, 6), 4 * apart),
        np.tanh(4 * scores.rule),
        2 * np.clip(aware.count / (settled.count + 0.02) - 0.6, -1, 1),
        4 * (settled.overlap - 0.35),
    ]
    of_rows = [
        np.log(shares[codes] / (shares @ shares)),
        *(
            np.nan_to_num((doubt - doubt.mean()) / (doubt.std() + 1e-9))
            for doubt in doubts.values()
        ),
        *(column for one in model_scores for column in one.of_rows),
    ]
    return Diagnostics(counts, np.array(of_set), np.array(context), np.array(of_rows, np.float32).T)


def _within_groups(grouped: _ModelSummary, codes: np.ndarray) -> list[float]:
    """Whether some groups are far purer than others, and whether their strays share a label."""
    groups, strays = grouped.likeliest, grouped.disputed
    impurity = (np.bincount(groups, strays) / (np.bincount(groups) + 1))[groups]
    sizes = np.bincount(groups[strays])
    _, pairs = np.unique((groups * (codes.max() + 1) + codes)[strays], return_counts=True)
    alike = float(pairs @ (pairs - 1) + 1) / float(sizes @ (sizes - 1) + 2)
    return [impurity.std() / (impurity.mean() + 0.01), alike]


def _among_neighbours(doubts: dict[str, np.ndarray], disputed: np.ndarray) -> list[float]:
    """Overlap and a weak model spare the rows with the closest neighbours, and noise does not."""
    known = ~np.isnan(doubts["neighbours"])
    against, remoteness = doubts["neighbours"][known] / MOST_AGAINST, doubts["remoteness"][known]
    if not against.any():
        return [-1] * 6
    close, disputed = remoteness <= np.quantile(remoteness, 0.25), disputed[known]
    overall, among_close = np.sqrt([against.mean(), against[close].mean()])
    disputes, close_disputes = np.sqrt([disputed.mean(), disputed[close].mean()])
    ratios = _ratio([among_close, overall, close_disputes], [overall, disputes, disputes])
    return [overall, among_close, np.mean(against > 0.9), *ratios]


def _layout(belief: ByClass, codes: np.ndarray) -> list[float]:
    """Whether few rows lie between the classes; and whether these are grades along one scale."""
    if isinstance(belief, TopProbabilities):
        return [-1] * 4
    logs = np.log(belief + _FLOOR)
    logs -= logs.mean(axis=1, keepdims=True)
    low, middle = np.quantile(np.diff(np.sort(logs, axis=1)[:, -2:]), [0.1, 0.5])
    gap, axes = low / (middle + 1e-9), logs.shape[1] - 1
    if axes == 1:
        return [gap, -1, -1, 0]
    directions, lengths, _ = np.linalg.svd(logs - logs.mean(axis=0), full_matrices=False)
    along_one = (axes * lengths[0] ** 2 / (lengths @ lengths + 1e-9) - 1) / (axes - 1)
    # The share of a row's place on that scale that its label explains, against plain agreement.
    sums, sizes = np.bincount(codes, directions[:, 0]), np.bincount(codes) + 1e-9
    chance = (sizes @ sizes) / len(codes) ** 2
    kappa = (np.mean(logs.argmax(axis=1) == codes) - chance) / (1 - chance + 1e-9)
    graded = np.sqrt((sums**2 / sizes).sum()) - kappa
    return [gap, along_one, graded, max(graded, 0) * along_one**2]


def _ratio(roots: np.ndarray | list[float], others: float | list[float]) -> np.ndarray:
    return np.log(np.add(roots, 0.04) / np.add(others, 0.04))
