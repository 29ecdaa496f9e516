"""Write docs/methods.md from the methods' records: `python -m benchmarks.methods_page`."""

import json
from itertools import groupby
from pathlib import Path

import pandas as pd

from benchmarks import experiments
from benchmarks.sets import CHECKOUT
from labelsieve.cli.catalogue import everything as systems
from labelsieve.io.storage import atomic_file
from labelsieve.methods import Family, MethodRecord, Need, records
from labelsieve.methods.base import SystemRecord
from labelsieve.methods.describing import described_options, facts, public_name
from labelsieve.training import Recipe

PAGE = CHECKOUT / "docs" / "methods.md"
LEADERBOARD = CHECKOUT / "docs" / "leaderboard.csv"  # from `python -m benchmarks.leaderboard`

# For each family: what it changes, and how.
FAMILIES = {
    Family.DATA: ("Data", "Models the noise as a matrix T, and corrects for it"),
    Family.REGULARISATION: ("Objective", "Adds a term that makes errors harder to memorise"),
    Family.REWEIGHTING: ("Objective", "Gives doubtful rows less weight"),
    Family.LOSSES: ("Objective", "Uses a loss that wrong labels pull on less"),
    Family.LABEL_ENSEMBLES: ("Objective", "Trains towards the network's own averaged predictions"),
    Family.OPTIMISATION: ("Optimisation", "Uses the fact that right labels are learned first"),
    Family.INSTANCE_DEPENDENT: ("Beyond", "Lets the chance of an error depend on the row"),
    Family.ADVERSARIAL: ("Beyond", "Withstands changes to the inputs"),
    Family.LATER: ("Beyond", "Came after the survey, or stands outside it"),
}

INTRODUCTION = """\
# Methods

{count} published methods run on one trainer, on tables, texts and images. Name one with \
`train --method NAME` or `RobustClassifier(method=NAME)`, and set its options with \
`--set KEY=VALUE` or `options={{...}}`. `labelsieve methods NAME` prints its entry. \
`python -m benchmarks.methods_page` writes this page from the methods' records. \
{others} more systems have an interface of their own, \
and close the page. Each *experiment* gives the mean of three seeds, from \
`python -m benchmarks.experiments`; they are small, and test the idea and not the paper's figures.

## The map

The first three branches are those of Han et al., *A Survey of Label-noise Representation \
Learning: Past, Present and Future*, 2020. A method marked * judges rows, so \
`audit --method NAME` can use it."""

ADVICE = """\
## Choosing

Without a reason to name a method, use the default, `auto`. It is no paper's method: it estimates \
the noise, trains on corrected labels, and keeps that model if it beats plain training. Whichever \
you name, compare it with `ce` on rows whose labels you have checked."""

CAUTIONS = """\
Methods that drop rows with a high loss drop rare classes first. Cost is the network's work \
relative to `ce`, counted in passes and not timed. Schedules are shares of the run, so they scale \
with `epochs`."""

MEASURED = """\
The [leaderboard](leaderboard.md) ranks the methods on five sets. Each entry below repeats its \
gain there over the chosen epoch of `ce`, in points of test accuracy."""

SHARED = """\
## Options of every method

The defaults of `epochs`, `batch_size`, `learning_rate`, `weight_decay` and `augmentation` follow \
the inputs and the device. Where a method has an option of the same name, write `recipe.NAME` for \
the one below."""


def render(leaderboard: Path = LEADERBOARD) -> str:
    everything = list(records().values())
    results, tried = _results(leaderboard), _experiments()
    others = [record for record in systems().values() if not isinstance(record, MethodRecord)]
    families = {f: among for f in Family if (among := [r for r in everything if r.family is f])}
    parts = [INTRODUCTION.format(count=len(everything), others=len(others))]
    parts.append(
        _plain_table(
            ["Branch", "Family", "Approach", "Methods"],
            [
                [FAMILIES[f][0], f"[{f}](#{f.replace(' ', '-')})", FAMILIES[f][1], _names(among)]
                for f, among in families.items()
            ],
        )
    )
    parts += [ADVICE, _plain_table(["If", "Look at"], _advice(everything)), CAUTIONS]
    if len(results):
        parts.append(MEASURED)
    shared = [[f"`{o['name']}`", _meaning(o)] for o in described_options(Recipe)]
    parts += [SHARED, _plain_table(["Option", "Meaning"], shared)]
    for family, among in groupby([*everything, *others], lambda record: record.family):
        parts += [f"## {family.capitalize()}", *(_entry(one, results, tried) for one in among)]
    return "\n\n".join(parts) + "\n"


