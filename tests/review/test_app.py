import io
import socket
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image

import labelsieve
from labelsieve import DROP, InputError, NewClass, load_audit
from labelsieve.results.reviewing import with_only_reviews
from labelsieve.review.app import create_app
from labelsieve.review.session import Session
from labelsieve.tasks.classification.kind import Classes


@pytest.fixture
def connect():
    """A client of the app itself; no socket is opened."""
    sessions = []

    def make(*arguments):
        sessions.append(Session(*arguments))
        app = create_app(sessions[-1], "secret", 8000)
        return TestClient(app, "http://127.0.0.1:8000", headers={"X-Token": "secret"})

    yield make
    for session in sessions:
        session.close()


@pytest.fixture
def client(connect, audit_of, pets):
    audit_of("pets.csv", "--id", "tag")
    return connect("audit")


def decide(client, action, choices, seen=None, **request):
    decisions = [{"row": row, "choice": choice, "seen": seen} for row, choice in choices.items()]
    return client.post("/api/decide", json={"action": action, "decisions": decisions}, **request)


def offered(client, tab, count=5, **more):
    return client.post("/api/next", json={"tab": tab, "count": count, **more}).json()["items"]


def test_requests_need_the_token_the_host_and_the_origin(client):
    for headers in (
        {"X-Token": ""},
        {"X-Token": "secreT"},
        {"Host": "other.invalid:8000"},
        {"Origin": "http://127.0.0.1:8001"},
        {"Origin": "null"},
    ):
        for path in ("/", "/api/about", "/api/progress", "/image/0/0"):
            assert client.get(path, headers=headers).status_code == 403
        assert decide(client, "a", {0: 0}, headers=headers).status_code == 403
    assert load_audit("audit").reviews == {}
    page = client.get("/?token=secret", headers={"X-Token": ""})
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]


def test_no_request_names_a_file_or_an_unknown_row(client):
    paths = ("/config.json", "/%2e%2e/pets.csv", "/image/0/..%2f..%2fpets.csv", "/image/-1/0")
    for path in (*paths, "/docs"):
        assert client.get(path).status_code in (400, 404, 422)
    for row in (120, -1):
        assert client.post("/api/rows", json={"rows": [row]}).status_code == 400
    for choices in ({0: 0, 120: 0}, {-1: 0}, {0: 3}, {0: -1}, {0: "cat"}, {0: "new: "}):
        assert decide(client, "a", choices).status_code in (400, 422)
    assert load_audit("audit").reviews == {}


def test_two_tabs_and_undo_lose_nothing(client):
    first, second = ({item["row"] for item in offered(client, tab)} for tab in "ab")
    assert len(first | second) == 10
    decide(client, "a-1", {0: 0, 1: "drop"})
    assert decide(client, "b-1", {0: 2, 2: 2}).status_code == 409
    decide(client, "b-1", {0: 2, 2: 2}, seen=0)
    decide(client, "a-1", {0: 0, 1: "drop"}, seen=2)  # sent again, it does not become the latest
    assert load_audit("audit").reviews == {0: "owl", 1: DROP, 2: "owl"}
    progress = client.post("/api/undo", json={"action": "b-1"}).json()
    assert load_audit("audit").reviews == {0: "cat", 1: DROP}
    assert [progress[key] for key in ("reviewed", "changed", "dropped")] == [2, 1, 1]


def test_the_page_is_served_while_a_refit_runs(client, monkeypatch):
    refit, started, release = with_only_reviews, threading.Event(), threading.Event()

    def held(*arguments):
        started.set()
        assert release.wait(60)
        return refit(*arguments)

    monkeypatch.setattr("labelsieve.review.session.with_only_reviews", held)
    seen = []
    for step in range(4):
        seen.append(offered(client, "a", 1)[0]["row"])
        progress = decide(client, f"a-{step}", {seen[-1]: seen[-1] % 3}).json()
        assert started.wait(60) and progress["updating"] and progress["fit"] == 0
    release.set()
    assert len(set(seen)) == 4


