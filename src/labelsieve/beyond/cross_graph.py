"""Cross-Graph: two graph autoencoders, each of which tells the other which edges to doubt."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import issparse
from sklearn.preprocessing import maxabs_scale
from sklearn.utils import check_array
from torch import Tensor, nn
from torch.nn.functional import softplus

from labelsieve._utils.errors import InputError, refusing
from labelsieve._utils.options import checked
from labelsieve._utils.records import SystemRecord
from labelsieve._utils.seeds import RandomState
from labelsieve.beyond.estimator import descend, read_pairs, seeded

_CELLS_AT_ONCE = 1 << 20


class GraphEmbedding(NamedTuple):
    """What `embed_graph` finds.

    Attributes:
        embeddings: A row for each node.
        trust: From 0 to 1 for each edge as given. The lowest are the likeliest to be false.

    Examples:
        >>> from labelsieve.beyond import embed_graph
        >>> embed_graph([[0], [1], [2]], [(0, 1), (1, 2)], epochs=1).trust.shape
        (2,)
    """

    embeddings: np.ndarray
    trust: np.ndarray


def embed_graph(
    features: Any,
    edges: Any,
    *,
    beta: float = 0.02,
    epochs: int = 200,
    dimensions: int = 16,
    random_state: RandomState = 0,
) -> GraphEmbedding:
    """Embed the nodes of an undirected graph that has false edges, and say which edges to doubt.

    It needs `pip install 'labelsieve[graphs]'`. Its time grows with the square of the nodes.

    Args:
        features: A row of numbers for each node, dense or sparse.
        edges: Pairs of row numbers, as edges × 2 or 2 × edges. Direction and repeats are ignored.
        beta: How far an edge's target can fall in an epoch; 0 gives a plain graph autoencoder.
        epochs: Steps over the whole graph. A long run erodes real edges too.
        dimensions: Of an embedding. The hidden layer has twice as many.
        random_state: A seed or a NumPy generator.

    Returns:
        The first network's embeddings, and its trust in each edge.

    Examples:
        >>> import numpy as np
        >>> from labelsieve.beyond import embed_graph
        >>> triangles = [(0, 1), (0, 2), (1, 2), (3, 4), (3, 5), (4, 5)]
        >>> embeddings, trust = embed_graph(np.eye(6), [*triangles, (2, 3)], epochs=50)
        >>> embeddings.shape, int(trust.argmin())
        ((6, 16), 6)
    """
    beta, epochs = checked("beta", beta, ge=0, le=1), checked("epochs", epochs, int, ge=1)
    dimensions = checked("dimensions", dimensions, int, ge=1)
    with refusing("features must be rows of finite numbers"):
        matrix = maxabs_scale(check_array(features, accept_sparse="csr", dtype=float))
    x = torch.tensor(matrix.toarray() if issparse(matrix) else matrix, dtype=torch.float32)
    links, places = _links(edges, len(x))
    between = int((links[0] != links[1]).sum())
    if not between:
        raise InputError("Every edge joins a node to itself. Give edges between nodes.")
    positive_weight = (len(x) ** 2 - between) / between

    with seeded(random_state):
        encoders = nn.ModuleList(Encoder(x.shape[1], dimensions) for _ in range(2))
        optimiser = torch.optim.Adam(encoders.parameters(), 0.01, fused=True)
        targets = torch.ones(2, links.shape[1])
        for _ in range(epochs):
            first, second = (encoder(x, links) for encoder in encoders)
            with torch.no_grad():
                believed = torch.stack([_logits(z, links).sigmoid() for z in (first, second)])
                targets *= 1 - beta * (1 - believed)
            loss = reconstruction_loss(first, links, targets[1], positive_weight)
            descend(
                optimiser, loss + reconstruction_loss(second, links, targets[0], positive_weight)
            )
    return GraphEmbedding(encoders[0](x, links).detach().numpy(), targets[0, places].numpy())


class Encoder(nn.Module):
    """Two graph convolutions. They keep the graph of their first call, the original one."""

    def __init__(self, inputs: int, dimensions: int) -> None:
        super().__init__()
        try:
            with warnings.catch_warnings(action="ignore"):  # it calls parts of torch that are old
                from torch_geometric.nn import GCNConv
        except ImportError as error:
            raise InputError(
                "Graphs need PyTorch Geometric. Run: pip install 'labelsieve[graphs]'"
            ) from error
        self.hidden = GCNConv(inputs, 2 * dimensions, bias=False, cached=True)
        self.last = GCNConv(2 * dimensions, dimensions, bias=False, cached=True)

    def forward(self, x: Tensor, links: Tensor) -> Tensor:
        return self.last(self.hidden(x, links).relu(), links)


def reconstruction_loss(z: Tensor, links: Tensor, targets: Tensor, weight: float) -> Tensor:
    """Has the gradient, but not the value, of the weighted cross entropy over all n² pairs.

    Every pair is first counted as no edge. That sum's gradient is 2σ(ZZᵀ)Z, which is worked out in
    slices, so that no n × n matrix is held.
    """
    with torch.no_grad():
        slices = z.split(1 + _CELLS_AT_ONCE // len(z))
        gradient = 2 * torch.cat([(part @ z.T).sigmoid_() @ z for part in slices])
    logits = _logits(z, links)
    of_edges = targets @ (weight * softplus(-logits) - softplus(logits))
    return ((gradient * z).sum() + of_edges) / len(z) ** 2


def _logits(z: Tensor, links: Tensor) -> Tensor:
    return (z.index_select(0, links[0]) * z.index_select(0, links[1])).sum(dim=1)


def _links(edges: Any, nodes: int) -> tuple[Tensor, Tensor]:
    """The entries of A + I as 2 × entries, and each given edge's place among them."""
    with refusing("edges must be pairs of row numbers"):
        given = np.asarray(edges)
    is_wide = given.ndim == 2 and len(given) == 2 != given.shape[1]
    given = read_pairs(given.T if is_wide else given, "edges", nodes)
    loops = np.arange(nodes).repeat(2).reshape(-1, 2)
    links, places = np.unique(np.r_[given, given[:, ::-1], loops], axis=0, return_inverse=True)
    return torch.tensor(links.T), torch.tensor(places.ravel()[: len(given)])


RECORD = SystemRecord(
    name="cross-graph",
    method=embed_graph,
    family="beyond labels",
    paper="Wang, Han, Pan, Jiang, Niu and Long, Cross-Graph, ICDM 2020",
    idea="Two graph autoencoders each lower their target for the edges that they reconstruct "
    "badly, and each trains towards the other's targets.",
    departures=(
        "Each feature is divided by its largest size, which leaves the paper's binary ones alone.",
        "No edges are held out, and the loss lacks the code's constant factor of about a half.",
    ),
    source="Checked against the training loop of the authors' code, FakeTibbers/Cross-Graph.",
    needs=("a graph with node features", "the graphs extra"),
)
