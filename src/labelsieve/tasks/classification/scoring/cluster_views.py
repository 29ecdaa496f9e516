"""The readings of embedded texts in which clusters are sought. They err on different rows."""

import numpy as np
from scipy import sparse

from labelsieve.features import Features
from labelsieve.features.neighbours import nearest
from labelsieve.learners.ensemble import Ensemble, balanced_basis
from labelsieve.learners.ridge import Ridge

NEIGHBOURS = 10
_ROWS_PER_GRAPH = 10_000  # larger sets are dealt into several graphs, so that the cost is linear
_MAX_ROWS = 200_000  # beyond these, a second copy of the embedding is not worth its memory


def cluster_views(ensemble: Ensemble, whole: Ridge, rng: np.random.Generator) -> list[Ridge]:
    """Each row among its neighbours, and each row alone by the first encoder of each text.

    `whole` reads all dense blocks, and serves alone where they are too large for more.
    """
    features, blocks = ensemble.features, list(ensemble.features.dense)
    width = sum(features.dense[key].shape[1] for key in blocks)
    if width > ensemble.effort.linear_width or len(features) > _MAX_ROWS:
        return [whole]

    def ridge(source: Features, keys: list[str]) -> Ridge:
        return Ridge(source, balanced_basis(source, keys), whole.folds, degrees_of_freedom=())

    points = with_neighbours(balanced_basis(features, blocks).joined(features, slice(None)), rng)
    first = [key for key in blocks if not key.startswith("text") or key.endswith(":0")]
    return [
        ridge(Features(len(points), {"smoothed": points}), ["smoothed"]),
        whole if first == blocks else ridge(features, first),
    ]


def with_neighbours(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each point plus the mean of its neighbours, which widens the gaps between clusters.

    No label is read, so a row's own label cannot come back to it.
    """
    points = points - points.mean(axis=0, dtype=np.float64).astype(np.float32)
    graphs = -(-len(points) // _ROWS_PER_GRAPH)
    # At random: dealt in turn, a file that cycles through its labels gives each graph one label.
    for rows in map(np.sort, np.array_split(rng.permutation(len(points)), graphs)):
        part = points[rows]
        points[rows] += _graph(part) @ part
    return points


def _graph(points: np.ndarray) -> sparse.csr_array:
    """Links both ways between each point and its nearest by angle. Rows add up to one."""
    rows = len(points)
    count = min(NEIGHBOURS, rows // 10 + 1)  # in a tiny set, more would reach into other classes
    directions = points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)
    _, others = nearest(directions, count)
    starts = np.arange(rows + 1) * others.shape[1]
    weights = np.ones(others.size, np.float32)
    links = sparse.csr_array((weights, others.ravel(), starts), (rows, rows))
    links = links + links.T
    return sparse.csr_array(links.multiply(1 / links.sum(axis=1)[:, None]))
