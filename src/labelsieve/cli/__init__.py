"""Arguments in, files and progress out. Commands import the library only when they run."""

import sys
from collections.abc import Sequence
from typing import NoReturn

from labelsieve._utils.startup import claim_process

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if arguments is None:
        claim_process()
    try:
        from labelsieve.cli.app import run  # here, so that Ctrl+C is caught from the start

        sys.exit(run(arguments))
    except BaseException as error:
        if not _is_interrupt(error):
            raise
    sys.exit(INTERRUPTED)


def _is_interrupt(error: BaseException | None) -> bool:
    """A library that is interrupted while it loads may raise another error in its place."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt)
        or (isinstance(error, Exception) and _is_interrupt(error.__cause__ or error.__context__))
    )
