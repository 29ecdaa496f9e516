"""What a new audit takes over from the one that it replaces: which answers were a random sample."""

from dataclasses import replace

import numpy as np

from labelsieve.estimation.review_model import ERAS, INHERITED
from labelsieve.results.record import AuditResult
from labelsieve.results.row_keys import NO_ROW, audit_keys, match_rows

# If so much more of the sample's wrong or right labels is gone than of all rows, the answers were
# acted on, and what is left of the sample is no longer random.
_MORE_LOST = 0.15


def inheriting(result: AuditResult, earlier: AuditResult) -> AuditResult:
    """The earlier sample keeps counting, for the rows from which it was drawn."""
    review_model, new = earlier.review_model, result.review_model.first
    if not review_model.sample_weights.any() or new.error_model is None:
        return result
    if np.array_equal(review_model.first.draws.chances, new.draws.chances) and np.array_equal(
        review_model.first.draws.sequence, new.draws.sequence
    ):  # the same audit, which knows its own sample
        inherited = {k: earlier.evidence[k] for k in (INHERITED, ERAS) if k in earlier.evidence}
        return _with(result, inherited) if inherited else result
    then, now = audit_keys(earlier), audit_keys(result)
    places = match_rows(then, now)
    kept = (places != NO_ROW) & (then.labels == now.labels[places])
    kept &= new.doubted[places]
    drawn, least = (
        review_model.sample_weights[review_model.rows] > 0,
        kept[review_model.first.doubted].mean(),
    )
    for answered in (
        review_model.rows[drawn & review_model.wrong],
        review_model.rows[drawn & ~review_model.wrong],
    ):
        if kept[answered].sum() < (least - _MORE_LOST) * len(answered):
            spent = np.isin(np.arange(len(now)), places[review_model.rows])
            return _with(result, {INHERITED: -1.0 * spent})
    eras, weights = review_model.first.eras, np.zeros(len(now))
    unsampled = eras[review_model.sample_weights > 0].max() + 1
    new_eras = np.full(len(now), unsampled)
    new_eras[places[kept]] = np.minimum(eras[kept], unsampled)
    weights[places[kept]] = review_model.sample_weights[kept]
    return _with(result, {INHERITED: weights, ERAS: new_eras})


def _with(result: AuditResult, evidence: dict[str, np.ndarray]) -> AuditResult:
    first = replace(result.without_reviews(), evidence=result.evidence | evidence)
    return first.with_reviews(result.reviews, result.picked)
