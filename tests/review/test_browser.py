import json
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from labelsieve import DROP, NewClass, load_audit
from labelsieve.results.answers import label_of

CLASSES = ["cat", "dog", "owl"]


@contextmanager
def serving():
    words = [sys.executable, "-m", "labelsieve", "review", "audit", "--no-browser"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, server.stdout.readline().split()[-1]
        finally:
            server.kill()


def test_audit_review_kill_restart_apply(audit_of, command, pets, open_tab):
    expected = {}
    assert "labelsieve review audit" in audit_of("pets.csv", "--id", "tag")
    with serving() as (server, address):
        tab = open_tab(address)
        tab["#item"].to_contain_text(pets["note"][tab.look().rows()[0]])
        row = tab.press("a")
        expected[row] = CLASSES[row % 3]
        row = tab.press("k")
        expected[row] = pets["kind"][row]
        expected[tab.press("c", "o", "w", "Enter")] = "owl"
        expected[tab.press("d")] = DROP
        tab.press("s")
        regretted = tab.press("d")
        assert tab.hit("u").rows() == [regretted]
        other = open_tab(address)
        expected[other.press("c", *"fox", "ArrowDown", "Enter")] = NewClass("fox")
        server.kill()
        server.wait()
        tab.press("d")
        tab["#problem"].to_contain_text("does not answer")
        assert tab.rows() == [regretted] and tab.page.evaluate("window.ran") is None
        tab.page.close()
        other.page.close()
    assert load_audit("audit").reviews == expected and len(expected) == 5

    with serving() as (server, address):
        tab = open_tab(address)
        tab["#reviewed"].to_have_text("5 of 120")
        for _ in range(24):
            truth = CLASSES[tab.look().rows()[0] % 3]
            expected[tab.press("c", *truth, "Enter")] = truth
        tab.wait(lambda: "90% interval" in tab.page.inner_text("aside"))
        server.terminate()
        printed = server.communicate()[0]
        assert server.returncode == 0

    summary = json.loads(Path("audit/summary.json").read_text())
    assert summary["reviewed"] == len(expected) == 29 and summary["noise_rate_interval"]
    assert "90% interval" in Path("audit/report.html").read_text(encoding="utf-8")
    assert pd.read_csv("audit/issues.csv")["reason"].str.contains("reviewer").sum() == 29

    command(*shlex.split(printed.splitlines()[-1])[1:])
    header, *lines = Path("pets.csv").read_bytes().splitlines(keepends=True)
    for row, answer in expected.items():
        old, new = (f",{label},".encode() for label in (pets["kind"][row], label_of(answer)))
        lines[row] = b"" if answer is DROP else lines[row].replace(old, new)
    assert Path("pets-corrected.csv").read_bytes() == b"".join([header, *lines])
