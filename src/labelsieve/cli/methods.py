"""labelsieve methods"""

from __future__ import annotations

import json
import textwrap
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from labelsieve._utils.errors import InputError
from labelsieve.cli.terminal import say

if TYPE_CHECKING:
    from labelsieve.methods.base import MethodRecord, SystemRecord

_WIDTH = 100
_AUTO = (
    "auto, the default, is labelsieve's own and no paper's method: it estimates the noise, trains "
    "on corrected labels, and keeps that model if it beats plain training."
)


def methods(
    name: Annotated[
        str | None,
        Argument(
            metavar="[NAME]", help="Describe this method, or run a FILE.py and describe its own."
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print a JSON list.")] = False,
    check: Annotated[
        bool, Option("--check", help="Run the common checks on it; exit 1 if one fails.")
    ] = False,
) -> None:
    """List the published methods, or describe or check one."""
    if check and (as_json or name in (None, "auto", "plain")):
        raise InputError("--check takes a published method's name or a FILE.py, and no --json.")
    if name in ("auto", "plain"):
        if as_json:
            raise InputError(f"{name} is no paper's method and has no record. Leave out --json.")
        return _describe_auto()

    from labelsieve.cli.catalogue import everything
    from labelsieve.methods.describing import summary

    if name and check:
        return _check(_trainable(name))
    known = everything()
    chosen = list(known.values()) if name is None else [known.get(name) or _trainable(name)]
    if as_json:
        say(json.dumps([summary(record) for record in chosen], indent=2))
    elif name is None:
        _list(chosen)
    else:
        _describe(chosen[0])


def _trainable(name: str) -> MethodRecord:
    from labelsieve.methods import find_record
    from labelsieve.methods.method_file import MethodFile, names_a_file

    return MethodFile.read(name).record if names_a_file(name) else find_record(name)


def _check(record: MethodRecord) -> None:
    from labelsieve.methods.checks import run_checks

    failures = 0
    for check, failure in run_checks(record):
        say(
            f"FAILED  {check}\n{textwrap.indent(failure, ' ' * 8)}"
            if failure
            else f"ok      {check}"
        )
        failures += bool(failure)
    if failures:
        raise Exit(1)


def _list(chosen: list[SystemRecord]) -> None:
    width, family = max(len(record.name) for record in chosen) + 2, None
    for record in chosen:
        if record.family != family:
            family = record.family
            say(family.capitalize())
        needs = f"  [needs {', '.join(record.needs)}]" if record.needs else ""
        mark = " *" * getattr(record, "judges_rows", False)
        say(f"  {record.name + mark:<{width}}  {record.paper}{needs}")
    say(f"\n{len(chosen)} methods. Those marked * judge rows, and so serve `audit --method`.")
    _paragraph(_AUTO)
    say("For one method's idea and options: labelsieve methods NAME")


def _describe_auto() -> None:
    from labelsieve.methods.auto import Auto

    _paragraph(_AUTO + " plain is that plain training alone.")
    _options("Options of auto with a --network, for --set", Auto)


def _describe(record: SystemRecord) -> None:
    from labelsieve.methods import MethodRecord
    from labelsieve.methods.describing import described_options, facts, public_name
    from labelsieve.training import Recipe

    say(f"{record.name} ({public_name(record)}), {record.family}\n")
    for text in (record.idea, f"Paper: {record.paper}", facts(record), f"Source: {record.source}"):
        _paragraph(text)
    trainable = isinstance(record, MethodRecord)
    _options("Options, for --set" if trainable else "Parameters", record.method)
    _section("Departures from the paper", list(record.departures))
    if trainable:
        say()
        shared = ", ".join(setting["name"] for setting in described_options(Recipe))
        _paragraph(f"Every method also takes: {shared}.")


def _options(title: str, owner: object) -> None:
    from labelsieve.methods.describing import described_options

    lines = [
        f"{o['name']}={json.dumps(o['default'])}: {o['meaning']}".removesuffix(": ")
        for o in described_options(owner)
    ]
    _section(title, lines)


def _section(title: str, lines: list[str]) -> None:
    say(f"\n{title}:")
    for line in lines or ["none"]:
        say(textwrap.fill(line, _WIDTH, initial_indent="  ", subsequent_indent="    "))


def _paragraph(text: str) -> None:
    say(textwrap.fill(text, _WIDTH))
