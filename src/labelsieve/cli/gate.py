"""--fail-above and --fail-on-drift: an exit status that can stop a pipeline."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from labelsieve.cli.terminal import complain

if TYPE_CHECKING:
    from labelsieve.results.record import Record

TOO_NOISY, CANNOT_TELL, DRIFTED = 3, 4, 5


def _checked_rate(rate: float | None) -> float | None:
    if rate is not None and not 0 <= rate < 1:
        raise BadParameter(f"{rate:g} is not a share from 0 to below 1. For 5%, write 0.05.")
    return rate


FailAbove = Annotated[
    float | None,
    Option(
        metavar="RATE",
        callback=_checked_rate,
        help=f"Exit {TOO_NOISY} if the noise rate's whole interval is above RATE, such as 0.05, "
        f"and {CANNOT_TELL} if RATE lies inside it.",
    ),
]

FailOnDrift = Annotated[
    bool,
    Option(
        "--fail-on-drift",
        help=f"Exit {DRIFTED} on drift, and {CANNOT_TELL} if it cannot be tested.",
    ),
]


def drift_status(drift: bool | None) -> int:
    if drift is None:
        complain("Failed: drift was not tested. Give more rows, or retrain as any warning says.")
        return CANNOT_TELL
    if drift:
        complain("Failed: the batch has drifted from the training rows.")
    return DRIFTED * drift


def gate_status(result: Record, limit: float | None) -> int:
    if limit is None:
        return 0
    if not (result.codes >= 0).any():
        complain("Failed: no row has a label, so there is no noise rate to compare.")
        return CANNOT_TELL
    low, high = result.noise_rate_interval or (0, 1)
    if high <= limit:
        return 0
    span = f"the noise rate lies between {low:.2%} and {high:.2%}"
    if low > limit:
        complain(f"Failed: {span}, which is above {limit:.2%}.")
        return TOO_NOISY
    complain(
        f"Failed: {span}, so the audit cannot tell whether it is above {limit:.2%}. "
        "Review some rows, and run this into the same folder again."
    )
    return CANNOT_TELL
