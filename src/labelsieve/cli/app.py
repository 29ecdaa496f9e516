"""The commands, and how their errors are shown."""

import io
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import is_first_rank, torchrun_rank
from labelsieve._utils.paths import as_path
from labelsieve._utils.progress import quiet
from labelsieve.cli import (
    apply,
    ask,
    audit,
    bench,
    check,
    corrupt,
    demo,
    export,
    methods,
    predict,
    review,
    tools,
    train,
)
from labelsieve.cli.evaluate import SeveralFiles, evaluate
from labelsieve.cli.scripting import scripted
from labelsieve.cli.settings import with_settings
from labelsieve.cli.terminal import complain, say

_UsageError: Any = typer.BadParameter.__base__  # Typer exports only this subclass


def _expanding_home(command: Callable[..., None]) -> Callable[..., None]:
    """A shell leaves ~ as it is in quotes, after =, and on Windows."""

    def expanded(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(expanded, value))
        return as_path(value) if isinstance(value, Path) else value

    @wraps(command)
    def run(**options: Any) -> None:
        command(**{name: expanded(value) for name, value in options.items()})

    return run


# Plain help and tracebacks: nothing is read as markup, and no local variable is printed.
app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    demo.demo,
    scripted(with_settings(audit.audit)),
    scripted(ask.ask),
    review.review,
    scripted(tools.tasks),
    scripted(tools.decisions),
    scripted(apply.apply),
    scripted(with_settings(train.train)),
    scripted(predict.predict),
    scripted(export.export),
    scripted(evaluate),
    scripted(check.check),
    scripted(corrupt.corrupt),
    methods.methods,
    bench.bench,
):
    app.command(cls=SeveralFiles)(_expanding_home(command))


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"labelsieve {version('labelsieve')}")
        raise typer.Exit


@app.callback(no_args_is_help=True, context_settings={"help_option_names": ["-h", "--help"]})
def _labelsieve(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find wrong labels, measure label noise, and train models that withstand it."""
    if torchrun_rank() is not None and context.invoked_subcommand != "train":
        raise InputError("Only train runs under torchrun. Run this without it; see also --ray.")
    if not is_first_rank():
        context.with_resource(quiet())


def run(arguments: Sequence[str] | None) -> int:
    """The exit status."""
    try:
        return app(arguments, prog_name="labelsieve", standalone_mode=False) or 0
    except InputError as error:
        complain(f"Error: {error}")
    except OSError as error:  # such as a full disk under a lock, a temporary file or the output
        if error.errno is None:
            raise
        complain(f"Error: {error}. Check the free space and permissions, and try again.")
    except _UsageError as error:
        message = io.StringIO()
        error.show(message)
        complain(message.getvalue().rstrip())
    return 2
