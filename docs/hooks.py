"""What the site takes from outside docs/: the README, the changelog, help texts and names."""

import re
from functools import cache
from importlib import import_module
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from typer import Context
from typer.main import get_command

from labelsieve.cli.app import app

ROOT = Path(__file__).parents[1]
BORROWED = {"index.md": "README.md", "changelog.md": "CHANGELOG.md"}


def on_files(files: Files, config: MkDocsConfig) -> None:
    for page, source in BORROWED.items():
        text = (ROOT / source).read_text(encoding="utf-8")
        text = text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
        files.append(File.generated(config, page, content=text))


def on_page_markdown(markdown: str, **_: object) -> str:
    markdown = re.sub(r"<!-- names of (\S+) -->", lambda found: names(found[1]), markdown)
    return markdown.replace("<!-- commands -->", commands())


def names(package: str) -> str:
    """For a package whose names are imported on first use, which mkdocstrings cannot see."""
    module = import_module(package)
    return "\n\n".join(
        f"::: {getattr(module, name).__module__}.{name}\n"
        "    options: {show_root_full_path: false}"
        for name in getattr(module, "__all__", ())
    )


@cache
def commands() -> str:
    sections = []
    for name, command in get_command(app).commands.items():
        context = Context(command, info_name=f"labelsieve {name}", terminal_width=88)
        sections.append(f"## {name}\n\n```text\n{command.get_help(context)}\n```")
    return "\n\n".join(sections)
