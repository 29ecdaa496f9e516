"""Noise in features, rankings, domains, similarities and graphs.

`python -m benchmarks.experiments.beyond` prints the figures that the remarks quote.
"""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import torch
from scipy.ndimage import rotate
from scipy.optimize import linear_sum_assignment
from scipy.stats import kendalltau
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_moons
from sklearn.metrics import confusion_matrix, normalized_mutual_info_score
from sklearn.model_selection import train_test_split
from torch.nn.functional import cross_entropy

from benchmarks.experiments import SEEDS, Experiment
from benchmarks.sets import DATA
from labelsieve import beyond
from labelsieve.beyond.estimator import descend, outputs, seeded


def _moons(seed: int, batch_norm: bool = True) -> tuple[float, float]:
    X, y = map(torch.tensor, make_moons(200, noise=0.35, random_state=seed))
    test, truth = map(torch.tensor, make_moons(1000, noise=0.05, random_state=seed + 100))

    def accuracy(step: float) -> float:
        with seeded(seed):
            network = beyond.RobustResNet(
                2, 2, depth=102, step=step, width=16, batch_norm=batch_norm
            )
        optimiser = torch.optim.SGD(network.parameters(), 0.1, momentum=0.9, foreach=True)
        for _ in range(200):
            descend(optimiser, cross_entropy(network(X.float()), y))
        return (outputs(network, test.float()).argmax(dim=1) == truth).float().mean().item()

    return accuracy(0.1), accuracy(1)


def _choix(rankings: list[list[int]], items: int) -> np.ndarray:
    import choix

    return choix.ilsr_rankings(items, rankings, alpha=0.01)


def _crowd(method: str, lengths: range, seed: int) -> tuple[float, float]:
    rng = np.random.default_rng(seed)
    truth, annotators, rankings = rng.normal(0, 2, 50), rng.integers(20, size=1500), []
    for who in annotators:
        shown = rng.choice(50, rng.choice(lengths), replace=False)
        honest = shown[np.argsort(-truth[shown] - rng.gumbel(size=len(shown)))]
        rankings.append((honest if who < 10 else shown if who < 14 else honest[::-1]).tolist())
    found = beyond.aggregate_rankings(rankings, annotators, method, random_state=seed)
    return kendalltau(truth, found.scores)[0], kendalltau(truth, _choix(rankings, 50))[0]


def _trivia(method: str, seed: int) -> tuple[float, float]:
    """The share of pairs in the right order, within the sets of four that were asked about."""
    table = pd.read_parquet(DATA / "ranking_trivia" / "train.parquet")
    found = beyond.aggregate_rankings(table.ranking, table.annotator, method, random_state=seed)
    items = found.scores.index
    plain = _choix([items.get_indexer(ranking).tolist() for ranking in table.ranking], len(items))
    pairs = {pair for gold in table.gold for pair in combinations(items.get_indexer(gold), 2)}
    higher, lower = np.array(list(pairs)).T
    ours = found.scores.to_numpy()
    return (ours[higher] > ours[lower]).mean(), (plain[higher] > plain[lower]).mean()


def _noisy_digits(seed: int, rate: float) -> tuple[np.ndarray, ...]:
    """Half of the images with symmetric noise, and the other half with true labels."""
    digits, rng = load_digits(), np.random.default_rng(seed)
    X, rest, y, truth = train_test_split(
        digits.images, digits.target, test_size=0.5, random_state=seed
    )
    return X, (y + (rng.random(len(y)) < rate) * rng.integers(1, 10, len(y))) % 10, rest, truth


def _rotated_digits(seed: int) -> tuple[float, float]:
    X, y, rest, truth = _noisy_digits(seed, 0.45)
    target = rotate(rest, 20, axes=(1, 2), reshape=False, order=1)

    def accuracy(rate: float, target_rate: float) -> float:
        model = beyond.Butterfly(rate, target_noise_rate=target_rate, rounds=10, random_state=seed)
        return model.fit(X, y, target=target).score(target, truth)

    return accuracy(0.45, 0.05), accuracy(0, 0)


def _shifted_shares(seed: int) -> tuple[float, float]:
    rng, transition = np.random.default_rng(seed), np.array([[0.6, 0.4], [0.2, 0.8]])
    y, truth = np.arange(2000) % 2, np.arange(2000) % 5 == 0
    X, target = (rng.normal(4 * classes - 2)[:, None] for classes in (y, truth))
    noisy = rng.random(len(y)) < transition[y, 1]

    def error(matrix: np.ndarray) -> float:
        model = beyond.DCIC(matrix, epochs=10, random_state=seed).fit(X, noisy, target=target)
        return abs(model.alpha_[1] - 0.2)

    return error(transition), error(np.eye(2))


