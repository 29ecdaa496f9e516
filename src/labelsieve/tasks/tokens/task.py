"""A tag for each word, or spans of a text."""

from typing import Any, cast

import numpy as np
import pandas as pd

from labelsieve._utils.seeds import stream
from labelsieve.data import Dataset, Inputs, Labels
from labelsieve.data.dataset import LabelColumn
from labelsieve.features import Features
from labelsieve.features.words import WordFeatures
from labelsieve.io.label_json import labels_from_json
from labelsieve.noise import parse_noise
from labelsieve.results.answers import DROP
from labelsieve.results.label_model import Arrays, Scores
from labelsieve.results.record import Record
from labelsieve.results.recording import make_record
from labelsieve.tasks.base import BatchJudge, Corruption, Noise, Settings, Task, Trained
from labelsieve.tasks.common import NEW_CLASS, HeldOut, scores_of
from labelsieve.tasks.tokens import checking, scoring, training
from labelsieve.tasks.tokens.corruption import corrupt
from labelsieve.tasks.tokens.kind import Tags
from labelsieve.tasks.tokens.label_model import TagModel
from labelsieve.tasks.tokens.predictions import user_logits
from labelsieve.tasks.tokens.sentences import Sentences
from labelsieve.tasks.tokens.tagger import Tagger, drawing_chances, out_of_sample
from labelsieve.tasks.tokens.words import TaggedWords

_REPEATS = {"fast": 1, "normal": 3, "thorough": 6}  # taggers that are averaged
_SYSTEMATIC = (
    "Many plain names are untagged wherever they occur, as if the tags came from a list or a "
    "rule. Models learn such errors, so their number is a rough guess. Reviews settle it."
)


