"""Kills and full disks. `benchmarks.faults` does the harm, and many more times when run alone."""

import gc
import json
import os
import sqlite3
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import labelsieve
from benchmarks.fault_cases import CASES, Case
from labelsieve import InputError
from labelsieve.features.cache import embed_through_cache
from labelsieve.io import storage
from labelsieve.io.writing import write_results
from labelsieve.review.session import Session

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="victims are forked")


def test_kills_and_full_disks_harm_no_output():
    # In a new process, since this one may have threads that a fork would lose.
    command = [sys.executable, "-m", "benchmarks.faults", "--json", "--kills=2", "--full-disks=1"]
    ended = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert ended.stdout, ended.stderr
    tallies = json.loads(ended.stdout)
    assert {name: tally["faults"] for name, tally in tallies.items()} == {c.name: [] for c in CASES}
    assert all(tallies[name]["kills"] == 2 for name in ("audit", "train", "bench", "apply"))


def test_the_check_notices_an_output_that_is_written_in_place(tmp_path, monkeypatch):
    from benchmarks.faults import Trial

    for name in ("start", "work"):
        (tmp_path / name).mkdir()
    (tmp_path / "start" / "out").write_text("earlier")
    monkeypatch.chdir(tmp_path / "work")
    careless = Case("careless", lambda: Path("out").write_text("later" * 10))
    faults = Trial(careless, tmp_path / "start").fill_disk(0.5)
    assert "out is neither the earlier file nor the new one" in faults


def test_a_companion_never_describes_another_file(tmp_path, monkeypatch):
    def write(text):
        with storage.atomic_files("copy", "list") as drafts:
            for draft in drafts:
                draft.write_text(text)

    monkeypatch.chdir(tmp_path)
    write("earlier")
    replace, kept = Path.replace, []

    def noting(draft, target):
        kept.append({path.name: path.read_text() for path in Path().glob("[!.]*")})
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", noting)
    write("later")
    assert kept == [{"copy": "earlier"}, {"copy": "later"}]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_workbook_on_a_full_disk_fails_only_once(tmp_path):
    (tmp_path / "out.xlsx").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space"):
        write_results(pd.DataFrame({"n": range(3000)}), tmp_path / "out.xlsx")
    gc.collect()


@pytest.fixture
def fill_databases(monkeypatch):
    """From the call on, SQLite finds the disk full whenever a file would grow."""
    connect = sqlite3.connect

    def cramped(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 1")  # or the present size, if that is more
        return database

    def fill(full=True):
        monkeypatch.setattr(sqlite3, "connect", cramped if full else connect)

    return fill


def test_a_decision_that_does_not_fit_is_refused_whole(tmp_path, fill_databases):
    result = labelsieve.audit(None, ["a", "b"] * 150, pred_probs=np.full((300, 2), 0.5))
    result.with_reviews({0: "b"}).save(tmp_path / "audit")
    (tmp_path / "data.csv").write_text("label\n" + "a\nb\n" * 150)
    session = Session(tmp_path / "audit", tmp_path / "data.csv")
    decide = partial(session.decide, "grid", dict.fromkeys(range(1, 300), 0))
    fill_databases()
    with pytest.raises(InputError, match="free space"):
        decide()
    assert session.answers() == labelsieve.load_audit(tmp_path / "audit").reviews == {0: "b"}
    fill_databases(False)
    decide()
    assert session.answers() == dict.fromkeys(range(300), "a") | {0: "b"}


def test_a_full_cache_keeps_its_embeddings(tmp_path, monkeypatch, fill_databases):
    monkeypatch.setenv("LABELSIEVE_CACHE", str(tmp_path))
    computed = []

    def embed(count):
        def compute(positions):
            computed[:] = positions
            yield positions, np.ones((len(positions), 5000), np.float32)

        return embed_through_cache("key", [b"%d" % i for i in range(count)], compute, int, "")

    embed(2)
    fill_databases()
    with pytest.raises(InputError, match=r"free space.*LABELSIEVE_CACHE"):
        embed(5)
    fill_databases(False)
    assert embed(5).all() and computed == [2, 3, 4]
