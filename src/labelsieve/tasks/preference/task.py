"""The better of two answers, for each row."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.special import logit

from labelsieve._utils.errors import InputError
from labelsieve._utils.names import listing
from labelsieve._utils.seeds import stream
from labelsieve.data import Dataset, Inputs, Labels
from labelsieve.data.dataset import LabelColumn
from labelsieve.data.labels import as_array, as_typed
from labelsieve.estimation.slips import Slips, judge_parts
from labelsieve.features import Features, Featurizer
from labelsieve.noise import parse_noise
from labelsieve.results.label_model import Arrays, Scores
from labelsieve.results.reasons import quoted
from labelsieve.results.record import Record
from labelsieve.results.recording import make_record
from labelsieve.tasks.base import BatchJudge, Corruption, Noise, Settings, Task, Trained
from labelsieve.tasks.common import Found, HeldOut, scores_of
from labelsieve.tasks.preference import content, patterns, scoring, training
from labelsieve.tasks.preference.graph import linked_share, make_graph
from labelsieve.tasks.preference.kind import Preferences
from labelsieve.tasks.preference.label_model import OrderModel, signs_of
from labelsieve.tasks.preference.pairs import Pairs, make_pairs
from labelsieve.tasks.preference.sides import FIRST, SECOND, TIE, ranked_twins
from labelsieve.tasks.preference.user_predictions import user_logits

_FEWEST_LINKED = 0.02  # of the rows, for comparisons of recurring answers to be worth following
_CYCLES_LISTED = 10


class Preference(Task):
    kind = Preferences()

    def score(self, dataset: Dataset, settings: Settings) -> Scores:
        if settings.pred_probs is not None:
            pairs = _pairs(dataset) if dataset.inputs.columns else None
            return _judge(dataset, pairs, {}, settings)
        pairs = _pairs(dataset)
        return _judge(dataset, pairs, _blocks(pairs, _audit_featurizer(settings)), settings)

    def train(self, dataset: Dataset, record: Record | None, settings: Settings) -> Trained:
        pairs, featurizer, warnings = _pairs(dataset), settings.featurizer(), []
        blocks = _blocks(pairs, featurizer)
        if record is None:
            scores = _judge(dataset, pairs, blocks, settings)
            record, warnings = make_record(dataset, scores, settings.seed), scores.warnings
        kind, codes = cast(Preferences, dataset.labels.kind), _codes(dataset, pairs)
        codes[list(record.reviews)] = list(map(kind.code, record.reviews.values()))
        errors = record.rows["error_probability"].to_numpy() * ~record.trusted
        errors, signs = errors * (settings.method == "auto"), signs_of(codes)
        folds = _folds(pairs, content.pair_groups(pairs.ends, dataset.groups), signs, settings)
        model, comparison = training.train(blocks, pairs, signs, errors, folds)
        fitted = kind, dataset.schema, featurizer, model, record.noise_rate, comparison, warnings
        return Trained(*fitted, features=content.described(blocks, pairs.ends))

    def read_batch(self, trained: Trained, column: LabelColumn, warnings: list[str]) -> Labels:
        return cast(Preferences, trained.kind).read_later(column)

    def batch_judge(
        self, trained: Trained, batch: Dataset, settings: Settings
    ) -> tuple[Features, BatchJudge]:
        kind, rows = cast(Preferences, batch.labels.kind), np.arange(len(batch))
        pairs = make_pairs(batch.inputs, kind, fitting=False)
        blocks = content.blocks_of(trained.featurizer.transform(pairs.answers))
        first = trained.model.first_wins(blocks, pairs)
        chances, slips = np.column_stack([first, 1 - first]), Slips(np.ones(2), np.ones(2))
        logits = logit(first.clip(1e-7, 1 - 1e-7)).astype(np.float32)
        features = content.described(blocks, pairs.ends)

        def judge(judged: Dataset) -> Scores:
            codes = _codes(judged, pairs)
            given = np.where(codes < TIE, codes, -1)
            found = judge_parts(chances, given, rows, judged.trusted, slips, trained.noise_rate)
            priors = found.odds + signs_of(codes) * logits
            kept = {"codes": codes, "logits": logits, "priors": priors}
            model = OrderModel(kind, kept, None, 1, {})
            return _scores(model, found, first, pairs, features, "answers")

        return features, judge

    def outputs(self, trained: Trained, inputs: Inputs) -> np.ndarray:
        pairs = make_pairs(inputs, cast(Preferences, trained.kind), fitting=False)
        blocks = content.blocks_of(trained.featurizer.transform(pairs.answers))
        chances = np.zeros((len(inputs), len(trained.kind.classes)))
        chances[:, FIRST] = trained.model.first_wins(blocks, pairs)
        chances[:, SECOND] = 1 - chances[:, FIRST]
        return chances

    def predict(self, trained: Trained, inputs: Inputs) -> np.ndarray:
        classes = trained.kind.classes
        classes = as_typed(classes) if trained.schema.text_labels else classes
        return as_array(classes)[self.outputs(trained, inputs).argmax(axis=1)]

    def targets(self, trained: Trained, y: Any) -> np.ndarray:
        kind = cast(Preferences, trained.kind)
        return np.array([kind.code(cell) for cell in kind.cells(y, "y")])

    def predictions(self, trained: Trained, inputs: Inputs) -> pd.DataFrame:
        chances, classes = self.outputs(trained, inputs), trained.kind.classes
        best = {"predicted": as_array(classes)[chances.argmax(1)], "confidence": chances.max(1)}
        return pd.DataFrame(best | {f"p_{classes[k]}": chances[:, k] for k in (FIRST, SECOND)})

    def corrupt(self, dataset: Dataset, noise: Noise, settings: Settings) -> Corruption:
        codes, rng = dataset.labels.codes, stream(settings.seed, "noise")
        decided = np.flatnonzero(signs_of(codes))
        count = round(parse_noise(noise.noise)[1] * len(decided))
        rows = np.sort(rng.choice(decided, count, replace=False)).tolist()
        return Corruption({row: dataset.labels.classes[1 - codes[row]] for row in rows})

    def unpack(self, config: dict[str, Any], arrays: Arrays, given: np.ndarray) -> OrderModel:
        return OrderModel.unpacked(self.stored_kind(config), config, arrays)

    def stored_types(self, named: bool) -> dict[str, type]:
        return {"ranker": training.Model, "comparison": HeldOut}


def _pairs(dataset: Dataset) -> Pairs:
    if not dataset.inputs.columns:
        raise InputError("There is nothing to learn from. Give inputs (X), or bring pred_probs.")
    return make_pairs(dataset.inputs, cast(Preferences, dataset.labels.kind))


def _audit_featurizer(settings: Settings) -> Featurizer:
    featurizer = settings.featurizer()
    if (effort := featurizer.effort).repeats == 1:
        # The second encoder triples the time, and finds no more errors.
        featurizer.effort = replace(effort, english_encoders=effort.english_encoders[-1:])
    return featurizer


def _blocks(pairs: Pairs, featurizer: Featurizer) -> content.Blocks:
    return content.blocks_of(featurizer.fit_transform(pairs.answers))


def _codes(dataset: Dataset, pairs: Pairs | None) -> np.ndarray:
    """A pair without two answers to compare counts as unlabelled."""
    codes = np.where(dataset.inputs.unreadable | ~dataset.usable, -1, dataset.labels.codes)
    return np.where((pairs.same | pairs.empty) & (codes < TIE), -1, codes) if pairs else codes


def _folds(pairs: Pairs, groups: np.ndarray, signs: np.ndarray, settings: Settings) -> np.ndarray:
    if np.count_nonzero(signs) < 2:
        raise InputError("Fewer than two pairs have a better answer. Check the label column.")
    return content.make_folds(pairs.ends, groups, signs != 0, stream(settings.seed, "folds"))


def _judge(
    dataset: Dataset, pairs: Pairs | None, blocks: content.Blocks, settings: Settings
) -> Scores:
    """Without `blocks`, by the user's own predictions."""
    kind, codes, graph = cast(Preferences, dataset.labels.kind), _codes(dataset, pairs), None
    signs, ties, count = signs_of(codes), codes >= TIE, len(codes)
    features, by_content = Features(count), True
    if pairs and blocks:
        groups = content.pair_groups(pairs.ends, dataset.groups)
        folds = _folds(pairs, groups, signs, settings)
        fitted = content.fit_content(blocks, pairs.ends, signs, folds)
        logits = fitted.gaps(pairs.ends, folds)
        if bare := pairs.bare():
            # Who gave an answer sorts pairs into a few heaps, whose gaps pass for clear reversals.
            own = _blocks(bare, _audit_featurizer(settings))
            alone = content.fit_content(own, pairs.ends, signs, folds)
            gaps = alone.gaps(pairs.ends, folds)
            by_content = scoring.are_clear((gaps * signs)[(signs != 0) & ~dataset.trusted])
            if by_content and not scoring.beats(logits, gaps, signs):
                fitted, logits = alone, gaps
        if linked_share(pairs.ends, groups) >= _FEWEST_LINKED:
            untuned = make_graph(pairs.ends, groups, folds, fitted.held_out)
            linked, theirs = scoring.tuned(untuned, signs, ties, dataset.trusted)
            if scoring.gain(theirs, signs) > scoring.gain(logits, signs):
                graph, logits = linked, theirs
        features = content.contrasts(blocks, pairs.ends)
    else:
        logits = user_logits(dataset, settings.pred_probs, signs)
    counted = scoring.contradicted(graph, logits, signs, ties, dataset.trusted) if graph else 0.0
    found = scoring.score(logits, signs, dataset.trusted, by_content, counted)
    logits = (found.slope * logits).astype(np.float32)
    kept = {"codes": codes, "logits": logits, "priors": found.priors}
    model = OrderModel(kind, kept, graph, found.slope, {})
    grounds = "answers and their other comparisons" if graph else "answers"
    return _scores(
        model, found, found.expected, pairs, features, grounds if blocks else "predictions"
    )


