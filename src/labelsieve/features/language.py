"""Choosing text encoders that suit the language."""

import hashlib
from collections.abc import Sequence
from importlib.metadata import version

import numpy as np

from labelsieve._utils.effort import NORMAL, Effort
from labelsieve.features.cache import Store

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
WIDE_ENCODER = "sentence-transformers/LaBSE"  # 109 languages, at four times the cost
# Those that MULTILINGUAL_ENCODER was trained on, with near relatives that are taken for them.
_ITS_LANGUAGES = (
    "ar bg bs ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn "
    "mr ms my nb nl nn no pl pt ro ru sk sl sq sr sv th tr uk ur vi zh"
)

_SAMPLE = 500
_CHARACTERS = 300
_CLEAR_LEAD = 20.0  # log-odds by which another language must beat those in question
_FOREIGN_SHARE = 0.05
_UNKNOWN_SHARE = 0.2  # of texts, for the slower encoder to be worth its cost


def choose_text_encoders(
    columns: Sequence[Sequence[str] | np.ndarray], effort: Effort = NORMAL
) -> tuple[str, ...]:
    if all(are_in(["en"], texts) for texts in columns):
        return effort.english_encoders
    if effort.repeats > 1:
        return WIDE_ENCODER, MULTILINGUAL_ENCODER
    known = all(are_in(_ITS_LANGUAGES.split(), texts, _UNKNOWN_SHARE) for texts in columns)
    return (MULTILINGUAL_ENCODER if known else WIDE_ENCODER,)


def are_in(
    languages: Sequence[str], texts: Sequence[str] | np.ndarray, allowed: float = _FOREIGN_SHARE
) -> bool:
    """Whether few texts are clearly in another language. One language must also fit them joined."""
    # Sorted, so that the order of the rows does not change the answer.
    distinct = sorted({text[:_CHARACTERS].strip().lower() for text in texts} - {""})
    sample = distinct[:: len(distinct) // _SAMPLE + 1]
    if not sample:
        return True
    # Cached, since loading the identifier would be a large part of a repeated audit.
    store = Store(f"languages {version('py3langid')} {_CLEAR_LEAD}")
    digest = hashlib.sha256(ascii([languages, allowed, sample]).encode()).digest()
    for _, stored in store.read([digest]):
        return any(stored)
    verdict = _identify(languages, sample, allowed)
    store.write([digest], np.array([[verdict]]), "u1")
    return verdict


def _identify(languages: Sequence[str], sample: list[str], allowed: float) -> bool:
    import py3langid

    def is_foreign(text: str) -> bool:
        scores = dict(py3langid.rank(text))
        # "zxx" is no language at all, such as product codes, which any encoder reads as well.
        best = max(scores.get(language, -np.inf) for language in (*languages, "zxx"))
        return max(scores.values()) - best > _CLEAR_LEAD

    few_alone = sum(map(is_foreign, sample)) <= allowed * len(sample)
    return few_alone and (len(languages) > 1 or not is_foreign(" ".join(sample)))
