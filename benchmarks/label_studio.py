"""Send tasks through a real Label Studio, and read its exports back.

`python -m benchmarks.label_studio --home DIR` installs Label Studio from PyPI into DIR, outside the
checkout, and starts it on loopback with analytics, error reports and version checks off. The
answers are the sets' own true labels, given through the API. Any difference raises an error.
"""

import argparse
import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
import venv
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pandas as pd

import labelsieve
from benchmarks.sets import CHECKOUT, DATA
from labelsieve.cli.app import run
from labelsieve.io.tools import regions
from labelsieve.io.tools.label_studio import SIZE
from labelsieve.io.tools.reading import read_data
from labelsieve.io.tools.studio_tasks import DROP_CONTROL

SETS = {  # with the task, and the rows taken
    "trec_weak": ("classification", 400),
    "regression_air": ("regression", 300),
    "multilabel_intents": ("multilabel", 200),
    "tokens_tweets": ("tokens", 150),
    "preference_arguments": ("preference", 200),
    "boxes_blood": ("boxes", 20),
}
FORMS = {"JSON": "export.json", "JSON_MIN": "min.json", "CSV": "export.csv"}
FAST = ("--effort", "fast", "--text-encoder", "none", "--quiet")
TASKS, VOTED_ROWS, START_SECONDS = 12, 200, 600


class Studio:
    def __init__(self, client: httpx.Client) -> None:
        self.client = client

    def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        response = self.client.request(method, f"/api/{path}", **options)
        if response.is_error:
            raise RuntimeError(f"{method} {path}: {response.text[:2000]}")
        return response

    def project(self, config: str, tasks: Path) -> int:
        """Imports the file as the page's Import button does."""
        new = self.call("POST", "projects/", json={"title": "labelsieve", "label_config": config})
        number = new.json()["id"]
        self.call(
            "POST", f"projects/{number}/import", files={"f": (tasks.name, tasks.read_bytes())}
        )
        return number

    def export(self, project: int, form: str, folder: Path) -> Path:
        options = {"exportType": form, "download_all_tasks": "true"}
        response = self.call("GET", f"projects/{project}/export", params=options)
        (folder / FORMS[form]).write_bytes(response.content)
        return folder / FORMS[form]


