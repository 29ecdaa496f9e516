import subprocess
import sys
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import kendalltau

from labelsieve import InputError
from labelsieve.beyond import aggregate_rankings
from labelsieve.beyond.rankings.crowd import Crowd, stage_terms
from labelsieve.beyond.rankings.ropal import distance_terms

METHODS = ["crowd-bt", "ropal", "couple"]
SCORES = np.array([0.3, -0.8, 1.1])


def plackett_luce(scores):
    return np.prod([np.exp(s) / np.exp(scores[i:]).sum() for i, s in enumerate(scores)])


def by_distance(scores):
    groups = [["abc"], ["bac", "acb"], ["bca", "cab"], ["cba"]]
    chance = {o: plackett_luce(scores[["abc".index(c) for c in o]]) for g in groups for o in g}
    return np.array([np.mean([chance[order] for order in group]) for group in groups])


def by_place(scores):
    return np.exp(scores) / np.exp(scores).sum()


def derivatives(function, at, step=1e-4):
    up, down = (np.array([function(at + s * e) for e in np.eye(len(at))]) for s in (step, -step))
    return (up - down) / (2 * step), (up - 2 * function(at) + down) / step**2


def updated(terms, means, variances, counts):
    """The notes' two steps, by finite differences."""
    total = counts.sum()
    slope, curve = derivatives(lambda at: np.log(counts @ terms(at) / total), means)
    w = counts * (terms(means) + variances @ derivatives(terms, means)[1] / 2)
    w /= w.sum()
    m = (counts + w) / (total + 1)
    s = (counts + 1) * (counts + 2 * w) / (total + 1) / (total + 2)
    return (
        means + variances * slope,
        variances * (1 + variances * curve),
        m * sum(m - s) / sum(s - m**2),
    )


@pytest.mark.parametrize(
    "ours, formula, counts",
    [(distance_terms, by_distance, [5.0, 3, 1, 2]), (stage_terms, by_place, [5.0, 3, 2])],
)
def test_the_update_matches_moments(ours, formula, counts):
    crowd, variances = Crowd([[0, 1, 2]], [0]), np.array([0.5, 1.0, 0.7])
    crowd.means, crowd.variances, crowd.counts = SCORES.copy(), variances.copy(), np.array([counts])
    crowd.update(0, np.arange(3), ours(SCORES))
    expected = updated(formula, SCORES, variances, np.array(counts))
    for found, wanted in zip(
        [crowd.means, crowd.variances, crowd.counts[0]], expected, strict=True
    ):
        assert found == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("prior, moved", [(None, 0.409), ((1, 1), 0), ((1, 10), -0.409)])
def test_one_comparison(method, prior, moved):
    _, means, variances, _ = aggregate_rankings([["a", "b"]], ["ann"], method, prior=prior)
    assert means.tolist() == pytest.approx([moved, -moved], abs=1e-3)
    assert variances.tolist() == pytest.approx([1 - moved**2] * 2, abs=1e-3)


def test_crowd_bt_reads_every_pair():
    means, variances, counts = np.zeros(3), np.ones(3), np.array([10.0, 1])
    for pair in map(list, combinations(range(3), 2)):
        means[pair], variances[pair], counts = updated(
            lambda s: expit([s[0] - s[1], s[1] - s[0]]), means[pair], variances[pair], counts
        )
    found = aggregate_rankings([[0, 1, 2]], [0], "crowd-bt")
    assert found.scores.tolist() == pytest.approx(means, abs=1e-5)
    assert found.annotators.loc[0].tolist() == pytest.approx(counts / counts.sum(), abs=1e-5)


def test_couple_reads_stage_by_stage_with_the_first_counts():
    counts = np.array([1.0, 9, 2])
    found = aggregate_rankings([[0, 1, 2]], [0], "couple", prior=counts)
    means, variances, counts = updated(by_place, np.zeros(3), np.ones(3), counts)
    assert means[1] > 0 > means[0]
    means[1:], _, counts[:2] = updated(by_place, means[1:], variances[1:], counts[:2])
    assert found.scores.tolist() == pytest.approx(means, abs=1e-5)
    assert found.annotators.loc[0].tolist() == pytest.approx(counts / counts.sum(), abs=1e-5)


