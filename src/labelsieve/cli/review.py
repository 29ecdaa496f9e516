"""labelsieve review"""

import sys
import threading
import webbrowser
from pathlib import Path
from typing import Annotated

from typer import Option

from labelsieve._utils.errors import InputError
from labelsieve.cli import options
from labelsieve.cli.evaluate import ScoredSplit
from labelsieve.cli.terminal import headline, say, suggest, warn


def review(
    audit: options.AuditFolder,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="The port; by default any free one.")
    ] = 0,
    no_browser: Annotated[
        bool, Option("--no-browser", help="Print the page's address without opening it.")
    ] = False,
    data: options.AuditedData = None,
    label: options.AuditedLabel = None,
    predictions: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE...", help="Offer the rows that tell these models apart; see evaluate."
        ),
    ] = None,
    split: ScoredSplit = None,
) -> None:
    """Decide on suspect rows in your browser."""
    from labelsieve.io.formats import corrected_name
    from labelsieve.results.store import REPORT
    from labelsieve.review.server import serve
    from labelsieve.review.session import Session

    if split is not None and not predictions:
        raise InputError(
            "--split chooses the rows on which models are compared. Add --predictions."
        )
    session = Session(audit, data, label)
    if predictions:
        session.compare(predictions, split)
    warn(session.notes)

    def announce(address: str) -> None:
        say(f"Review at {address}\nEach decision is saved at once. Stop with Ctrl+C.")
        sys.stdout.flush()
        if not no_browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    result = serve(session, port, announce)
    say(f"\nRows reviewed: {len(result.reviews):,}. {headline(result, audit)}")
    say(f"\nReport: {audit / REPORT}")
    if predictions:
        words = ["--predictions", *predictions, *options.as_arguments({"split": split})]
        suggest("compare the models", "evaluate", audit, *words)
    elif result.reviews:
        known = data or (result.source and result.source["path"])
        source = Path(known).resolve() if known else Path("data.csv")
        out = corrected_name(source)
        again = {"data": data if known else source, "label": label, "out": out}
        suggest("write the corrected data", "apply", audit, *options.as_arguments(again))
