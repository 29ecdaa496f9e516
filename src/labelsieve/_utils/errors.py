"""The error that users can mend."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the cure; the command line exits 2.

    Examples:
        >>> import labelsieve
        >>> try:
        ...     labelsieve.load_audit("nowhere")
        ... except labelsieve.InputError as error:
        ...     "nowhere" in str(error)
        True
    """

    __module__ = "labelsieve"  # the name that a traceback shows


@contextmanager
def refusing(rule: str) -> Iterator[None]:
    """Turns a library's complaint into ours."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise InputError(f"{rule}: {str(error).splitlines()[0]}") from error


def is_full_disk(error: BaseException | None) -> bool:
    """Whether this error, or one that caused it, says that a file could not grow."""
    return error is not None and (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        or getattr(error, "sqlite_errorname", None) in ("SQLITE_FULL", "SQLITE_IOERR_WRITE")
        or is_full_disk(error.__cause__)
    )


def use_task(name: str) -> str:
    """The cure for labels of another kind."""
    return f'use --task {name} (task="{name}" in Python)'
