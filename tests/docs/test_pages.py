"""Every example in the pages runs, in order, in a folder that holds the tutorial's files."""

import json
import re
import shlex
import shutil
import signal
import threading
from contextlib import chdir
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from sklearn.datasets import load_iris
from typer import Context
from typer.main import get_command

import labelsieve
from labelsieve._utils.effort import NORMAL
from labelsieve.cli.app import app
from labelsieve.cli.app import run as run_command
from labelsieve.review.asking.client import KEYS

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
LOOP = ROOT / "docs" / "loop.md"
KEPT = ["wine.csv", "noisy.csv", "audit/labelsieve.json", "model/labelsieve.json"]
# These need a cluster or a GPU.
ONLY_PARSED = {"torchrun", "--ray", "--recipe"}
DOWNLOADS = (["pip", "install"], ["hf", "download"])


class Judge(BaseHTTPRequestHandler):
    """Stands in for a language model. Its rule is right about nine tumours in ten."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        tumour = json.loads(body["messages"][-1]["content"])
        answer = "malignant" if float(tumour["worst radius"]) > 17 else "benign"
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": answer}}]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(monkeypatch):
    for name in KEYS:
        monkeypatch.delenv(name, raising=False)
    with HTTPServer(("127.0.0.1", 0), Judge) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


@pytest.fixture
def command(command, endpoint, monkeypatch):
    """`ask` goes to the stand-in, and `review` gets Ctrl+C once its page has loaded."""
    loaded = []

    def visit(address):
        try:
            with build_opener(ProxyHandler({})).open(address, timeout=60) as page:
                loaded.append(page.status)
        finally:
            signal.raise_signal(signal.SIGINT)

    def run(name, *words):
        words = [endpoint if word.startswith("http") else word for word in words]
        command(name, *words)
        assert name != "review" or loaded.pop() == 200

    monkeypatch.setattr("webbrowser.open", visit)
    return run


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
    return names


def contents(names):
    return {name: Path(name).read_bytes() for name in names}


@pytest.fixture(scope="module")
def tutorial_folder(tmp_path_factory):
    """As a reader has it after the tutorial, for the guides to go on in."""
    folder = tmp_path_factory.mktemp("tutorial")

    def command(*words):
        assert words[0] == "review" or run_command(words) == 0

    with chdir(folder):
        run(blocks(TUTORIAL), command)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_examples_run(page, command, request, monkeypatch):
    if page.name == "export.md":  # stand-ins for the default encoders, which need a download
        encoder = request.getfixturevalue("tiny_text_encoder")
        monkeypatch.setitem(vars(NORMAL), "english_encoders", (encoder,))
        monkeypatch.setitem(vars(NORMAL), "image_encoders", ("pixels",))
    if page.name == "README.md":
        iris = load_iris(as_frame=True)
        iris.data.assign(species=iris.target_names[iris.target]).to_csv("data.csv", index=False)
        iris.data.to_csv("new.csv", index=False)
    if page.name == "README.md" or page in (TUTORIAL, LOOP):
        names = run(blocks(page), command)
    else:
        shutil.copytree(request.getfixturevalue("tutorial_folder"), ".", dirs_exist_ok=True)
        before = contents(KEPT)
        run(blocks(page), command)
        assert contents(KEPT) == before, "The next guide needs the tutorial's files."
    if page == LOOP:
        judge = labelsieve.load_audit("audit").summary()["judge"]
        assert (judge["votes"], judge["unusable"], judge["measured"]) == (200, 0, True)
        assert Path("fixed.csv").read_text().count(",test") == 150
        batch = labelsieve.load_audit("week-1").rows
        truth = names["truth"][450:].to_numpy()
        assert (batch["given"] != truth)[batch["flagged"]].mean() > 0.7


def test_an_unknown_option_fails_where_a_command_is_only_parsed():
    with pytest.raises(Exception, match="No such option"):
        run([("sh", "labelsieve audit photos --ray first:6379 --portal 1")], None)
