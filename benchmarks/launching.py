"""Two torchrun processes, or a Ray cluster of two workers, on this machine's loopback address."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.sets import CHECKOUT

LOOPBACK = "127.0.0.1"
PATIENCE = 600  # seconds, for a busy machine
_ONE_CORE = {"OMP_NUM_THREADS": "1", "LABELSIEVE_DEVICE": "cpu"}
LOCAL_RAY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
# `ray start` less the dashboard's process, which asks cloud metadata addresses where it is running
# even when the dashboard and usage statistics are both off.
_RAY = """
from ray._private.node import Node
from ray.scripts.scripts import main
Node.start_api_server = lambda *_, **__: None
main()
"""


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


@contextmanager
def _running(*command: object, **environment: str) -> Iterator[subprocess.Popen[str]]:
    """Both launchers end their children when they are terminated."""
    # With the caller's own path, so that the children import the labelsieve that it does.
    path = os.pathsep.join(filter(None, [str(CHECKOUT), os.environ.get("PYTHONPATH")]))
    with subprocess.Popen(
        [sys.executable, *map(str, command)],
        env=os.environ | _ONE_CORE | {"PYTHONPATH": path} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def torchrun(*words: object) -> str:
    """What two ranks of a script, or of `-m MODULE`, print."""
    place = ("--master-addr", LOOPBACK, "--master-port", free_port(), "--nproc-per-node", 2)
    interface = "lo0" if sys.platform == "darwin" else "lo"
    with _running(
        "-m", "torch.distributed.run", *place, *words, GLOO_SOCKET_IFNAME=interface
    ) as run:
        output, _ = run.communicate(timeout=PATIENCE)
    if run.returncode:
        raise RuntimeError(f"torchrun failed:\n{output}")
    return output


@contextmanager
def local_ray() -> Iterator[str]:
    """The cluster's address. Enter before Ray is imported. Workers get a cache of their own."""
    port = free_port()
    start = f"start --head --block --node-ip-address {LOOPBACK} --port {port} --num-cpus 2 "
    start += "--num-gpus 0 --object-store-memory 100000000 --include-dashboard false "
    start += "--disable-usage-stats --no-monitor --include-log-monitor false "
    start += "--min-worker-port 0 --max-worker-port 0 --dashboard-agent-listen-port 0"
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,  # short, for sockets
        patch.dict(os.environ, LOCAL_RAY | {"RAY_TMPDIR": home} | token),
        _running("-c", _RAY, *start.split(), LABELSIEVE_CACHE=home) as head,
    ):
        deadline = time.monotonic() + PATIENCE
        while not Path(home, "ray", "ray_current_cluster").exists():
            if head.poll() is not None or time.monotonic() > deadline:
                head.terminate()
                raise RuntimeError(f"Ray did not start:\n{head.communicate()[0]}")
            time.sleep(0.1)
        yield f"{LOOPBACK}:{port}"
