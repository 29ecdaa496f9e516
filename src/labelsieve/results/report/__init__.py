"""One self-contained HTML page about an audit, drawn from plain data."""

from labelsieve.results.report.content import (
    Preview,
    about_judge,
    caveat,
    illustrated,
    listed_rows,
    shorten,
    shown_positions,
    split_rate,
    suggestion,
    verdict,
)
from labelsieve.results.report.page import render_report

__all__ = [
    "Preview",
    "about_judge",
    "caveat",
    "illustrated",
    "listed_rows",
    "render_report",
    "shorten",
    "shown_positions",
    "split_rate",
    "suggestion",
    "verdict",
]
