"""labelsieve apply"""

from pathlib import Path
from typing import Annotated

from typer import Option

from labelsieve.cli import options
from labelsieve.cli.scripting import Outcome
from labelsieve.cli.terminal import say, warn


def apply(
    audit: options.AuditFolder,
    out: Annotated[
        Path, Option(metavar="FILE", help="The copy to write; for several files, a new folder.")
    ],
    accept_above: Annotated[
        float | None,
        Option(metavar="P", help="Also take the suggestion where an error is likelier than P."),
    ] = None,
    drop_flagged: Annotated[
        bool, Option("--drop-flagged", help="Also leave out the flagged rows that remain.")
    ] = False,
    with_votes: Annotated[
        bool, Option("--with-votes", help="Let a model's votes count towards those two.")
    ] = False,
    data: options.AuditedData = None,
    label: options.AuditedLabel = None,
) -> Outcome:
    """Write a copy of the data with your decisions carried out."""
    from labelsieve.api import applying

    done = applying.apply(
        audit,
        out,
        accept_above=accept_above,
        drop_flagged=drop_flagged,
        with_votes=with_votes,
        data=data,
        label=label,
    )
    warn(done.warnings)
    say(f"Wrote {done.rows:,} rows to {out}")
    for (change, grounds), count in done.changes.groupby(["change", "by"]).size().items():
        say(f"  {count:,} {change} by {grounds}")
    if done.changes.empty:
        other = ", or take the audit's word with --accept-above P or --drop-flagged"
        other = "" if drop_flagged or accept_above is not None else other
        say(f"No label was corrected. Decide on rows with labelsieve review{other}.")
    say(f"\nChanges: {done.changes_path}")
    return Outcome(
        {
            "rows": done.rows,
            "changed": len(done.changes),
            "changes": str(done.changes_path),
            "warnings": list(done.warnings),
            "out": str(out),
        }
    )
