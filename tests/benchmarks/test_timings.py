import numpy as np
import pandas as pd

from benchmarks.timings import peers, table
from benchmarks.timings.inputs import grown
from benchmarks.timings.lines import LINES
from labelsieve.cli.app import app


def test_a_measured_line_is_kept_and_the_others_stay_blank(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- begin timings --><!-- end timings -->")
    for line, wall in (("texts.audit", "10"), ("table.audit", "2")):
        row = {"line": line, "size": "small", "rows": "300", "wall": wall, "peer_wall": "25"}
        table.save(row, folder=tmp_path, page=page)
    stored = pd.read_csv(tmp_path / "timings.csv")
    assert set(stored["line"]) == set(LINES)
    assert stored.dropna(subset="wall")["wall"].tolist() == [2, 10]
    text = " ".join(page.read_text().split())
    assert "| `texts.audit` | 300 | 10 (25) | 2.5× |" in text
    assert "| `texts.audit` | 20,000 | – | – |" in text


def test_every_command_has_a_line_and_every_line_its_peer():
    commands = {command.callback.__name__ for command in app.registered_commands}
    assert commands <= {name.split(".", 1)[1] for name in LINES}
    for name, line in LINES.items():
        source = name.split(".")[0]
        assert not line.after or f"{source}.{line.after}" in LINES
        assert not line.peer or hasattr(peers, line.peer) or f"{source}.{line.peer}" in LINES


def test_grown_rows_keep_their_labels_and_all_differ():
    frame = pd.DataFrame({"text": ["a", "b"], "size": [10.0, 20.0], "label": ["x", "y"]})
    larger = grown(frame, 7)
    assert larger["label"].tolist() == np.resize(["x", "y"], 7).tolist()
    assert larger["text"].is_unique and larger["size"].is_unique
    assert grown(frame, 1).equals(frame.head(1))
