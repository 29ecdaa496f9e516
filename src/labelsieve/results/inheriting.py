"""What a new audit takes over from the one that it replaces: which answers were a random sample."""

from dataclasses import replace

import numpy as np

from labelsieve.estimation.review_model import ERAS, INHERITED
from labelsieve.results.record import Record
from labelsieve.results.reviewing import with_only_reviews
from labelsieve.results.row_keys import NO_ROW, audit_keys, match_rows

# If so much more of the sample's wrong or right labels is gone than of all rows, the answers were
# acted on, and what is left of the sample is no longer random.
_MORE_LOST = 0.15


def inheriting(record: Record, earlier: Record) -> Record:
    """The earlier sample keeps counting, for the rows from which it was drawn."""
    learnt, new = earlier.review_model, record.review_model.first
    if not learnt.sample_weights.any() or new.error_model is None:
        return record
    if np.array_equal(learnt.first.draws.probabilities, new.draws.probabilities) and np.array_equal(
        learnt.first.draws.sequence, new.draws.sequence
    ):  # the same audit, which knows its own sample
        inherited = {k: earlier.evidence[k] for k in (INHERITED, ERAS) if k in earlier.evidence}
        return _with(record, inherited) if inherited else record
    then, now = audit_keys(earlier), audit_keys(record)
    places = match_rows(then, now)
    kept = (places != NO_ROW) & (then.labels == now.labels[places])
    kept &= new.doubted[places]
    drawn, least = (
        learnt.sample_weights[learnt.rows] > 0,
        kept[learnt.first.doubted].mean(),
    )
    for answered in (
        learnt.rows[drawn & learnt.wrong],
        learnt.rows[drawn & ~learnt.wrong],
    ):
        if kept[answered].sum() < (least - _MORE_LOST) * len(answered):
            spent = np.isin(np.arange(len(now)), places[learnt.rows])
            return _with(record, {INHERITED: -1.0 * spent})
    eras, weights = learnt.first.eras, np.zeros(len(now))
    unsampled = eras[learnt.sample_weights > 0].max() + 1
    new_eras = np.full(len(now), unsampled)
    new_eras[places[kept]] = np.minimum(eras[kept], unsampled)
    weights[places[kept]] = learnt.sample_weights[kept]
    return _with(record, {INHERITED: weights, ERAS: new_eras})


def _with(record: Record, evidence: dict[str, np.ndarray]) -> Record:
    first = replace(record.without_reviews(), evidence=record.evidence | evidence)
    return with_only_reviews(first, record.reviews, record.picked)
