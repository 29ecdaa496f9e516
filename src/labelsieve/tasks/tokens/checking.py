"""A new batch's tags, judged by a trained model."""

import numpy as np

from labelsieve.data import Dataset
from labelsieve.estimation.slips import Slips, Verdict, judge_parts
from labelsieve.tasks.tokens.label_model import TagModel
from labelsieve.tasks.tokens.words import TaggedWords

_SURPLUS = 0.25  # spans that are made up, for each that is missed or mistyped


def score(
    words: TaggedWords, dataset: Dataset, chances: np.ndarray, usual_rate: float
) -> tuple[TagModel, Verdict]:
    """`chances` are words × the tags that the model knows."""
    kind, tags, rows, width = words.kind, words.tags, words.sentences.rows, chances.shape[1]
    inside = kind.scheme.type_codes[:width] > 0
    # The words around a span of a new type may be tagged otherwise too.
    given = np.where(np.isin(rows, rows[tags >= width]) | ~dataset.usable[rows], -1, tags)
    share = np.clip(chances[:, inside].sum() / max(len(tags), 1), 1e-3, 0.5)
    leave = np.where(inside, 1, _SURPLUS * share / (1 - share))
    slips = Slips(leave, np.where(inside, 1 / inside.sum(), 1))
    found = judge_parts(chances, given, rows, dataset.trusted, slips, usual_rate)
    weights = chances * np.where(tags[:, None] >= 0, leave, 1) + 1e-30
    rivals = np.pad(weights, [(0, 0), (0, len(kind.scheme.tags) - width)]) * (1 - words.marks(tags))
    rivals = (rivals / rivals.sum(axis=1, keepdims=True)).astype(np.float16)
    odds = found.odds.astype(np.float32)
    return TagModel.of(kind, dataset.labels.given, words.sentences, tags, odds, rivals), found
