"""audit --fail-above: an exit status that can stop a pipeline."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from labelsieve.cli.terminal import complain

if TYPE_CHECKING:
    from labelsieve.results.record import Record

TOO_NOISY, CANNOT_TELL = 3, 4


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


def gate_status(result: Record, limit: float | None) -> int:
    if limit is None:
        return 0
    low, high = result.noise_rate_interval or (0, 1)
    if high <= limit:
        return 0
    span = f"the noise rate lies between {low:.2%} and {high:.2%}"
    if low > limit:
        complain(f"Failed: {span}, which is above {limit:.2%}.")
        return TOO_NOISY
    complain(
        f"Failed: {span}, so the audit cannot tell whether it is above {limit:.2%}. "
        "Review some rows, and audit into the same folder again."
    )
    return CANNOT_TELL