class Tokens(Task):
    kind = Tags()

    def score(self, dataset: Dataset, settings: Settings) -> Scores:
        words = TaggedWords(dataset)
        own = settings.pred_probs is not None
        return self._judge(words, None if own else words.features(settings)[1], settings)

    def _judge(self, words: TaggedWords, features: np.ndarray | None, settings: Settings) -> Scores:
        dataset, kind, sentences, tags = words.dataset, words.kind, words.sentences, words.tags
        scheme, rng = kind.scheme, stream(settings.seed, "scores")
        if features is None:
            logits = user_logits(settings.pred_probs, words)
        else:
            marks = words.marks(tags)
            chances = drawing_chances(features, scheme.type_codes[tags] > 0, tags >= 0)
            repeats = range(_REPEATS[settings.effort])
            runs = (
                out_of_sample(features, marks, chances, words.folds(rng), scheme, rng)
                for _ in repeats
            )
            logits = sum(runs, np.float32(0)) / len(repeats)  # type: ignore[assignment]
        found = scoring.score(logits, tags, sentences, scheme, dataset.trusted, dataset.groups, rng)
        model = TagModel.of(kind, dataset.labels.given, sentences, tags, found.odds, found.rivals)
        seen, predicted = (words.by_row(values) for values in (features, logits))
        warnings = words.warnings + [_SYSTEMATIC] * found.systematic
        return _explained(scores_of(model, found, seen, predicted, warnings), model, words)

    def read_batch(self, trained: Trained, column: LabelColumn, warnings: list[str]) -> Labels:
        return cast(Tags, trained.kind).read_later(column, warnings)

    def batch_judge(
        self, trained: Trained, batch: Dataset, settings: Settings
    ) -> tuple[Features, BatchJudge]:
        words = TaggedWords(batch, needs_labels=False)
        features = trained.model.features.transform([one.words for one in words.sentences.all])
        logs = trained.model.logs_of(features)
        seen, predicted = (words.by_row(values) for values in (features, logs))

        def judge(judged: Dataset) -> Scores:
            model, found = checking.score(words, judged, np.exp(logs), trained.noise_rate)
            scores = scores_of(model, found, seen, predicted, words.warnings)
            scores = _explained(scores, model, words)
            scores.reasons[words.sentences.rows[words.tags >= logs.shape[1]]] = NEW_CLASS
            return scores

        return seen, judge

    def train(self, dataset: Dataset, record: Record | None, settings: Settings) -> Trained:
        words, warnings = TaggedWords(dataset), []
        featurizer, features = words.features(settings)
        if record is None:
            scores = self._judge(words, features, settings)
            record, warnings = make_record(dataset, scores, settings.seed), scores.warnings
        model, rng = cast(TagModel, record.model), stream(settings.seed, "model")
        tags = words.tags.copy()
        errors = model.part_errors(record.rows)[:, None] * (settings.method == "auto")
        if words.kind.scheme.outside is not None:
            # Spans are scarce, and those that the audit doubts are the ones it has yet to learn.
            errors[words.kind.scheme.type_codes[tags] > 0] **= 8
        for row, answer in record.reviews.items():
            own = model.found.of(row)
            unfit = answer is DROP or words.kind.misfit(answer, words.sentences.all[row])
            tags[own], errors[own] = -1 if unfit else words.codes(model.tags_in(row, answer)), 0
        given = words.marks(tags)
        corrected = ((1 - errors) * given + errors * model.rivals).astype(np.float32)
        rest = words.sentences, words.folds(rng) == 0, words.kind.scheme, rng
        taggers, comparison = training.train(
            features, given, corrected, *rest, _REPEATS[settings.effort]
        )
        fitted = settings.featurizer(), training.Model(featurizer, taggers), record.noise_rate
        seen = words.by_row(features)
        return Trained(record.kind, dataset.schema, *fitted, comparison, warnings, features=seen)

    def outputs(self, trained: Trained, inputs: Inputs) -> np.ndarray:
        return self._tagged(trained, inputs)[1]

    def predict(self, trained: Trained, inputs: Inputs) -> np.ndarray:
        return self._tagged(trained, inputs)[0]

    def predictions(self, trained: Trained, inputs: Inputs) -> pd.DataFrame:
        labels, probabilities = self._tagged(trained, inputs)
        least = [float(one.max(axis=1).min(initial=1)) for one in probabilities]
        return pd.DataFrame({"predicted": labels, "confidence": least})

    def _tagged(self, trained: Trained, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """Each row's cell, and its probabilities as words × tags."""
        kind = cast(Tags, trained.kind)
        sentences = Sentences([*map(kind.sentence, inputs.columns[0].written)])
        logs = trained.model.log_probabilities(sentences)
        tags = np.array(kind.scheme.tags, object)[kind.scheme.best_paths(logs, sentences.lengths)]
        labels = map(kind.label_of, map(list, sentences.split(tags)), sentences.all)
        columns = map(kind.shaped, labels), sentences.split(np.exp(logs))
        return np.fromiter(columns[0], object), np.fromiter(columns[1], object)

    def targets(self, trained: Trained, y: Any) -> list[str]:
        return list(trained.kind.keys(trained.kind.cells(y, "y")))

    def corrupt(self, dataset: Dataset, noise: Noise, settings: Settings) -> Corruption:
        words, rng = TaggedWords(dataset), stream(settings.seed, "noise")
        kind, rows, changed = words.kind, np.flatnonzero(words.judged), {}
        for row in rng.permutation(rows)[: round(parse_noise(noise.noise)[1] * len(rows))].tolist():
            label, sentence = words.labels[row], words.sentences.all[row]
            tags = corrupt(kind.tags_of(label, sentence), kind.scheme, rng)
            changed[row] = kind.label_of(tags, sentence, label)
        return Corruption({row: one for row, one in changed.items() if one != words.labels[row]})

    def stored_kind(self, config: dict[str, Any]) -> Tags:
        return Tags.restored(labels_from_json(config["classes"]), config["labels"])

    def unpack(self, config: dict[str, Any], arrays: Arrays, given: np.ndarray) -> TagModel:
        return TagModel.unpacked(self.stored_kind(config), config["texts"], arrays, given)

    def stored_types(self, named: bool) -> dict[str, type]:
        own = {"tokens": training.Model, "tagger": Tagger, "words": WordFeatures}
        return own | {"comparison": HeldOut}


def _explained(scores: Scores, model: TagModel, words: TaggedWords) -> Scores:
    rows = np.flatnonzero(scores.flagged)
    scores.reasons[rows] = [*map(model.reason, rows.tolist(), model.suggest(rows))]
    for row, why in words.misfits.items():
        scores.reasons[row] = f"Not judged: it has {why}."
    return scores


TASK = Tokens()
