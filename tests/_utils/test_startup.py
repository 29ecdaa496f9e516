import subprocess
import sys

import numpy as np
import pandas as pd

import labelsieve

SCRIPT = """
import sys
from labelsieve.cli import main
try:
    main()
finally:
    print(*sorted({"matplotlib", "scipy.stats", "sklearn", "torch"} & set(sys.modules)))
"""


def test_commands_on_a_table_load_only_what_they_use(tmp_path):
    size = np.random.default_rng(0).normal(size=150)
    table = pd.DataFrame({"size": size, "shade": ["red", "blue", "grey"] * 50, "label": size > 0})
    table.assign(label=table["label"] ^ (table.index % 7 == 0)).to_csv(
        tmp_path / "t.csv", index=False
    )
    labelsieve.RobustClassifier().fit(table[["size"]], table["label"]).save(tmp_path / "model")
    for line in ("audit t.csv --label label --out audit", "predict model t.csv --out p.csv"):
        command = [sys.executable, "-c", SCRIPT, *line.split()]
        output = subprocess.check_output(command, cwd=tmp_path, text=True)
        assert output.splitlines()[-1] == ""
