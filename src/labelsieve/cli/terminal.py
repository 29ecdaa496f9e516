"""Print users' text as text."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from labelsieve.results.record import Record

# Control characters but the line feed, and the marks that reverse the direction of a line.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SUSPECTS_SHOWN = 5


def say(text: str = "") -> None:
    _print(text, sys.stdout)


def complain(text: str) -> None:
    _print(text, sys.stderr)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        complain(f"Warning: {warning}")


def suggest(purpose: str, *words: object, lead: str = "Next") -> None:
    """Print a labelsieve command that can be pasted into a shell."""
    say(f"\n{lead}, {purpose}:\n  labelsieve {' '.join(_quote(str(word)) for word in words)}")


def headline(result: Record, folder: object) -> str:
    from labelsieve.results.report import about_judge, caveat, verdict

    summary, command = result.summary(), f"labelsieve review {_quote(str(folder))}"
    judge = f"\n{about_judge(summary)}" * ("judge" in summary)
    return f"{verdict(summary)}\n{caveat(summary, lambda _: command)}{judge}".strip()


def describe(result: Record, folder: object) -> None:
    from labelsieve._utils.names import listing
    from labelsieve.results.report import shorten, split_rate, suggestion

    warn(result.warnings)
    say(headline(result, folder))
    if result.classes:
        say(f"Classes: {listing(result.classes, 6)}.")
    if result.reviews:
        say(f"Earlier decisions kept: {len(result.reviews):,}.")
    issues = result.issues()
    undecided = issues[issues["flagged"] & ~issues["row"].isin(result.reviews.keys())]
    for issue in undecided.head(_SUSPECTS_SHOWN).itertuples():
        name = "" if str(issue.id) == str(issue.row) else f" ({shorten(issue.id)})"
        old, new = (suggestion(result.kind, cell, 30) for cell in (issue.given, issue.suggested))
        # A summary of a label with many parts seldom shows the one that changes.
        is_cut = result.kind.preview_side or (
            "…" in old + new and not result.kind.codes_are_classes
        )
        change = shorten(issue.reason, 80) if is_cut else f"{old} -> {new}"
        say(f"  {issue.error_probability:4.0%}  row {issue.row}{name}: {change}".replace("\n", " "))
    if near := sum(map(len, result.near_duplicates)):
        say(f"{near:,} rows have a near copy; summary.json lists them as near_duplicates.")
    if result.defects:
        counts = (
            f"{name.replace('_', ' ')} ({len(rows):,})" for name, rows in result.defects.items()
        )
        say(f"Rows with {', '.join(counts)}; summary.json lists them as defects.")
    for name, split in result.splits.items():
        rate, leaks, missing = split_rate(split), split["leaks"], split["missing_classes"]
        line = f"Split {shorten(name)}: {split['rows']:,} rows, {split['flagged']:,} flagged, "
        line += f"noise {rate}" + f", {leaks:,} with a copy in another split" * bool(leaks)
        say(f"{line}{f', no rows of {listing(missing, 6)}' * bool(missing)}.".replace("\n", " "))
    if result.split_leaks:
        say("Copies across splits flatter test scores; summary.json lists them as split_leaks.")


def _print(text: str, stream: TextIO) -> None:
    inert = _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    print(inert.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def _quote(word: str) -> str:
    if not _CONTROLS.search(word):
        return shlex.quote(word)
    # `_print` spells control characters as escapes, which a shell reads back inside $'...'.
    return "$'" + word.replace("\\", "\\\\").replace("'", "\\'") + "'"