def _similar_digits(seed: int) -> tuple[float, float]:
    X, hidden, test, truth = _noisy_digits(seed, 0.4)
    blocks = np.array_split(np.arange(len(X)), 7)
    pairs = np.array([pair for block in blocks for pair in combinations(block, 2)])
    same = hidden[pairs[:, 0]] == hidden[pairs[:, 1]]

    def accuracy(transition: np.ndarray | None) -> float:
        model = beyond.NoisySimilarities(random_state=seed).fit(X, pairs, same, 10, transition)
        counts = confusion_matrix(truth, model.predict(test))
        return counts[linear_sum_assignment(counts, maximize=True)].sum() / len(truth)

    return accuracy(None), accuracy(np.eye(10))


def _cora(seed: int) -> tuple[float, float]:
    nodes = pd.read_parquet(DATA / "graph_cora" / "train.parquet")
    real = pd.read_parquet(DATA / "graph_cora" / "edges.parquet").to_numpy()
    added = np.random.default_rng(seed).integers(len(nodes), size=(round(0.4 * len(real)), 2))

    def agreement(beta: float) -> float:
        features, edges = nodes.drop(columns="gold"), np.r_[real, added]
        embeddings, _ = beyond.embed_graph(features, edges, beta=beta, random_state=seed)
        clusters = KMeans(7, n_init=10, random_state=seed).fit_predict(embeddings)
        return normalized_mutual_info_score(nodes.gold, clusters)

    return agreement(0.02), agreement(0)


def _rankings(method: str, lengths: range, what: str, on_trivia: float) -> Experiment:
    return Experiment(
        f"1,500 {what} of 50 items, from 10 honest annotators, 4 random ones and 6 who reverse.",
        "Kendall's τ with the true order",
        "Plackett–Luce, by choix",
        partial(_crowd, method, lengths),
        remark="On ranking_trivia, a real crowd that is close to chance, it does not beat choix: "
        f"{on_trivia}% of the pairs asked about are in the right order, against 54.7%.",
    )


EXPERIMENTS = {
    "robust-resnet": Experiment(
        "Two moons: 200 rows with noise of 0.35 in the inputs, and 50 blocks with batch norm.",
        "Accuracy on nearly clean inputs",
        "The same network with a step of 1",
        _moons,
        remark="With batch norm both train stably, and the short step likely fits more of the "
        "noise: its training loss was the lower in both seeds examined. Without batch norm it "
        "scores 0.99, and a step of 1 stays at chance.",
    ),
    "crowd-bt": _rankings("crowd-bt", range(3, 4), "triples", 53.2),
    "ropal": _rankings("ropal", range(3, 4), "triples", 54.6),
    "couple": _rankings("couple", range(2, 7), "rankings of 2 to 6", 54.0),
    "butterfly": Experiment(
        "Half of the digits with 45% symmetric noise; the target is the other half, turned by 20°.",
        "Accuracy on the target",
        "The same four heads, with no row dropped",
        _rotated_digits,
        remark="Dropping rows protects the source: on the first seed a labelling head learns 5% of "
        "the wrong labels, against 92%. But the target's accuracy is settled within a few rounds, "
        "before the baseline has memorised them, and its pseudo-labels then confirm themselves.",
    ),
    "dcic": Experiment(
        "Two Gaussian classes, 40% and 20% of whose labels are flipped. The second class is half "
        "of the source and a fifth of the target.",
        "Error of the target's estimated class share",
        "Conditional invariant components: the same with T = I",
        _shifted_shares,
        higher_is_better=False,
    ),
    "noisy-similarities": Experiment(
        "Half of the digits, marked in pairs within blocks of 128 by hidden classes with 40% "
        "symmetric noise. T is estimated.",
        "Accuracy on the other half, with clusters matched to classes",
        "The same with T = I",
        _similar_digits,
        remark="The gain is small, and one seed loses. The likely reason is that the baseline "
        "stops early too, and symmetric noise does not change a row's likeliest class.",
    ),
    "cross-graph": Experiment(
        "Cora's citations, with 40% more edges added at random.",
        "Normalised mutual information of k-means clusters and topics",
        "A graph autoencoder: β = 0",
        _cora,
    ),
}

if __name__ == "__main__":
    for method in ("crowd-bt", "ropal", "couple"):
        ours, plain = np.mean([_trivia(method, seed) for seed in SEEDS], axis=0)
        print(f"ranking_trivia: {method} {ours:.1%}, choix {plain:.1%}")
    short, whole = np.mean([_moons(seed, batch_norm=False) for seed in SEEDS], axis=0)
    print(f"Two moons without batch norm: step 0.1 {short:.2f}, step 1 {whole:.2f}")
