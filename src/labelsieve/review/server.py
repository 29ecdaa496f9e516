"""Serving a session on this machine until it is told to stop."""

import secrets
import signal
import socket
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

import uvicorn

from labelsieve._utils.errors import InputError
from labelsieve.results.record import Record
from labelsieve.review.app import create_app
from labelsieve.review.session import Session

_LOOPBACK = "127.0.0.1"
_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def serve(session: Session, port: int, announce: Callable[[str], None]) -> Record:
    """Port 0 is any free one. Afterwards, the folder's files are brought up to date."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another, or leave out --port."
        ) from error
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    app = create_app(session, token, port)
    # No access log: addresses hold the token.
    config = uvicorn.Config(
        app, log_level="error", access_log=False, ws="none", timeout_graceful_shutdown=3
    )
    with listener, closing(session), ExitStack() as handlers, suppress(KeyboardInterrupt):
        for stop in _STOPS:  # a closed terminal ends the sitting as Ctrl+C does
            if signal.getsignal(stop) is signal.SIG_DFL:
                signal.signal(stop, signal.default_int_handler)
                handlers.callback(signal.signal, stop, signal.SIG_DFL)
        announce(f"http://{_LOOPBACK}:{port}/?token={token}")
        uvicorn.Server(config).run([listener])
    return session.update_files()
