import json
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from labelsieve._utils.errors import InputError
from labelsieve.api.datasets import make_dataset
from labelsieve.io import limits
from labelsieve.io.reading import read_table

# Reads each file with 1 GiB of address space beyond what the libraries take.
CAPPED = """
import json, resource, sys
import pyarrow.parquet, python_calamine, labelsieve.tasks.classification.task
from labelsieve.api.datasets import dataset_from_table
from labelsieve.io.reading import read_table
from labelsieve import InputError

def outcome(path):
    try:
        return " ".join(dataset_from_table(read_table(path), label="label").warnings)
    except InputError as error:
        return f"refused: {error}"

cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
print(json.dumps([outcome(path) for path in sys.argv[1:]]))
"""


def nested(depth):
    return '{"label": "a", "x": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}\n"


def black_png(side, rows):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0))
    pixels = chunk(b"IDAT" + zlib.compress(bytes(rows * (side // 8 + 1)), 1))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND")


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_past_a_limit_the_refusal_needs_little_memory(tmp_path):
    header = ",".join(f"c{j}" for j in range(limits.MAX_COLUMNS + 1))
    texts = {
        "classes.csv": "label,x\n" + "".join(f"k{i // 3},{i % 7}\n" for i in range(75_003)),
        "columns.csv": f"{header}\n{header}\n",
        "cell.csv": "label,x\na,b\nb," + "x" * (limits.MAX_CELL + 1),
        "cell.jsonl": json.dumps({"label": "a", "x": "x" * (limits.MAX_CELL + 1)}),
        "keys.jsonl": "".join(f'{{"label": "a", "k{i}": 1}}\n' for i in range(50_000)),
        "deep.jsonl": nested(limits.MAX_JSON_DEPTH + 1),
        "deeper.jsonl": nested(1_000_000),
        "images.csv": "label,x\na,huge.png\na,small.png\nb,small.png\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "huge.png").write_bytes(black_png(13_200, 13_200))  # whole, and only too large
    (tmp_path / "small.png").write_bytes(black_png(8, 8))
    book = Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "label"
    book.save(tmp_path / "far.xlsx")
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "x")
        archive.infolist()[0].file_size = limits.MAX_UNPACKED_WORKBOOK + 1

    expected = {
        "classes.csv": "25,001 classes; the limit is 25,000",
        "columns.csv": "100,001 columns; the limit is 100,000",
        "cell.csv": "limit is 50,000,000 characters",
        "cell.jsonl": "limit is 50,000,000 characters",
        "keys.jsonl": "cells; the limit is 200,000,000",
        "deep.jsonl": "limit is 100 levels",
        "deeper.jsonl": "limit is 100 levels",
        "far.xlsx": "may span 100,000,000 cells",
        "packed.xlsx": "bytes; the limit is 2,147,483,648",
        "images.csv": "images: 1 ('huge.png')",
    }
    command = [sys.executable, "-c", CAPPED, *expected]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    for (name, message), outcome in zip(expected.items(), json.loads(done.stdout), strict=True):
        assert message in outcome and outcome.startswith("refused") != (name == "images.csv")


def test_what_users_bring_is_within_the_limits(tmp_path):
    y = np.arange(25_000) % 5000
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    assert len(make_dataset(X, y).labels.classes) == 5000
    (tmp_path / "t.jsonl").write_text(nested(limits.MAX_JSON_DEPTH))
    assert len(read_table(tmp_path / "t.jsonl").frame) == 1


def test_a_frame_has_the_same_limit_as_a_file():
    with pytest.raises(InputError, match="100,001 columns"):
        make_dataset(pd.DataFrame(np.zeros((2, limits.MAX_COLUMNS + 1))), [0, 1])
