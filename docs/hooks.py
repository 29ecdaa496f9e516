"""What the site takes from outside docs/: the README, the changelog and the commands' help."""

from functools import cache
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
    return markdown.replace("<!-- commands -->", commands())


@cache
def commands() -> str:
    sections = []
    for name, command in get_command(app).commands.items():
        context = Context(command, info_name=f"labelsieve {name}", terminal_width=88)
        sections.append(f"## {name}\n\n```text\n{command.get_help(context)}\n```")
    return "\n\n".join(sections)
