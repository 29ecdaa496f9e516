"""labelsieve tasks, and labelsieve decisions"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from labelsieve.cli import options
from labelsieve.cli.scripting import Outcome
from labelsieve.cli.terminal import headline, say, suggest, warn


def tasks(
    audit: options.AuditFolder,
    to: Annotated[str, Option(metavar="TOOL", help="label-studio or doccano.")],
    out: Annotated[
        Path, Option(metavar="FILE", help="The file to import: .json, or for doccano .jsonl.")
    ],
    rows: Annotated[
        int | None,
        Option(metavar="N", min=1, help="The most tasks. By default all suspects, or 100 queued."),
    ] = None,
    queue: Annotated[
        bool, Option("--queue", help="Take the review queue, which also measures the noise rate.")
    ] = False,
    data: options.AuditedData = None,
    label: options.AuditedLabel = None,
) -> Outcome:
    """Write the suspects as tasks for Label Studio or doccano."""
    from labelsieve.review.tools.sending import write_tasks

    done = write_tasks(audit, out, to=to, rows=rows, queue=queue, data=data, label=label)
    say(f"Wrote {len(done.rows):,} tasks to {out}")
    if done.config:
        say(f"Import them into a new project with the labelling config in {done.config}")
        suggest("once they are annotated and exported", "decisions", audit, "EXPORT")
    else:
        when = "export only the approved examples, and record them"
        suggest(when, "decisions", audit, "EXPORT", "--confirmed", lead="After the review")
    return Outcome({"rows": done.rows, "config": done.config and str(done.config), "out": str(out)})


def decisions(
    audit: options.AuditFolder,
    export: Annotated[
        list[Path], Argument(metavar="EXPORT...", help="The tool's export of those tasks.")
    ],
    confirmed: Annotated[
        bool,
        Option(
            "--confirmed",
            help="For doccano: only approved examples were exported, so an unchanged suggestion "
            "is an answer too.",
        ),
    ] = False,
) -> Outcome:
    """Record the answers to those tasks as decisions."""
    from labelsieve.io.formats import corrected_name
    from labelsieve.review.tools.receiving import read_decisions

    done = read_decisions(audit, export, confirmed=confirmed)
    record = done.result.record
    warn(done.warnings)
    say(f"Decisions recorded: {len(done.decisions):,}. {headline(record, audit)}")
    if done.decisions and record.source:
        out = corrected_name(Path(record.source["path"]))
        suggest("write the corrected data", "apply", audit, "--out", out)
    summary = record.summary()
    told = {name: summary[name] for name in ("reviewed", "noise_rate", "noise_rate_interval")}
    return Outcome({"decisions": len(done.decisions), **told, "warnings": list(done.warnings)})