def test_a_changed_or_moved_source(client, pets, connect):
    Path("pets.csv").rename("moved.csv")
    with pytest.raises(InputError, match="--data"):
        Session("audit")
    (item,) = connect("audit", "moved.csv").post("/api/rows", json={"rows": [101]}).json()["items"]
    assert item["id"] == "pet-101" and ["note", "=1+1"] in item["cells"]
    pets[::-1].to_csv("pets.csv", index=False)
    with pytest.raises(InputError, match="has changed"):
        Session("audit")


def test_an_audit_from_python_shows_excerpts_or_a_file_that_fits(
    command, pets, connect, monkeypatch
):
    monkeypatch.setattr("labelsieve.results.report.content.MAX_SUSPECTS", 20)
    chances = np.exp(2 * pets[list("xyz")].to_numpy())
    chances /= chances.sum(axis=1, keepdims=True)
    result = labelsieve.audit(pets[list("xyz")], pets["kind"], pred_probs=chances)
    result.save("audit")
    excerpts = connect("audit")
    assert {item["row"] for item in offered(excerpts, "a", 50)} == set(result.previews)
    found = excerpts.post("/api/find", json={"text": f"{pets['x'][3]:g}"}).json()["rows"]
    assert [one["row"] for one in found] == [3]
    assert "--data" in excerpts.get("/api/about").json()["notes"][0]
    assert len(offered(connect("audit", "pets.csv"), "a", 50)) == 50
    pets.assign(x=pets["x"].to_numpy()[::-1]).to_csv("other.csv", index=False)
    with pytest.raises(InputError, match="not the row that was audited"):
        Session("audit", "other.csv")


def test_the_report_shows_the_rows_that_reviews_brought_up(audit_of, pets, monkeypatch):
    monkeypatch.setattr("labelsieve.results.report.content.MAX_SUSPECTS", 5)
    audit_of("pets.csv", "--ignore", "note")
    with closing(Session("audit")) as session:
        assert 100 not in session.record.previews
        session.decide("a", {100: 0})
    shown = session.update_files().previews[100]["cells"]
    assert [[name, f"{pets[name][100]:g}"] for name in "xyz"] == shown[-3:]
    assert "note" not in dict(shown)


def test_images_are_the_rows_own(command, connect):
    for i in range(12):
        Path("photos", "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), 20 * i).save(f"photos/{'ab'[i % 2]}/{i:02}.png")
    Path("photos/a/00.png").write_text("not an image")
    Path("probs.csv").write_text("a,b\n" + "0.6,0.4\n" * 12)
    command("audit", "photos", "--pred-probs", "probs.csv", "--out", "audit")
    client = connect("audit")
    assert Image.open(io.BytesIO(client.get("/image/6/0").content)).getpixel((0, 0)) == (20,) * 3
    assert {client.get(f"/image/{path}").status_code for path in ("0/0", "1/1", "12/0")} == {404}


def test_search_puts_the_row_of_that_id_first_and_reads_every_column(client):
    def found(text):
        return [one["row"] for one in client.post("/api/find", json={"text": text}).json()["rows"]]

    assert found("pet-11") == [11, *range(110, 120)] and found("PET-11 =1+1") == [113, 117]
    assert found("11")[0] == 11 and found("9" * 30) == found(".*") == []


@pytest.mark.parametrize(
    ("classes", "name", "label"),
    [((1, 2), "7", 7), ((1.0, 2.5), "7", 7.0), ((1, 2), "007", "007"), (("1", "2"), "7", "7")],
)
def test_a_new_class_has_the_type_of_the_others(classes, name, label):
    answer = Classes(classes).from_page(f"new:{name}")
    assert answer == NewClass(label) and type(answer.label) is type(label)


def test_a_port_in_use_is_refused(client, command):
    with closing(socket.create_server(("127.0.0.1", 0))) as taken:
        port = taken.getsockname()[1]
        assert "Choose another" in command("review", "audit", "--port", port, status=2)
