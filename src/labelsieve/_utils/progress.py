"""Progress bars on standard error, shown only to a person at a terminal."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_quiet: ContextVar[bool] = ContextVar("quiet", default=False)
_display: ContextVar[Progress | None] = ContextVar("display", default=None)


@contextmanager
def quiet() -> Iterator[None]:
    """Show no bar that starts inside this block."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Show a bar for the block, and give what advances it. Nested bars share one display."""
    if _quiet.get() or sys.stderr is None or not sys.stderr.isatty():
        yield lambda steps=1: None
        return
    with ExitStack() as stack:
        display = _display.get()
        if display is None:
            display = stack.enter_context(_new_display())
            stack.callback(_display.reset, _display.set(display))
        task = display.add_task(description, total=total)
        stack.callback(display.remove_task, task)
        yield lambda steps=1: display.advance(task, steps)


def import_rich() -> None:
    """Rich draws from the global `random` generator on import. Import it and undo the draw."""
    if "rich.style" not in sys.modules:
        state = random.getstate()
        import rich.style  # noqa: F401

        random.setstate(state)


def _new_display() -> Progress:
    import_rich()
    from rich import progress as bars
    from rich.console import Console

    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),  # it may hold a user's column name
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
