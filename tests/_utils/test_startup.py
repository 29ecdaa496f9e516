import subprocess
import sys

import numpy as np
import pandas as pd

SCRIPT = """
import sys
from labelsieve.cli import main
try:
    main()
finally:
    print(*sorted({"lightgbm", "matplotlib", "scipy.stats", "sklearn", "torch"} & set(sys.modules)))
"""


def test_the_audit_of_a_table_loads_only_what_it_uses(tmp_path):
    size = np.random.default_rng(0).normal(size=150)
    table = pd.DataFrame({"size": size, "shade": ["red", "blue", "grey"] * 50, "label": size > 0})
    table.assign(label=table["label"] ^ (table.index % 7 == 0)).to_csv(
        tmp_path / "t.csv", index=False
    )
    command = [sys.executable, "-c", SCRIPT, "audit", "t.csv", "--label", "label", "--out", "out"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()[-1] == "lightgbm"
