"""An audit in a few lines of HTML, with no style or script that could reach the page around it."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd

from labelsieve.data import LabelKind
from labelsieve.results.report.content import Preview, caveat, shorten, suggestion, verdict

SUSPECTS_SHOWN = 10
_WARNINGS_SHOWN = 5
_HEADINGS = ("row", "input", "given", "suggested", "chance of error", "reason")
_LEFT = 'style="text-align:left"'


def render_notebook(
    summary: Mapping[str, Any],
    suspects: pd.DataFrame,
    previews: Mapping[int, Preview],
    kind: LabelKind,
) -> str:
    """`suspects` are the first flagged lines of issues.csv."""
    parts = [f"<p><b>{escape(verdict(summary))}</b></p>"]
    how = "take .next_to_review({}), and give their true labels to .with_reviews().".format
    parts.append(f"<p>{escape(caveat(summary, how))}</p>")
    if len(suspects):
        head = "".join(f"<th {_LEFT}>{heading}</th>" for heading in _HEADINGS)
        body = "".join(
            _line(row, previews.get(row["row"]), kind) for row in suspects.to_dict("records")
        )
        parts.append(f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>")
    parts += _warnings(summary["warnings"])
    parts.append("<p>Every row: <code>.rows</code>. The report: <code>.save(folder)</code>.</p>")
    # The classes keep Jupyter from reading $…$ in a user's text as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _line(row: Mapping[Any, Any], preview: Preview | None, kind: LabelKind) -> str:
    cells = [
        _text(row["row"]),
        _input(preview or {}),
        _text(kind.show(row["given"])),
        escape(suggestion(kind, row["suggested"])),
        f"{row['error_probability']:.0%}",
        _text(row["reason"], 200),
    ]
    return "<tr>" + "".join(f"<td {_LEFT}>{cell}</td>" for cell in cells) + "</tr>"


def _input(preview: Preview) -> str:
    if images := preview.get("images"):
        return f'<img src="{escape(images[0]["uri"])}" height="48" alt="">'
    if sounds := preview.get("sounds"):
        return f'<audio controls preload="none" src="{escape(sounds[0]["uri"])}"></audio>'
    if texts := preview.get("texts"):
        return _text(texts[0][1], 120)
    return _text("; ".join(f"{name}: {cell}" for name, cell in preview.get("cells", ())), 80)


def _warnings(warnings: Sequence[str]) -> list[str]:
    lines = [f"<p>Warning: {_text(text, 300)}</p>" for text in warnings[:_WARNINGS_SHOWN]]
    if (more := len(warnings) - _WARNINGS_SHOWN) > 0:
        lines.append(f"<p>{more:,} more are in <code>.warnings</code>.</p>")
    return lines


def _text(value: object, limit: int = 60) -> str:
    return escape(shorten(value, limit))
