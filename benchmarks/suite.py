"""Score every set with a calibrator that never saw it, and rewrite the tables of results."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from benchmarks import docs, figures, sets, tables
from benchmarks.calibrator.folds import leaving_out
from labelsieve import InputError, audit
from labelsieve.io.storage import atomic_file

FORMAT_VERSION = 2
GROUPS = {"noisy": sets.NOISY, "clean": sets.CLEAN, "cifar10n": sets.CIFAR10N}


def stored(folder: Path) -> dict[str, dict[str, Any]]:
    found = {file.stem: json.loads(file.read_bytes()) for file in folder.glob("*.json")}
    return {name: run for name, run in found.items() if run["format_version"] == FORMAT_VERSION}


def score(name: str, folder: Path) -> dict[str, Any]:
    data = sets.load(name, folder)
    with leaving_out(name):
        result = audit(data.X, data.y)
        return figures.audit_figures(data, result) | figures.model_figures(data, result)


def main(arguments: list[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    names = dict.fromkeys(name for word in options.sets for name in GROUPS.get(word, (word,)))
    done = {} if options.redo else stored(options.results)
    for name in (name for name in names if name not in done):
        print(f"Scoring {name}", file=sys.stderr)
        try:
            record = {"format_version": FORMAT_VERSION, **score(name, options.data)}
        except InputError as error:
            parser.error(str(error))
        with atomic_file(options.results / f"{name}.json") as draft:
            draft.write_text(json.dumps(record, indent=2), encoding="utf-8")

    results = stored(options.results)
    if missing := [name for name in sets.ALL if name not in results]:
        print(f"{options.page} is unchanged until {len(missing)} more are scored.", file=sys.stderr)
        return
    print(body := tables.summary(results))
    docs.write_section("summary", body, options.page)
    for name, lines in tables.long_tables(results).items():
        docs.write_csv(name, lines, options.tables)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    choices = [*GROUPS, *sets.ALL]
    add("--sets", nargs="+", choices=choices, default=GROUPS, metavar="SET", help="%(choices)s")
    add("--redo", action="store_true", help="do not reuse the results of earlier runs")
    add("--results", type=Path, default=sets.RESULTS / "suite", help="where results are kept")
    add("--page", type=Path, default=docs.PAGE, help="the page whose tables are rewritten")
    add("--tables", type=Path, default=docs.MEASURED, help="the folder of the long tables")
    sets.add_data_option(parser)
    return parser


if __name__ == "__main__":
    main()
