"""Fill the template, with its style and script inside it."""

import base64
import hashlib
from collections.abc import Collection, Mapping
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, FunctionLoader, StrictUndefined

from labelsieve.results.label_model import LabelModel
from labelsieve.results.report.annotators import annotator_content
from labelsieve.results.report.content import Preview, page_content, shorten


def render_report(
    summary: Mapping[str, Any],
    issues: pd.DataFrame,
    codes: np.ndarray,
    previews: Mapping[int, Preview],
    model: LabelModel,
    decided: Collection[int] = (),
    twins: np.ndarray | None = None,
) -> str:
    """The page, from the contents of summary.json and issues.csv and each row's code."""
    environment = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # compiling takes longer than the one rendering
    )
    environment.filters["count"] = "{:,}".format
    environment.filters["percent"] = lambda share, places=1: f"{share:.{places}%}"
    environment.filters["shorten"] = shorten
    style, script = _asset("report.css"), _asset("report.js")
    policy = (
        "default-src 'none'; img-src data:; media-src data:; base-uri 'none'; form-action 'none'; "
        f"style-src {allowance(style)}; script-src {allowance(script)}"
    )
    return environment.get_template("report.html.j2").render(
        page_content(summary, issues, codes, previews, model, decided, twins)
        | model.sections(summary, issues),
        sections=environment.from_string(model.kind.asset("sections.html.j2")),
        crowd=annotator_content(summary),
        style=style,
        script=script,
        policy=policy,
    )


def _asset(name: str) -> str:
    return (files("labelsieve.results.report") / "assets" / name).read_text(encoding="utf-8")


def allowance(source: str) -> str:
    """What admits this style or script in a content security policy."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
