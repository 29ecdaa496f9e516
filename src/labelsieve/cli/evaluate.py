"""labelsieve evaluate"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

from labelsieve.cli import options
from labelsieve.cli.scripting import Outcome
from labelsieve.cli.terminal import say, suggest, warn

_FLAG = "--predictions"
Predictions = Annotated[
    list[Path],
    Option(metavar="FILE...", help="A file of labels or probabilities for each model."),
]
ScoredSplit = Annotated[
    str | None, Option(metavar="NAME", help="Compare the models on this split's rows alone.")
]


class SeveralFiles(TyperCommand):
    """One --predictions takes all the words up to the next option, as a shell's * gives them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words, listing = list[str](), False
        for word in args:
            if word.startswith("-"):
                listing = word.partition("=")[0] == _FLAG
            elif listing and words[-1] != _FLAG:
                words.append(_FLAG)
            words.append(word)
        return super().parse_args(ctx, words)


def evaluate(
    audit: options.AuditFolder,
    predictions: Predictions,
    split: ScoredSplit = None,
    rows: Annotated[int, Option(metavar="N", min=0, help="How many rows to list for review.")] = 20,
) -> Outcome:
    """Estimate models' true accuracies, and which is better."""
    from labelsieve.api import evaluating

    found = evaluating.evaluate(audit, predictions, split)
    summary = found.summary(rows)
    warn(found.warnings)
    say(f"True accuracy on {found.rows:,} rows, {found.reviewed:,} reviewed, with 90% intervals:")
    width = max(len(one["name"]) for one in summary["models"])
    for one in summary["models"]:
        line = (
            "{accuracy:6.1%} ({low:.1%} to {high:.1%}); {on_given_labels:.1%} on the given labels"
        )
        say(f"  {one['name']:{width}}  {line.format(**one)}")
    if summary["differences"]:
        say("\nDifferences:")
    for verdict in found.verdicts():
        say(f"  {verdict}")
    if queue := summary["next_to_review"]:
        say(f"\nRows to review, in this order: {', '.join(map(str, queue))}")
        again = [_FLAG, *predictions, *options.as_arguments({"split": split})]
        suggest("answer them, and evaluate again", "review", audit, *again)
    return Outcome(summary)
