"""The fitted steps that a stored model can hold."""

from labelsieve._utils.packing import Packer
from labelsieve.features.embeddings import Embedding
from labelsieve.features.pairs import Pair
from labelsieve.features.scaling import Scaling
from labelsieve.features.tables import Category, Date, Number
from labelsieve.features.tfidf import Tfidf

_STEPS = {
    "category": Category,
    "date": Date,
    "embedding": Embedding,
    "number": Number,
    "pair": Pair,
    "scaling": Scaling,
    "tfidf": Tfidf,
}
_PACKER = Packer("features", _STEPS)
pack, unpack = _PACKER.pack, _PACKER.unpack
