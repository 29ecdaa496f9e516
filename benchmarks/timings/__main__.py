"""Measure the named lines of benchmarks/measured/timings.csv. Each is saved at once."""

import argparse
import compileall
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import docs, scores, sets
from benchmarks.measure import Measurement, measure
from benchmarks.timings import CALL, table
from benchmarks.timings.inputs import INPUTS
from benchmarks.timings.lines import LINES, sizes
from labelsieve import load_audit

_PATH = os.pathsep.join(map(str, (sets.CHECKOUT, sets.CHECKOUT / "src")))


class Bench:
    """Runs a command once for an input and size, however many lines need it."""

    def __init__(self, work: Path, data: Path, repeats: int = 1) -> None:
        self.work, self.data, self.repeats = work, data, repeats
        self.figures = cache(self._figures)

    def row(self, name: str, size: str, rows: int, with_peer: bool) -> dict[str, str]:
        source, what = name.split(".", 1)
        peer = LINES[name].peer
        row = {"line": name, "size": size, "rows": str(rows), "peer": peer}
        row |= self.figures(source, what, rows)
        if peer and with_peer:
            row |= {f"peer_{key}": value for key, value in self.figures(source, peer, rows).items()}
        busy = ", busy" * (os.getloadavg()[0] > 1.25 * (os.cpu_count() or 1))
        return row | {"machine": docs.machine() + busy}

    def _figures(self, source: str, what: str, rows: int) -> dict[str, str]:
        folder = self.work / f"{source}-{rows}"
        if not folder.exists():
            folder.mkdir()
            INPUTS[source].write(rows, self.data, folder)
        line = LINES.get(f"{source}.{what}")
        if line and line.after:
            self.figures(source, line.after, rows)
        command = line.command if line else f"benchmarks.timings.peers {what} {INPUTS[source].file}"
        own_cache = folder / "caches" / what
        settings = ["env", f"LABELSIEVE_CACHE={own_cache}", f"PYTHONPATH={_PATH}"]

        def once() -> Measurement:
            for stale in (*folder.glob("out*"), *folder.glob("scores.npy")):
                shutil.rmtree(stale) if stale.is_dir() else stale.unlink()
            shutil.rmtree(own_cache, ignore_errors=True)
            if line and line.warm:
                shutil.copytree(folder / "caches" / line.after, own_cache)
            return measure([*settings, sys.executable, "-m", *shlex.split(command)], folder)

        runs = sorted((once() for _ in range(self.repeats)), key=lambda run: run.seconds)
        run = runs[len(runs) // 2]
        figures = {"wall": run.seconds, "cpu": run.cpu_seconds, "mib": run.peak_bytes / 2**20}
        if CALL in run.output:
            figures["call"] = float(run.output.rpartition(CALL)[2].split()[0])
        rounded = {key: f"{float(f'{value:.3g}'):g}" for key, value in figures.items()}
        return rounded | {"ap": _average_precision(folder, command)}


def _average_precision(folder: Path, command: str) -> str:
    if not (folder / "wrong.npy").exists():
        return ""
    if command.startswith("labelsieve audit data.csv"):
        out = command.partition("--out ")[2].split()[0]
        suspicion = load_audit(folder / out).rows["error_probability"].fillna(0)
    elif (folder / "scores.npy").exists():
        suspicion = np.load(folder / "scores.npy")
    else:
        return ""
    return docs.share(scores.average_precision(np.load(folder / "wrong.npy"), suspicion))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lines", nargs="*", help="such as texts.audit, or '*.fast'")
    parser.add_argument("--size", choices=("small", "large"), help="by default both")
    parser.add_argument("--rows", type=int, help="of --size; without it, large is ten times this")
    parser.add_argument("--repeats", type=int, default=1, help="keep the median run of so many")
    parser.add_argument("--no-peer", action="store_true", help="leave the peers' figures blank")
    parser.add_argument("--no-save", action="store_true", help="only print")
    sets.add_data_option(parser)
    options = parser.parse_args()
    found = {text: [name for name in LINES if fnmatchcase(name, text)] for text in options.lines}
    if not all(found.values()):
        parser.error(f"A name fits no line. Choose from: {' '.join(LINES)}")
    compileall.compile_dir(sets.CHECKOUT / "src", quiet=1)  # as pip does, and did for the peers
    failed = []
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(Path(work), options.data.resolve(), options.repeats)
        for name in dict.fromkeys(name for names in found.values() for name in names):
            for size, rows in sizes(name).items():
                if options.size not in (None, size):
                    continue
                if options.rows:
                    rows = options.rows * (10 if size == "large" and not options.size else 1)
                try:
                    row = bench.row(name, size, rows, not options.no_peer)
                except subprocess.CalledProcessError:  # it has printed why; the others go on
                    failed.append(f"{name} ({size})")
                    continue
                print(*(f"{key}={value}" for key, value in row.items() if value), flush=True)
                if not options.no_save:
                    table.save(row)
    if not options.no_save:
        table.save()
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
