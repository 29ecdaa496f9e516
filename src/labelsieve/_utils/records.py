"""What is said of a published system. Apart from `methods`, since that loads torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class SystemRecord:
    """A published system. Feeds the command line and the docs."""

    name: str
    method: Callable[..., Any]  # the class or function that users call
    family: str
    paper: str  # authors, title if known, venue and year
    idea: str  # in at most two short sentences
    departures: tuple[str, ...]  # from the paper, each a sentence
    source: str  # what the description was checked against, or that it was not
    needs: tuple[str, ...] = ()
