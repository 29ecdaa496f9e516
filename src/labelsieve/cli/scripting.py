"""--json and --quiet: what a command prints when a program runs it."""

import inspect
import io
import json
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any

from typer import Exit, Option

from labelsieve._utils import progress
from labelsieve.cli.terminal import say

_Quiet = Annotated[bool, Option("--quiet", help="Print only warnings and errors.")]
_Json = Annotated[
    bool, Option("--json", help="Print the result as JSON, and nothing else on standard output.")
]


@dataclass(frozen=True)
class Outcome:
    """What a command has to tell a program."""

    record: dict[str, Any]
    status: int = 0


def scripted(command: Callable[..., Outcome | None]) -> Callable[..., None]:
    """The command with --quiet and --json."""

    @wraps(command)
    def run(quiet: bool = False, as_json: bool = False, **options: Any) -> None:
        with ExitStack() as stack:
            if quiet or as_json:  # this also catches whatever a library prints
                stack.enter_context(redirect_stdout(io.StringIO()))
            if quiet:
                stack.enter_context(progress.quiet())
            outcome = command(**options)
        if outcome and as_json:
            say(json.dumps(outcome.record))
        if outcome and outcome.status:
            raise Exit(outcome.status)

    own = inspect.signature(command, eval_str=True)
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=False, annotation=kind)
        for name, kind in (("quiet", _Quiet), ("as_json", _Json))
    ]
    vars(run)["__signature__"] = own.replace(parameters=[*own.parameters.values(), *added])
    return run