def _advice(everything: list[MethodRecord]) -> list[list[str]]:
    free = [record for record in everything if not record.needs]
    situations = {
        "Time is short, and errors are scattered": [
            r for r in free if r.family is Family.LOSSES and r.passes <= 1
        ],
        "Certain classes are mistaken for certain others": [
            r for r in free if r.family is Family.DATA and "class-conditional" in r.designed_for
        ],
        "Hard rows are the ones mislabelled": [
            r for r in free if "instance-dependent" in r.designed_for
        ],
        "People or the web gave the labels": [r for r in free if "real" in r.designed_for],
    }
    situations |= {f"You have {need}": [r for r in everything if need in r.needs] for need in Need}
    return [[situation, _names(among)] for situation, among in situations.items() if among]


def _entry(record: SystemRecord, results: pd.DataFrame, tried: dict[str, str]) -> str:
    settings = " ".join(
        f"`{o['name']}={json.dumps(o['default'], ensure_ascii=False)}` {_meaning(o)}".strip()
        for o in described_options(record.method)
    )
    lines = {
        "Paper": f"{record.paper.rstrip('.')}. {record.source}",
        "Use": f"`{public_name(record)}`. {facts(record)}",
        "Options": settings,
        "Departures": " ".join(record.departures) or "None.",
        "Experiment": tried.get(record.name),
        "Measured": _measured(results, record.name),
    }
    items = "\n".join(f"- **{title}:** {text}" for title, text in lines.items() if text)
    return f"### {record.name}\n\n{record.idea}\n\n{items}"


def _experiments() -> dict[str, str]:
    described, results = {}, experiments.results()
    for name, experiment in experiments.everything().items():
        if (runs := results[results["name"] == name]).empty:
            continue
        leads = (runs["score"] - runs["baseline"]) * (1 if experiment.higher_is_better else -1)
        verdict = f"It is ahead on {(leads > 0).sum()} of {len(leads)} seeds."
        verdict = verdict if leads.mean() > 0 else "**It does not beat this baseline.**"
        described[name] = (
            f"{experiment.setting.rstrip('.')}. {experiment.measure[0].upper()}"
            f"{experiment.measure[1:]}: {runs['score'].mean():.3f}, against "
            f"{runs['baseline'].mean():.3f} for {experiment.baseline}. {verdict} "
            f"{experiment.remark}"
        ).strip()
    return described


def _results(leaderboard: Path) -> pd.DataFrame:
    return pd.read_csv(leaderboard) if leaderboard.exists() else pd.DataFrame(columns=["method"])


def _measured(results: pd.DataFrame, name: str) -> str:
    runs = results[results["method"] == name]
    if runs.empty:
        return ""
    plain = results[results["method"] == "ce"].set_index("set")["accuracy"]
    gains = (f"{run.set} {100 * (run.accuracy - plain[run.set]):+.1f}" for run in runs.itertuples())
    return f"{', '.join(gains)}; time {runs['cost'].median():.1f}× ce."


def _meaning(option: dict) -> str:
    choices = ", ".join(f"`{choice}`" for choice in option["choices"])
    return option["meaning"] + (f" One of {choices}." if choices else "")


def _names(among: list[MethodRecord]) -> str:
    return ", ".join(f"[{r.name}](#{r.name})" + "\\*" * r.judges_rows for r in among)


def _plain_table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


if __name__ == "__main__":
    with atomic_file(PAGE) as draft:
        draft.write_text(render(), encoding="utf-8")
