"""The error that users can mend."""


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the cure; the command line exits 2."""

    __module__ = "labelsieve"  # the name that a traceback shows
