import errno
import itertools
import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from labelsieve import InputError
from labelsieve.io import storage


def save(folder, value=1, kind="model", version=1):
    storage.save_bundle(folder, kind, version, {"value": value}, {"a": np.full(3, value)})


def stored_value(folder):
    bundle = storage.load_bundle(folder, "model", 1)
    assert bundle.arrays["a"].tolist() == [bundle.config["value"]] * 3
    return bundle.config["value"]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_bundle_round_trip(tmp_path):
    arrays = {
        "transposed": np.arange(6.0).reshape(2, 3).T,
        "scalar": np.array(2.5),
        "empty": np.zeros((0, 4), np.float32),
        "flags": np.array([True, False]),
    }
    storage.save_bundle(tmp_path / "new/m", "model", 1, {"k": [1, None]}, arrays)
    bundle = storage.load_bundle(tmp_path / "new/m", "model", 2)
    assert (bundle.config, bundle.version) == ({"k": [1, None]}, 1)
    for name, array in arrays.items():
        np.testing.assert_array_equal(bundle.arrays[name], array, strict=True)


@pytest.mark.parametrize("name", ["labelsieve.json", "config.json", "arrays.safetensors"])
@pytest.mark.parametrize("damage", ["cut", "deleted"])
def test_damaged_bundle_is_refused(tmp_path, name, damage):
    save(tmp_path)
    file = tmp_path / name
    file.write_bytes(file.read_bytes()[:-3]) if damage == "cut" else file.unlink()
    with pytest.raises(InputError, match="damaged"):
        stored_value(tmp_path)


def test_other_kinds_and_newer_formats_are_refused(tmp_path):
    save(tmp_path / "audit", kind="audit")
    save(tmp_path / "newer", version=2)
    for name, message in [("audit", "audit"), ("newer", "Upgrade"), ("absent", "no such folder")]:
        with pytest.raises(InputError, match=message):
            stored_value(tmp_path / name)


def test_harmful_outputs_are_refused(tmp_path):
    data, images, model = tmp_path / "data.csv", tmp_path / "images", tmp_path / "model"
    data.write_text("x")
    images.mkdir()
    (tmp_path / "link.csv").symlink_to(data)
    save(model)
    before = contents(tmp_path)
    for out, kind, source, message in [
        (data, "file", data, "replace the input"),
        (tmp_path / "link.csv", "file", data, "replace the input"),
        (model, "model", model / "config.json", "replace the input"),
        (images / "out", "audit", images, "inside the input"),
        (tmp_path, "audit", None, "other files"),
        (model, "audit", None, "labelsieve model"),
        (data, "audit", None, "needs a folder"),
        (images, "file", None, "not an ordinary file"),
        (data / "out.csv", "file", None, "is a file"),
    ]:
        with pytest.raises(InputError, match=message):
            storage.check_output(out, kind, inputs=[source])
    assert contents(tmp_path) == before


def test_replacing_leaves_other_files_in_place(tmp_path):
    with storage.atomic_folder(tmp_path, "audit") as staging:
        for name in ("same.csv", "edited.csv", "stale.csv"):
            (staging / name).write_text("old")
    (tmp_path / "edited.csv").write_text("my marks")
    (tmp_path / "notes.txt").write_text("my notes")
    with closing(sqlite3.connect(tmp_path / "reviews.db", isolation_level=None)) as database:
        database.execute("create table reviews (row)")
        with storage.atomic_folder(tmp_path, "audit") as staging:
            for name in ("same.csv", "edited.csv"):
                (staging / name).write_text("new")
        database.execute("insert into reviews values (1)")  # SQLite refuses this if it was moved
    assert sorted(file.read_text() for file in tmp_path.glob("*.csv")) == ["my marks", "new", "new"]
    assert (tmp_path / "edited.csv").read_text() == "new"
    assert (tmp_path / "notes.txt").read_text() == "my notes"


def test_a_manifest_cannot_claim_files_outside_its_folder(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    save(tmp_path / "m")
    path = tmp_path / "m" / storage.MANIFEST
    manifest = json.loads(path.read_text())
    manifest["files"]["../notes.txt"] = storage.checksum(notes)
    path.write_text(json.dumps(manifest))
    with pytest.raises(InputError):
        save(tmp_path / "m")
    assert notes.read_text() == "mine"


def test_a_full_disk_harms_nothing(tmp_path, monkeypatch):
    save(tmp_path / "m")
    (tmp_path / "out.csv").write_text("old")
    before = contents(tmp_path)

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    for folder in ("m", "new"):
        with pytest.raises(InputError, match="No space"):
            save(tmp_path / folder, 2)
    with (
        pytest.raises(InputError, match="No space"),
        storage.atomic_file(tmp_path / "out.csv") as f,
    ):
        f.write_text("new")
    assert contents(tmp_path) == before


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "out.csv"
    path.touch(0o600)
    with storage.atomic_file(path) as draft:
        assert draft.suffix == ".csv"
        draft.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


KILLED_SAVE = """
import os, signal, sys
import numpy as np
from labelsieve.io import storage

steps = int(sys.argv[2])
def count_down(event, arguments):
    global steps
    if event in ("os.rename", "os.remove", "os.rmdir"):
        steps -= 1
        if steps < 0:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count_down)
storage.save_bundle(sys.argv[1], "model", 1, {"value": 2}, {"a": np.full(3, 2)})
"""


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
@pytest.mark.parametrize("earlier", [None, 1])
def test_a_kill_at_any_step_leaves_a_whole_result(tmp_path, earlier):
    seen = set()
    for step in itertools.count():
        folder = tmp_path / str(step) / "m"
        if earlier:
            save(folder, earlier)
        status = subprocess.run([sys.executable, "-c", KILLED_SAVE, folder, str(step)]).returncode
        assert status in (0, -signal.SIGKILL)
        seen.add(stored_value(folder) if folder.exists() else None)
        save(folder, 3)
        assert stored_value(folder) == 3
        assert set(contents(folder.parent)) == {folder, *storage.own_files(folder)}
        if status == 0:
            break
    assert seen == {earlier, 2}
