"""Run `labelsieve ask` against a real server on loopback, with a tiny model.

The model is too small to judge well. This checks the protocol, and that a second run sends nothing.
With --gguf the server is llama.cpp's `llama-server`, which holds the model to the schema of the
answer. Otherwise it is `transformers serve`, from `pip install "transformers[serving]"`.
"""

import argparse
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd

import labelsieve
from labelsieve.cli import main as command

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORDS = {"positive": ["wonderful", "great", "lovely"], "negative": ["awful", "dull", "terrible"]}
THINGS = ["film", "meal", "hotel", "book", "concert", "phone", "trip", "game"]


def make_audit(folder: Path) -> Path:
    rows = [
        (f"I must say that the {thing} was really {word}.", label)
        for label, words in WORDS.items()
        for word in words
        for thing in THINGS
    ]
    pd.DataFrame(rows, columns=["text", "mood"]).to_csv(folder / "data.csv", index=False)
    options = ["--label", "mood", "--text-encoder", "none", "--effort", "fast", "--quiet"]
    try:
        command(["audit", str(folder / "data.csv"), *options, "--out", str(folder / "audit")])
    except SystemExit as stop:
        assert not stop.code
    return folder / "audit"


def wait_for(server: subprocess.Popen[bytes], address: str) -> None:
    while server.poll() is None:
        with suppress(httpx.TransportError):
            if httpx.get(f"{address}/health", trust_env=False).is_success:
                return
        time.sleep(1)
    sys.exit("The server did not start.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--gguf", help="the model's file, for llama-server")
    parser.add_argument("--rows", type=int, default=6)
    options = parser.parse_args()
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    serve = ["transformers", "serve", options.model, "--device", "cpu", "--dtype", "float32"]
    if options.gguf:
        serve = ["llama-server", "--model", options.gguf, "--threads", "1"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([*serve, "--host", "127.0.0.1", "--port", str(port)]) as server,
    ):
        try:
            audit = make_audit(Path(folder))
            wait_for(server, address)
            asking = {"model": options.model, "endpoint": f"{address}/v1", "rows": options.rows}
            first, second = (labelsieve.ask(audit, **asking) for _ in range(2))
        finally:
            server.terminate()
    print(first.result.summary().get("judge"), first.problem)
    assert (first.replies, second.planned) == (options.rows, 0)


if __name__ == "__main__":
    main()
