"""Our side, where it is more than one command."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import labelsieve
from benchmarks.timings import run_named, time_call


def call(statement, repeats="1"):
    """Without the time to import the public names that it uses, and to load its arguments."""
    import numpy as np
    import pandas as pd

    code = compile(statement, "call", "eval")
    X = pd.read_csv("data.csv")
    y = X.pop("label")
    makers = {
        "features": lambda: np.load("X.npy"),
        "row": lambda: X.head(1),
        "gold": lambda: pd.read_csv("gold.csv")["predicted"],
        "result": lambda: labelsieve.load_audit("audit"),
        "model": lambda: labelsieve.load("model"),
    }
    names = {name: getattr(labelsieve, name) for name in code.co_names if name in dir(labelsieve)}
    names |= {name: makers[name]() for name in code.co_names if name in makers} | {"X": X, "y": y}
    result = time_call(lambda: eval(code, names), int(repeats))
    if statement.startswith("audit("):
        np.save("scores.npy", result.rows["error_probability"])


def first_prediction():
    labelsieve.load("model").predict(["Shares fell as the oil price rose."])


def review():
    """What the server does for 20 rows that are looked at and dropped, without HTTP."""
    import labelsieve.review.server  # noqa: F401
    from labelsieve.review.session import Session

    session = Session(_spare_audit())
    session.about()
    for number in range(20):
        (item,) = session.next("tab", 1, [], [])
        session.decide(str(number), {item["row"]: "drop"})
        session.progress()
    session.close()
    session.update_files()


def decisions():
    """Every suggestion of `tasks` is accepted."""
    from labelsieve.cli import main

    tasks = json.loads(Path("tasks.json").read_text())
    export = [{"data": task["data"], "annotations": task["predictions"]} for task in tasks]
    Path("export.json").write_text(json.dumps(export))
    main(["decisions", _spare_audit(), "export.json"])


def ask():
    """500 rows, of a server in this process that names one class at once."""
    from labelsieve.cli import main

    message = {"role": "assistant", "content": str(labelsieve.load_audit("audit").classes[0])}
    reply = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n" + reply)

    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/v1"
        main(["ask", _spare_audit(), "--model", "instant", "--endpoint", address])


def _spare_audit():
    """Other lines should find the audit without answers."""
    return shutil.copytree("audit", "out")


if __name__ == "__main__":
    run_named(globals())