@contextmanager
def started(home: Path) -> Iterator[Studio]:
    command = home / "venv" / "bin" / "label-studio"
    if not command.exists():
        venv.create(home / "venv", with_pip=True)
        subprocess.run([command.with_name("pip"), "install", "-q", "label-studio"], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    token = secrets.token_hex(20)
    settings = {
        "COLLECT_ANALYTICS": "false",
        "LATEST_VERSION_CHECK": "false",
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
        "FEATURE_FLAGS_OFFLINE": "true",
        "BASE_DATA_DIR": str(home / "data"),
        "USERNAME": f"{secrets.token_hex(4)}@example.com",
        "PASSWORD": secrets.token_hex(12),
        "USER_TOKEN": token,
    }
    env = {f"LABEL_STUDIO_{name}": value for name, value in settings.items()}
    env |= {"PATH": os.environ["PATH"], "HOME": str(home)}
    words = ["start", "--no-browser", "--enable-legacy-api-token", "--internal-host", "127.0.0.1"]
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(
            [command, *words, "--port", str(port)], env=env, cwd=home, stdout=log, stderr=log
        )
    headers = {"Authorization": f"Token {token}"}
    client = httpx.Client(
        base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False
    )
    try:
        for _ in range(START_SECONDS):
            with suppress(httpx.ConnectError):
                if server.poll() is not None or client.get("/health").is_success:
                    break
            time.sleep(1)
        yield Studio(client)
    finally:
        server.terminate()
        server.wait()


def command(*words: Any) -> None:
    assert run([str(word) for word in words]) == 0, words


def audit_set(name: str, folder: Path) -> list[Any]:
    """Returns the true labels."""
    task, rows = SETS[name]
    frame = pd.read_parquet(DATA / name / "train.parquet").head(rows)
    frame.drop(columns=frame.filter(like="gold")).to_parquet(folder / "data.parquet")
    options: list[Any] = ["--label", "label", "--task", task, "--out", folder / "audit", *FAST]
    if task == "boxes":  # in place of a detector, which would take minutes
        found = [[box | {"score": 0.9} for box in boxes] for boxes in frame["gold"]]
        pd.DataFrame({"boxes": found}).to_parquet(folder / "found.parquet")
        options += ["--pred-probs", folder / "found.parquet"]
    command("audit", folder / "data.parquet", *options)
    return frame["gold"].tolist()


def review_in_studio(studio: Studio, name: str, folder: Path) -> None:
    """One task is skipped and one dropped. Half the rest are accepted, and half answered."""
    gold, audit = audit_set(name, folder), folder / "audit"
    out = ["--out", folder / "tasks.json", "--quiet"]
    command("tasks", audit, "--to", "label-studio", "--queue", "--rows", TASKS, *out)
    first = labelsieve.load_audit(audit)
    kind, wanted = first.kind, {}
    project = studio.project((folder / "tasks.xml").read_text("utf-8"), folder / "tasks.json")
    tasks = studio.call("GET", "tasks/", params={"project": project, "fields": "all"}).json()
    assert tasks["total"] == tasks["total_predictions"] == TASKS
    for place, task in enumerate(tasks["tasks"]):
        data, result = task["data"], task["predictions"][0]["result"]
        row = data["labelsieve_row"]
        wanted[row] = kind.parse(first.rows["suggested"].iloc[row])
        model = next(r for one in tasks["tasks"] for r in one["predictions"][0]["result"])
        if place == 0:
            del wanted[row]
        elif place == 1:
            ticked = {"choices": ["No label fits: drop this row"]}
            result = [
                {
                    "from_name": DROP_CONTROL,
                    "to_name": model["to_name"],
                    "type": "choices",
                    "value": ticked,
                }
            ]
            wanted[row] = labelsieve.DROP
        elif place % 2:
            size = tuple(map(int, data[SIZE].split("x"))) if SIZE in data else None
            wanted[row], context = (
                kind.parse(gold[row]),
                regions.Context(data.get("text", ""), size),
            )
            cell = kind.to_tool(wanted[row], context.text)
            result = regions.write_cell(cell, kind.control, [], model, context)
        answer = {"result": result, "was_cancelled": place == 0}
        studio.call("POST", f"tasks/{task['id']}/annotations/", json=answer)
    for form in FORMS:
        shutil.copytree(audit, folder / form)
        command("decisions", folder / form, studio.export(project, form, folder), "--quiet")
        reviews = labelsieve.load_audit(folder / form).reviews
        assert reviews.keys() == wanted.keys(), (name, form)
        for row, answer in reviews.items():
            assert answer == wanted[row] or not kind.differs(answer, wanted[row]), (name, form, row)
    print(f"{name}: {TASKS} tasks imported; {len(wanted)} decisions read back from each export")


def audit_project(studio: Studio, folder: Path) -> None:
    """A crowd's votes go in as annotations, and each export must give the same audit."""
    home = DATA / "sentiment_polarity"
    rows = pd.read_parquet(home / "train.parquet").sample(VOTED_ROWS, random_state=0)
    votes = pd.read_parquet(home / "annotations.parquet").query("row in @rows.index")
    users = {}
    for annotator in votes["annotator"].unique():
        email = f"{secrets.token_hex(4)}@example.com"
        users[annotator] = studio.call(
            "POST", "users/", json={"email": email, "username": email}
        ).json()["id"]
    model = {"from_name": "mood", "to_name": "review", "type": "choices"}
    tasks = [
        {
            "data": {"text": text},
            "annotations": [
                {
                    "completed_by": users[vote.annotator],
                    "result": [model | {"value": {"choices": [vote.label]}}],
                }
                for vote in votes[votes["row"] == row].itertuples()
            ],
        }
        for row, text in rows["text"].items()
    ]
    (folder / "voted.json").write_text(json.dumps([*tasks, {"data": {"text": "Nobody saw this."}}]))
    choices = "".join(f'<Choice value="{name}"/>' for name in votes["label"].unique())
    control = f'<Choices name="mood" toName="review">{choices}</Choices>'
    config = f'<View><Text name="review" value="$text"/>{control}</View>'
    project, audits = studio.project(config, folder / "voted.json"), []
    for form in FORMS:
        command("audit", studio.export(project, form, folder), "--out", folder / form, *FAST)
        audits.append(found := labelsieve.load_audit(folder / form))
        assert found.annotators["votes"].sum() == len(votes) and len(found.rows) == len(rows) + 1
        assert np.allclose(*(one.rows["error_probability"] for one in (found, audits[0])))

    audits[0].with_reviews(dict(enumerate(rows["gold"]))).save(folder / "JSON")
    command("apply", folder / "JSON", "--out", folder / "fixed.json", "--quiet")
    again = studio.export(studio.project(config, folder / "fixed.json"), "CSV", folder)
    assert read_data(again).frame["mood"].tolist() == [*rows["gold"], None]
    audits[1].save(folder / "again")
    labelsieve.write_tasks(folder / "again", folder / "tasks.json", to="label-studio", queue=True)
    studio.project((folder / "tasks.xml").read_text("utf-8"), folder / "tasks.json")
    print(
        f"sentiment_polarity: {len(votes)} votes of {len(users)} annotators gave the same audit "
        "from each export, and the corrected copy was imported"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path, default=Path.home() / ".cache" / "label-studio-check")
    parser.add_argument("--sets", nargs="*", default=list(SETS), choices=list(SETS))
    options = parser.parse_args()
    if (home := options.home.resolve()).is_relative_to(CHECKOUT):
        parser.error("--home must lie outside the checkout")
    with started(home) as studio, tempfile.TemporaryDirectory() as scratch:
        print("Label Studio", studio.call("GET", "version/").json()["release"])
        for name in options.sets:
            review_in_studio(studio, name, Path(tempfile.mkdtemp(dir=scratch)))
        audit_project(studio, Path(tempfile.mkdtemp(dir=scratch)))


if __name__ == "__main__":
    main()
