"""The page, put together from its assets. It holds none of the user's text."""

from importlib.resources import files

from jinja2 import Environment

from labelsieve.data import LabelKind
from labelsieve.results.report.page import allowance

# They share one scope, with the task's `editor`. The last one starts the page. An editor either
# fills the picker (`start`, `options`), or draws the row itself (`content`) and is opened by `edit`
# and sees each `key` first.
_SCRIPTS = (
    *("elements", "state", "server", "queue", "seeing", "deciding"),
    *("sounds", "row", "grid", "progress", "picker", "finder", "keys", "main"),
)


class Page:
    def __init__(self, kind: LabelKind) -> None:
        self._style = _asset("review.css") + kind.asset("editor.css")
        script = '"use strict";\n' + "\n".join(
            [kind.asset("editor.js"), *(_asset(f"scripts/{name}.js") for name in _SCRIPTS)]
        )
        self.html = self._render("review", script=script)
        self.policy = (  # admits only the page's own code
            "default-src 'none'; connect-src 'self'; img-src 'self' data:; base-uri 'none'; "
            "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
            f"style-src {allowance(self._style)}; script-src {allowance(script)}"
        )

    def refusal(self, why: str) -> str:
        return self._render("refused", why=why)

    def _render(self, name: str, **values: str) -> str:
        template = Environment(autoescape=True).from_string(_asset(f"{name}.html.j2"))
        return template.render(values, style=self._style)


def _asset(name: str) -> str:
    return (files("labelsieve.review") / "assets" / name).read_text(encoding="utf-8")
