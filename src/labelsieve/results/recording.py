"""A task's scores, and all that holds for every task, as the record of an audit."""

import numpy as np
import pandas as pd

from labelsieve._utils.seeds import stream
from labelsieve.data import Dataset, LabelKind
from labelsieve.data.dataset import media_name
from labelsieve.data.fingerprints import input_fingerprints
from labelsieve.data.labels import typed
from labelsieve.estimation.outliers import find_outliers
from labelsieve.estimation.review_model import ERROR_MODEL
from labelsieve.estimation.sketches import sketch_dense, sketch_words
from labelsieve.features.defects import find_defects
from labelsieve.results.label_model import Arrays, Scores
from labelsieve.results.previews import make_previews
from labelsieve.results.reasons import add_remarks
from labelsieve.results.record import Record
from labelsieve.results.report import illustrated
from labelsieve.results.row_keys import CONTENTS, INPUTS
from labelsieve.results.splits import SplitFindings


def make_record(
    dataset: Dataset, scores: Scores, seed: int, found: np.ndarray | None = None
) -> Record:
    """`found` are the outliers, if they are not to be sought among the rows themselves."""
    inputs, labels, margins = dataset.inputs, dataset.labels, list(dataset.margins)
    labelled, conflicts = labels.codes >= 0, _conflicting_duplicates(dataset, scores.model.kind)
    is_batch = found is not None
    if found is None:
        rng = stream(seed, "outliers")
        found = find_outliers(scores.features, scores.strata, ~inputs.unreadable, rng)
    outliers = found[~np.isin(found, margins)].tolist()
    unreadable = np.setdiff1d(np.flatnonzero(inputs.unreadable), np.array(margins, int)).tolist()
    defects = find_defects(inputs, margins)
    shown = illustrated(dataset.near_duplicates, defects)

    reasons, medium = scores.reasons.copy(), media_name(inputs.schema.values())
    reasons[list(dataset.blank)] = f"Not judged: the {medium} is blank."
    reasons[dataset.trusted] = "The label is trusted."
    reasons[~labelled] = "No label was given; the suggestion comes from the inputs."
    reasons[inputs.unreadable & (scores.errors == 0)] = "Not judged."
    reasons[list(scores.vote_reasons)] = list(scores.vote_reasons.values())
    add_remarks(reasons, labels, medium, is_batch, unreadable, outliers, conflicts)
    reasons[margins] = "Not data: the row holds totals, units or a note."
    suggested, wanted = labels.given.copy(), np.flatnonzero(scores.flagged | ~labelled)
    suggested[wanted] = np.fromiter(map(labels.kind.shaped, scores.model.suggest(wanted)), object)
    suggested[margins] = None
    rows = pd.DataFrame(
        {
            "given": typed(labels.given),
            "suggested": typed(suggested),
            "error_probability": scores.errors,
            "flagged": scores.flagged,
            "reason": reasons,
        }
    ).set_axis(inputs.index)
    rate = scores.error_model.rate(scores.errors, labelled, scores.conclusive)
    return Record(
        rows=rows,
        noise_rate=rate.estimate,
        noise_rate_interval=rate.interval,
        model=scores.model,
        ids=inputs.ids,
        codes=labels.codes,
        trusted=dataset.trusted,
        groups=dataset.groups,
        conclusive=scores.conclusive,
        conflicting_duplicates=conflicts,
        near_duplicates=dataset.near_duplicates,
        by_split=SplitFindings.of(dataset, scores.model.kind),
        outliers=tuple(outliers),
        unreadable=tuple(unreadable),
        defects=defects,
        columns=dataset.column_uses,
        warnings=(*dataset.warnings, *scores.warnings),
        evidence=_evidence(scores, seed)
        | dict.fromkeys((CONTENTS, INPUTS), input_fingerprints(inputs)),
        previews=make_previews(
            inputs, rows, conflicts, outliers, side=labels.kind.preview_side, also=shown
        ),
        crowd=scores.crowd,
    )


def _evidence(scores: Scores, seed: int) -> Arrays:
    """What an audit keeps, so that it can learn from answers without its inputs."""
    features, rng = scores.features, stream(seed, "sketches")
    features = features if features.dense or features.sparse else scores.predictions
    return scores.evidence | {
        "first_draw": np.array(stream(seed, "reviews").random()),
        **{ERROR_MODEL + k: np.asarray(v) for k, v in vars(scores.error_model).items()},
        "dense_sketch": sketch_dense(features, rng),
        "word_sketch": sketch_words(features, rng),
    }


def _conflicting_duplicates(dataset: Dataset, kind: LabelKind) -> tuple[tuple[int, ...], ...]:
    def conflict(members: pd.Index) -> bool:
        first, *others = map(kind.parse, labels.given[members])
        return any(kind.differs(other, first) for other in others)

    labels = dataset.labels
    repeated = np.bincount(dataset.copies)[dataset.copies] > 1
    rows = np.flatnonzero(repeated & (labels.codes >= 0))
    codes, copies = pd.Series(labels.codes[rows], index=rows), dataset.copies[rows]
    mixed = codes.groupby(copies).transform("nunique").to_numpy() > 1
    groups = codes[mixed].groupby(copies[mixed]).groups
    return tuple(tuple(map(int, members)) for members in groups.values() if conflict(members))
