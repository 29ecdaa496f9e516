"""Every example in the pages runs, in order, in a folder that holds the tutorial's files."""

import re
import shlex
from pathlib import Path

import pytest
from sklearn.datasets import load_iris
from typer import Context
from typer.main import get_command

from labelsieve.cli.app import app

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
# These need a browser, a server, a cluster or a GPU.
ONLY_PARSED = {"review", "ask", "torchrun", "--ray", "--recipe"}
DOWNLOADS = (["pip", "install"], ["hf", "download"])


def blocks(page):
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.M | re.S)


def check_options(name, *arguments):
    """Without the options' callbacks, one of which would join a cluster."""
    command = get_command(app).commands[name]
    given, extra, _ = command.make_parser(Context(command)).parse_args(list(arguments))
    assert not extra and all(given.get(one.name) for one in command.params if one.required)


def run_line(words, command):
    if words[0] == "make":
        assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
    elif ONLY_PARSED & set(words):
        check_options(*words[words.index("labelsieve") + 1 :])
    elif words[:2] not in DOWNLOADS:
        assert words[0] == "labelsieve"
        command(*words[1:])


def run(examples, command):
    """A block of Python that starts with a file's name is saved as that file."""
    names = {"__name__": "__main__"}
    for language, code in examples:
        assert language in ("python", "sh", "text")
        if language == "python" and (named := re.match(r"# (\w+\.py)\n", code)):
            Path(named[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, names)
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                run_line(shlex.split(line, comments=True), command)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_examples_run(page, command):
    if page.name == "README.md":
        iris = load_iris(as_frame=True)
        iris.data.assign(species=iris.target_names[iris.target]).to_csv("data.csv", index=False)
        iris.data.to_csv("new.csv", index=False)
    elif page != TUTORIAL:
        run(blocks(TUTORIAL)[:2], command)
    run(blocks(page), command)


def test_an_unknown_option_fails_where_a_command_is_only_parsed():
    with pytest.raises(Exception, match="No such option"):
        run([("sh", "labelsieve review audit --portal 1")], None)