def _scores(
    model: OrderModel,
    found: Found,
    expected: np.ndarray,
    pairs: Pairs | None,
    features: Features,
    grounds: str,
) -> Scores:
    """With the patterns across rows. `expected` is each row's chance that its first answer wins."""
    kind, codes = model.kind, model.kept["codes"]
    signs, ties, count = signs_of(codes), codes >= TIE, len(codes)
    longer = pairs.longer if pairs else np.zeros(count, np.int8)
    errors = found.error_model.probabilities()
    in_cycles, cycles = patterns.find_cycles(pairs.ends, signs, errors) if pairs else (0, {})
    listed = {frozenset([row, *rest]): [row, *rest] for row, rest in reversed(cycles.items())}
    has_positions = not ranked_twins(kind.compared)
    seen = {
        "position_bias": patterns.leaning(np.full(count, has_positions), signs, expected),
        "length_bias": patterns.leaning(longer, signs, 0.5),
        "ties": int(ties.sum()),
        "rows_in_cycles": in_cycles,
        "cycles": sorted(listed.values(), key=lambda rows: -errors[rows[0]])[:_CYCLES_LISTED],
    }
    model = replace(model, kept=model.kept | {"longer": longer}, patterns=seen)
    beliefs = Features(count, {"logits": np.tanh(model.kept["logits"] / 2)[:, None]})
    scores = scores_of(model, found, features, beliefs, patterns.notes(seen, kind.answers[FIRST]))
    _explain(scores, model, grounds, cycles)
    if pairs:
        scores.reasons[pairs.same & ~ties] = "Not judged: the two answers are the same."
        scores.reasons[pairs.empty & ~ties] = "Not judged: an answer is empty."
    return scores


def _explain(scores: Scores, model: OrderModel, grounds: str, cycles: dict[int, list[int]]) -> None:
    rows, codes = np.flatnonzero(scores.flagged), model.kept["codes"]
    margins = signs_of(codes) * model.kept["logits"]
    for row, label in zip(rows.tolist(), model.suggest(rows), strict=True):
        point = "point" if margins[row] < 0 else "leave it open, and may point"
        scores.reasons[row] = f"Likely reversed: the {grounds} {point} to {quoted(label)}."
    scores.reasons[codes >= TIE] = "Not judged: the label is a tie."
    for row, rest in cycles.items():
        if len(rest) == 1:
            scores.reasons[row] += f" Row {rest[0]} has the same answers and the other winner."
        else:
            scores.reasons[row] += f" It forms a cycle with rows {listing(rest)}."


TASK = Preference()
