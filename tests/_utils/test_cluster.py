import os
import signal
import socket
import subprocess
import sys
from contextvars import Context
from functools import partial

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import labelsieve
from benchmarks.launching import LOCAL_RAY, LOOPBACK, local_ray
from labelsieve import InputError
from labelsieve._utils import cluster
from labelsieve.bench import running
from labelsieve.cli import main
from labelsieve.features import encoders
from labelsieve.io.images import Images

GRID = "--data digits --rows 200 --noise symmetric:0.4 --method ce,co-teaching --seeds 2 --epochs 2"


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("labelsieve.bench.curves._draw", lambda *_: None)
    for name, value in (LOCAL_RAY | {"LABELSIEVE_DEVICE": "cpu"}).items():
        monkeypatch.setenv(name, value)


def status_of(words):
    with pytest.raises(SystemExit) as stopped:
        main(words.split())
    return stopped.value.code


@pytest.mark.parametrize("command", ["audit a.csv", "train a.csv", f"bench {GRID}"])
def test_an_address_with_no_cluster_is_refused(command, capsys, tmp_path):
    pytest.importorskip("ray")
    with socket.socket() as ours:  # bound, but not listening
        ours.bind((LOOPBACK, 0))
        assert status_of(f"{command} --out out --ray {LOOPBACK}:{ours.getsockname()[1]}") == 2
    assert "ray start --head" in capsys.readouterr().err
    assert not list(tmp_path.iterdir()) and not cluster.is_connected()


@pytest.mark.parametrize("address", ["", "local", ":1", f"{LOOPBACK}:x", f"{LOOPBACK}:99999"])
def test_an_address_is_a_host_and_a_port(address):
    pytest.importorskip("ray")
    with pytest.raises(InputError, match="HOST:PORT"), labelsieve.ray_cluster(address):
        pass


def test_without_ray_the_extra_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert status_of("audit a.csv --out out --ray none") == 2
    assert "labelsieve[ray]" in capsys.readouterr().err


def test_ray_is_not_imported_unasked():
    code = "import sys, labelsieve.cli, labelsieve.features; sys.exit('ray' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_two_workers_give_the_serial_results(
    tmp_path, monkeypatch, tiny_text_encoder, tiny_image_encoder
):
    """One test, since each pytest worker would otherwise pay for a cluster of its own."""
    pytest.importorskip("ray")
    with local_ray() as address:
        with labelsieve.ray_cluster(address):  # held open, so that the workers are started once
            check_grid(address, tmp_path, monkeypatch)
            sharded = embeddings(tmp_path, monkeypatch, tiny_text_encoder, tiny_image_encoder)
            check_errors(tiny_text_encoder)
        assert not cluster.is_connected()
    serial = embeddings(tmp_path, monkeypatch, tiny_text_encoder, tiny_image_encoder)
    for theirs, ours in zip(sharded, serial, strict=True):
        np.testing.assert_allclose(theirs, ours, atol=1e-6)


def check_grid(address, tmp_path, monkeypatch):
    on_worker, killed, driver = running._on_worker, tmp_path / "killed", os.getpid()

    def mortal(job):
        assert os.getpid() != driver
        if (job.method, job.seed) == ("ce", 0) and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return on_worker(job)

    # In a fresh context, only --ray sends work to the cluster.
    assert Context().run(status_of, f"bench {GRID} --out serial") == 0
    monkeypatch.setattr(running, "_on_worker", mortal)
    assert Context().run(status_of, f"bench {GRID} --out spread --ray {address}") == 0
    assert killed.exists()
    columns = ["run", "accuracy", "accuracy_last", "detection_f1", "realised_noise"]
    serial, spread = (pd.read_csv(f"{out}/results.csv")[columns] for out in ("serial", "spread"))
    assert len(spread) == 4
    pd.testing.assert_frame_equal(spread, serial)


def embeddings(tmp_path, monkeypatch, text_encoder, image_encoder):
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (9, 16, 16, 3), np.uint8)
    for number, image in enumerate(pixels):
        Image.fromarray(image).save(tmp_path / f"{number}.png")
    files = Images(["0.png", "absent.png", *(f"{number}.png" for number in range(9))], tmp_path)
    with monkeypatch.context() as patch:
        patch.setenv("LABELSIEVE_CACHE", str(tmp_path / f"cache-{cluster.is_connected()}"))
        patch.setattr(encoders, "IMAGES_IN_SHARD", 4)
        if cluster.is_connected():
            for loader in ("load", "_started"):
                patch.setattr(encoders, loader, lambda *_: pytest.fail("The driver embedded."))
        return (
            encoders.TextEncoder(text_encoder).embed(["a cat", "", "two owls", "a cat", "né"]),
            encoders.ImageEncoder(image_encoder).embed(files),
            encoders.ImageEncoder(image_encoder).embed(Images(pixels)),
        )


def check_errors(text_encoder):
    other_files = partial(
        encoders._embed_shard, encoders.TextEncoder(text_encoder), "another hash", ["a"]
    )
    results = dict(cluster.spread([("files", other_files), ("bug", partial(divmod, 1, 0))]))
    assert isinstance(results["files"], InputError) and "every node" in str(results["files"])
    assert isinstance(results["bug"], ZeroDivisionError)


def test_images_travel_without_their_files(tmp_path):
    Image.new("RGB", (4, 4), "red").save(tmp_path / "red.png")
    detached = Images(["absent.png", "red.png"], tmp_path).detached(np.array([1, 0]))
    (tmp_path / "red.png").unlink()
    assert detached.open(0).getpixel((0, 0)) == (255, 0, 0) and detached.open(1) is None
