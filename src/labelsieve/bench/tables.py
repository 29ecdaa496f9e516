"""results.csv, and tables of means and deviations beside the published figures."""

import re
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from labelsieve.bench import paper
from labelsieve.bench.store import Store, Stored
from labelsieve.io.storage import atomic_file

COLUMNS = [
    *("data", "noise", "method", "seed", "realised_noise", "accuracy", "accuracy_last"),
    *("detection_f1", "seconds", "noise_rate_told", "network", "pretrained", "epochs", "options"),
    *("rows", "trusted_rows", "confidences", "true_mask", "hardware", "cpu_seconds"),
    *("accuracy_last_ten", "variant", "setting", "recipe", "class_map", "pool", "device"),
    *("robust_accuracy", "attack_radius", "fingerprint", "run"),
]
SAME_TABLE = ["data", "rows", "setting", "device", "fingerprint"]
_SHARES = {
    "accuracy": "Chosen epoch",
    "accuracy_last": "Last epoch",
    "accuracy_last_ten": "Last ten",
    "detection_f1": "Detection F1",
    "robust_accuracy": "Under PGD",
}
_NOTE = (
    "Test accuracy and F1 in per cent: mean ± standard deviation over seeds. The epoch is chosen "
    "on noisy validation rows, or is the last where none are held out."
)
_PUBLISHED_NOTE = f" Published figures, made with the paper's own networks: {paper.CREDIT}."
_LATEX = {c: rf"\{c}" for c in "&%$#_{}"} | {
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"},
    **{"[": "{[}", "]": "{]}", "*": "{*}"},  # after a line's end they would be its arguments
}
_MARKDOWN = {c: rf"\{c}" for c in set(string.punctuation) - set("-.,:;=%/'\"()+?")}


@dataclass(frozen=True)
class Table:
    title: str
    cells: pd.DataFrame  # of text

    @property
    def note(self) -> str:
        return _NOTE + _PUBLISHED_NOTE * ("Published" in self.cells)

    @property
    def lines(self) -> list[list[str]]:
        return [list(self.cells.columns), *self.cells.to_numpy().tolist()]

    def markdown(self) -> str:
        head, *body = (" | ".join(_escape(c, _MARKDOWN) for c in line) for line in self.lines)
        rule = " | ".join(["---"] * 2 + ["---:"] * (self.cells.shape[1] - 2))
        rows = "".join(f"| {line} |\n" for line in (head, rule, *body))
        return f"## {_escape(self.title, _MARKDOWN)}\n\n{rows}\n{self.note}\n"

    def latex(self) -> str:
        head, *body = (" & ".join(_escape(c, _LATEX) for c in line) + r" \\" for line in self.lines)
        lines = [
            r"\begin{table}\centering",
            rf"\caption{{{_escape(f'{self.title}. {self.note}', _LATEX)}}}",
            rf"\begin{{tabular}}{{ll{'r' * (self.cells.shape[1] - 2)}}}",
            *(r"\hline", head, r"\hline", *body, r"\hline"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def results_frame(runs: Sequence[Stored]) -> pd.DataFrame:
    frame = pd.DataFrame([run["row"] for run in runs if "error" not in run], columns=COLUMNS)
    frame = frame.astype({"epochs": "Int64"} | dict.fromkeys([*_SHARES, "realised_noise"], float))
    return frame.sort_values([*SAME_TABLE, "noise", "variant", "seed", "run"], ignore_index=True)


def write_tables(store: Store) -> None:
    """From every run in the folder, whichever command made it."""
    with store.lock("tables"):
        runs = store.runs()
        results = results_frame(runs)
        store.write_csv("results.csv", results)
        tables = list(summarise(results))
        for name, render in (("table.md", Table.markdown), ("table.tex", Table.latex)):
            with atomic_file(store.folder / name) as draft:
                draft.write_text("\n".join(map(render, tables)), "utf-8", "replace")
        if failed := [run["row"] | {"error": run["error"]} for run in runs if "error" in run]:
            columns = [*COLUMNS[:4], "error", "setting", "run"]
            store.write_csv("failures.csv", pd.DataFrame(failed, columns=columns))
        else:
            (store.folder / "failures.csv").unlink(missing_ok=True)


def summarise(results: pd.DataFrame) -> Iterator[Table]:
    """Only runs that differ in nothing but their seed are averaged."""
    figures = paper.published().set_index(["data", "noise", "method"]).sort_index()
    for _, runs in results.groupby(SAME_TABLE):
        lines = []
        for (noise, method), seeds in runs.groupby([noise_names(runs), method_names(runs)]):
            line = {"Noise": noise, "Method": method, "Seeds": str(len(seeds))}
            line["Realised noise"] = _spread(100 * seeds["realised_noise"].mean())
            for column, name in _SHARES.items():
                line[name] = _spread(100 * seeds[column].mean(), 100 * seeds[column].std())
            radius = seeds["attack_radius"].iloc[0]
            line["Radius"] = "" if pd.isna(radius) else f"{radius:g}"
            line |= {"Seconds": f"{seeds['seconds'].mean():.1f}", "Published": ""}
            if (key := (seeds["data"].iloc[0], noise, method)) in figures.index:
                line["Published"] = _spread(*figures.loc[key, ["mean", "deviation"]])
            lines.append(line)
        cells = pd.DataFrame(lines)
        yield Table(title(runs), cells.loc[:, (cells != "").any()])


def title(runs: pd.DataFrame) -> str:
    first = runs.iloc[0]
    return f"{first['data']}: {first['rows']:,} rows, {first['setting']}, {first['device']}"


def noise_names(runs: pd.DataFrame) -> pd.Series:
    detail = runs["class_map"].fillna("").astype(str) + runs["pool"].fillna("").astype(str)
    return runs["noise"] + detail.map(lambda text: text and f" ({text})")


def method_names(runs: pd.DataFrame) -> pd.Series:
    """With whatever each was shown of the truth."""
    shown = runs["trusted_rows"].map(lambda count: f" + {count} trusted rows" if count else "")
    shown += runs["confidences"].map({True: " + confidences", False: ""})
    return runs["variant"] + shown + runs["true_mask"].map({True: " + true mask", False: ""})


def _spread(mean: float, deviation: float | None = None) -> str:
    return " ± ".join(f"{value:.2f}" for value in (mean, deviation) if pd.notna(value))


def _escape(text: str, replacements: dict[str, str]) -> str:
    return re.sub(r"[\s\x00-\x1f]+", " ", text).translate(str.maketrans(replacements))
