"""A dataset word by word."""

import os
from collections.abc import Sequence
from typing import cast

import numpy as np
from scipy import sparse

from labelsieve._utils.effort import find_effort
from labelsieve._utils.errors import InputError
from labelsieve.data import Dataset
from labelsieve.features import Features
from labelsieve.features.featurizer import NO_ENCODER
from labelsieve.features.language import choose_text_encoders
from labelsieve.features.words import WordFeatures
from labelsieve.learners.folds import assign_folds
from labelsieve.tasks.base import Settings
from labelsieve.tasks.tokens.kind import Tags
from labelsieve.tasks.tokens.sentences import Sentence, Sentences

_FOLDS, _NAMED = 5, 20


class TaggedWords:
    def __init__(self, dataset: Dataset, needs_labels: bool = True) -> None:
        self.dataset, self.kind = dataset, (kind := cast(Tags, dataset.labels.kind))
        self.labels = [cell if cell is None else kind.parse(cell) for cell in dataset.labels.given]
        if columns := [one for one in dataset.inputs.columns if one.name == kind.column]:
            sentences = [*map(kind.sentence, columns[0].written, self.labels)]
        else:
            sentences = [Sentence.of_words([""] * len(label or ())) for label in self.labels]
        self.sentences, self.misfits = Sentences(sentences), {}
        self._codes = {tag: code for code, tag in enumerate(kind.scheme.tags)}
        self.tags = np.full(len(self.sentences.rows), -1, np.int32)  # where no label fits
        rows = zip(self.labels, sentences, self.sentences.split(self.tags), strict=True)
        for row, (label, sentence, own) in enumerate(rows):
            if label is None:
                continue
            tags = kind.tags_of(label, sentence)
            overlap = "spans that overlap" * (kind.label_of(tags, sentence, label) != label)
            if why := kind.misfit(label, sentence) or overlap:
                self.misfits[row] = why
            else:
                own[:] = self.codes(tags)
        self.judged = np.bincount(self.sentences.rows, self.tags >= 0, len(sentences)) > 0
        if needs_labels and not self.judged.any():
            raise InputError(f"No row can be judged. {' '.join(self.warnings)}")

    @property
    def warnings(self) -> list[str]:
        named = "; ".join(f"row {r} has {why}" for r, why in list(self.misfits.items())[:_NAMED])
        more = "; …" * (len(self.misfits) > _NAMED)
        return [f"Rows that were not judged: {len(self.misfits):,} ({named}{more})."] * bool(named)

    def codes(self, tags: Sequence[str]) -> list[int]:
        return [self._codes.get(tag, -1) for tag in tags]

    def marks(self, tags: np.ndarray) -> np.ndarray:
        return (tags[:, None] == np.arange(len(self._codes))).astype(np.float32)

    def folds(self, rng: np.random.Generator) -> np.ndarray:
        """Of each word, by its row's group."""
        folds = assign_folds(self.judged - 1, self.dataset.groups, rng, limit=len(self.judged))
        return (folds % _FOLDS)[self.sentences.rows]

    def features(self, settings: Settings) -> tuple[WordFeatures, np.ndarray]:
        if self.kind.column is None:
            raise InputError("There is nothing to learn from. Give words (X), or bring pred_probs.")
        names, effort = settings.text_encoder, find_effort(settings.effort)
        if names is None:
            names = choose_text_encoders([[one.text for one in self.sentences.all]], effort)
            names = names if effort.repeats > 1 else names[:1]
        names = [names] if isinstance(names, str | os.PathLike) else names
        encoders = [os.fspath(name) for name in names if name != NO_ENCODER]
        return WordFeatures.fit_transform([one.words for one in self.sentences.all], encoders)

    def by_row(self, values: np.ndarray | None) -> Features:
        """The mean over each row's words, to tell similar rows by."""
        rows, lengths = self.sentences.rows, self.sentences.lengths
        if values is None:
            return Features(len(lengths))
        entries = (1 / lengths[rows]).astype(np.float32), (rows, np.arange(len(rows)))
        means = sparse.csr_matrix(entries, (len(lengths), len(rows))) @ values
        means /= np.linalg.norm(means, axis=1, keepdims=True) + 1e-9
        return Features(len(lengths), {"words": means})
