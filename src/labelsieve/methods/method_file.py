"""A researcher's own method, in one file outside the package."""

from __future__ import annotations

import hashlib
import re
import sys
import tokenize
import traceback
from dataclasses import dataclass
from functools import cache
from types import ModuleType

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath, as_path
from labelsieve.methods.base import Method, MethodRecord
from labelsieve.methods.catalogue import records


def names_a_file(method: str) -> bool:
    return method.lower().endswith(".py")


@dataclass(frozen=True)
class MethodFile:
    """Holds the code itself, so that a worker on another machine needs no copy of the file."""

    path: str
    code: str

    @classmethod
    def read(cls, path: StrPath) -> MethodFile:
        file = as_path(path).absolute()
        try:
            with tokenize.open(file) as stream:  # decodes as Python would
                return cls(str(file), stream.read())
        except (OSError, SyntaxError, UnicodeError) as error:
            raise InputError(f"Cannot read the method in {path}: {error}") from error

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.code.encode()).hexdigest()[:20]

    @property
    def record(self) -> MethodRecord:
        """Runs the code, once in each process."""
        return _record(self)


@cache
def _record(file: MethodFile) -> MethodRecord:
    record = getattr(_run(file), "RECORD", None)
    method = record.method if isinstance(record, MethodRecord) else None
    if record is None or not (isinstance(method, type) and issubclass(method, Method)):
        raise InputError(
            f"{file.path} describes no method. End it with RECORD = MethodRecord(...), whose "
            "method is a subclass of Method."
        )
    # It becomes part of files' names, and a line of a table.
    if not re.fullmatch(r"[a-z0-9][a-z0-9+_-]*", record.name):
        raise InputError(
            f"{file.path} names its method {record.name!r}. Use small letters, digits and hyphens."
        )
    if record.name in ("all", "auto", "plain", *records()):
        raise InputError(f"The name {record.name!r} is taken. Give {file.path}'s RECORD another.")
    return record


def _run(file: MethodFile) -> ModuleType:
    module = ModuleType(f"labelsieve_method_{file.digest}")
    module.__file__ = file.path
    sys.modules[module.__name__] = module  # where dataclasses look up annotations
    try:
        exec(compile(file.code, file.path, "exec", dont_inherit=True), vars(module))
    except Exception as error:  # the user's own code
        raise InputError(f"The code in {file.path} fails:\n{trace(error)}") from error
    return module


def trace(error: Exception) -> str:
    """Without the frame that caught it."""
    inner = error.__traceback__ and error.__traceback__.tb_next
    return "".join(traceback.format_exception(type(error), error, inner)).rstrip()