@given(st.lists(st.floats(-4, 4), min_size=2, max_size=4))
def test_ropals_likelihood_sums_to_one_over_the_reports(scores):
    total = sum(distance_terms(np.array(report)).values for report in permutations(scores))
    assert total == pytest.approx(np.ones_like(total))


@pytest.mark.parametrize("method", METHODS)
def test_a_file_that_starts_with_the_contrary_annotators(method):
    rng = np.random.default_rng(0)
    truth, who, rankings = np.linspace(-4, 4, 15), np.arange(400) // 40, []
    for annotator in who:
        shown = rng.choice(15, 3, replace=False)
        honest = shown[np.argsort(-truth[shown] - rng.gumbel(size=3))]
        rankings.append(honest[::-1] if annotator < 3 else honest)
    found = aggregate_rankings(rankings, who, method)
    assert kendalltau(truth, found.scores)[0] > 0.8 and found.order[0] > 11
    assert found.annotators[0][:3].max() < found.annotators[0][3:].min()
    backwards = aggregate_rankings(pd.DataFrame(rankings[::-1]), pd.Series(who[::-1]), method)
    assert backwards.scores.equals(found.scores)


@pytest.mark.parametrize("padding", [None, ""])
def test_a_padded_table_and_a_prior_for_each_annotator(padding):
    table = pd.DataFrame([["a", "b", "c"], ["d", "e", padding]])
    prior = pd.DataFrame([[1, 10], [10, 1]], ["bo", "ann"])
    scores = aggregate_rankings(table, ["ann", "bo"], prior=prior).scores
    assert scores["a"] > scores["c"] and scores["e"] > scores["d"] and len(scores) == 5


@pytest.mark.parametrize(
    "rankings, annotators, settings, message",
    [
        ([], [], {}, "at least one ranking"),
        ([[1, 2]], [0, 1], {}, "1 rankings and 2 annotators"),
        ([[1, 2]], None, {}, "annotators must be a list"),
        ([[1, 2]], [None], {}, "annotators has a missing"),
        ([[1, np.nan, 2]], [0], {}, "rankings has a missing"),
        ([["a", "", "b"]], [0], {}, "rankings has a missing"),
        ([[1, 2]], [0], {"prior": pd.DataFrame([[9, 1]] * 2, [0, 0])}, "one such row"),
        (["a>b"], [0], {}, "Ranking 0 must be a list"),
        ([{1, 2}], [0], {}, "Ranking 0 must be a list"),
        ([[1, 2], [3]], [0, 0], {}, "Ranking 1 must be a list of two"),
        ([[1, 2, 1]], [0], {}, "twice"),
        ([[[1, 2], [3]]], [0], {}, "names or numbers"),
        ([[1, 2]], [0], {"method": "borda"}, "one of crowd-bt, ropal, couple"),
        ([[1, 2]], [0], {"prior": (1, 0)}, "2 positive numbers"),
        ([[1, 2, 3]], [0], {"prior": (9, 1), "method": "ropal"}, "4 positive numbers"),
        ([[1, 2], [1, 2, 3]], [0, 0], {"method": "ropal"}, r"lengths \[2, 3\].*couple"),
        ([range(7)], [0], {"method": "ropal"}, "at most 6"),
    ],
)
def test_refusals(rankings, annotators, settings, message):
    with pytest.raises(InputError, match=message):
        aggregate_rankings(rankings, annotators, **settings)


def test_rankings_load_no_torch():
    code = "import sys; from labelsieve.beyond import aggregate_rankings; print(*sys.modules)"
    assert b"torch" not in subprocess.check_output([sys.executable, "-c", code]).split()
