"""labelsieve ask"""

from pathlib import Path
from typing import Annotated

from typer import Option

from labelsieve._utils.errors import InputError
from labelsieve.cli import options
from labelsieve.cli.scripting import Outcome
from labelsieve.cli.terminal import complain, headline, say, suggest, warn


def ask(
    audit: options.AuditFolder,
    model: Annotated[str, Option(metavar="NAME", help="The model's name on the server.")],
    endpoint: Annotated[
        str,
        Option(metavar="URL", help="An OpenAI-compatible server, as in http://127.0.0.1:8080/v1."),
    ],
    rows: Annotated[
        int, Option(metavar="N", min=1, help="Rows to have a vote on, counting earlier runs.")
    ] = 500,
    guide: Annotated[
        Path | None,
        Option(metavar="FILE", dir_okay=False, help="A text that says what the classes mean."),
    ] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="How long a reply may take.")] = 60,
    workers: Annotated[int, Option(metavar="N", min=1, help="Requests at a time.")] = 1,
    retry_unusable: Annotated[
        bool, Option("--retry-unusable", help="Pay again for replies that were empty or no class.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be sent.")] = False,
    data: options.AuditedData = None,
    label: options.AuditedLabel = None,
) -> Outcome:
    """Have a language model vote on the review queue's rows.

    A key is read from LABELSIEVE_API_KEY, or else OPENAI_API_KEY.
    """
    from labelsieve.review.asking import run

    asked = run.ask(
        audit,
        model=model,
        endpoint=endpoint,
        rows=rows,
        guide=_read_guide(guide) if guide else "",
        timeout=timeout,
        workers=workers,
        retry_unusable=retry_unusable,
        dry_run=dry_run,
        data=data,
        label=label,
        announce=complain,  # so that --json and --quiet do not hide it
    )
    if asked.problem == run.NO_CLASS:
        raise InputError(asked.problem)
    missing = 0 if dry_run else asked.planned - asked.replies
    problem = f"{asked.problem} Run the command again to go on; the votes so far are kept."
    if missing and asked.replies <= missing:
        raise InputError(f"{missing:,} of {asked.planned:,} rows have no vote. {problem}")
    if missing:
        warn([f"{missing:,} rows got no reply. {problem}"])
    if not dry_run:
        say(f"Replies: {asked.replies:,}. {headline(asked.result.record, audit)}")
        again = options.as_arguments({"data": data, "label": label})
        suggest("answer some rows yourself, which measures the model", "review", audit, *again)
    done = {"planned": asked.planned, "replies": asked.replies, "problem": asked.problem}
    return Outcome(asked.result.summary() | done | {"sent_columns": list(asked.columns)})


def _read_guide(path: Path) -> str:
    from charset_normalizer import from_bytes

    if not path.is_file():
        raise InputError(f"There is no guide at {path}.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        if (found := from_bytes(path.read_bytes()).best()) is None:
            raise InputError(f"The guide {path} is not plain text. Save it as such.") from None
        return str(found)
