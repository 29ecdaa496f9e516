"""Independent pieces of work on a Ray cluster. Ray is imported only when one is asked for."""

import logging
import os
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from labelsieve._utils.errors import InputError
from labelsieve._utils.hardware import best_device, fast_dtype

K = TypeVar("K")  # a piece's name
R = TypeVar("R")  # and its result
RETRIES = 3  # of a piece whose worker died
_CONNECT_SECONDS = 5
_START = "Start one with `ray start --head`, and give the address that it prints."
_connected: ContextVar[bool] = ContextVar("connected", default=False)


@contextmanager
def ray_cluster(address: str) -> Iterator[None]:
    """In this block, embeddings and `bench` runs are made by the Ray cluster at HOST:PORT.

    A connection to Ray that the caller has already is used, and left open.

    Args:
        address: The cluster's HOST:PORT, as `ray start --head` prints it.

    Yields:
        Nothing; the connection lasts until the block ends.

    Raises:
        InputError: If Ray is not installed, or no cluster answers there.

    Examples:
        >>> import labelsieve
        >>> with labelsieve.ray_cluster("first:6379"):  # doctest: +SKIP
        ...     result = labelsieve.audit(texts, labels)
    """
    try:
        import ray
    except ImportError as error:
        raise InputError("Ray is not installed. Run: pip install 'labelsieve[ray]'") from error
    with ExitStack() as stack:
        if not ray.is_initialized():
            _knock(address)
            stack.callback(ray.shutdown)
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except (OSError, RuntimeError, ValueError) as error:
                raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from error
        stack.callback(_connected.reset, _connected.set(True))
        yield


def is_connected() -> bool:
    return _connected.get()


def spread(pieces: Iterable[tuple[K, Callable[[], R]]]) -> Iterator[tuple[K, R | Exception]]:
    """Each piece's result or error, as it comes. Pieces are drawn only a little ahead of need."""
    import ray

    device = best_device()
    resource = "GPU" if device.type == "cuda" else "CPU"
    # So that a result does not depend on the worker that happened to make it.
    settings = {
        "LABELSIEVE_DEVICE": device.type,
        "LABELSIEVE_PRECISION": str(fast_dtype(device)).removeprefix("torch."),
    }
    # With max_calls=0, a worker lives on with its encoder and data loaded.
    remote = ray.remote(num_gpus=int(resource == "GPU"), max_retries=RETRIES, max_calls=0)
    task: Any = remote(_work)
    waiting, running = iter(pieces), dict[Any, K]()
    try:
        while True:
            workers = int(ray.cluster_resources().get(resource, 0))
            if not workers and not running:
                raise InputError(
                    f"The Ray cluster has no {resource}, and its workers use the kind of device "
                    "that this machine does. Add a node with one, or set LABELSIEVE_DEVICE."
                )
            for name, piece in islice(waiting, max(0, 2 * workers - len(running))):
                running[task.remote(piece, settings, Path.cwd(), version("labelsieve"))] = name
            if not running:
                return
            (finished,), _ = ray.wait(list(running))
            yield running.pop(finished), _result(finished)
    finally:
        for unwanted in running if ray.is_initialized() else ():
            ray.cancel(unwanted)


def _knock(address: str) -> None:
    """Ray itself would keep trying a dead address for many minutes."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) >= 2**16:
        raise InputError(f"A Ray cluster's address is HOST:PORT; got {address!r}. {_START}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise InputError(f"No Ray cluster answers at {address} ({error}). {_START}") from error


def _work(piece: Callable[[], R], settings: dict[str, str], folder: Path, wanted: str) -> R:
    if (found := version("labelsieve")) != wanted:
        raise InputError(f"A Ray worker has labelsieve {found}. Install {wanted} on every node.")
    os.environ.update(settings)  # Ray gives each connection workers of its own
    with suppress(OSError):  # only relative paths need it, and their readers say what is missing
        os.chdir(folder)
    return piece()


def _result(reference: Any) -> Any:
    import ray

    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, InputError):
            return InputError(f"On a Ray worker: {error.cause}")
        return error
    except ray.exceptions.RayError as error:
        return InputError(f"Ray lost this work. Check its workers' memory, and run again. {error}")
