"""Choose what the page shows. Every list is cut to a limit, so its size is bounded."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from labelsieve.data import LabelKind
from labelsieve.data.dataset import media_name
from labelsieve.estimation.estimates import MIN_SAMPLE
from labelsieve.results.label_model import LabelModel

MAX_SUSPECTS = 200  # of undecided rows, and as many decided ones
MAX_DUPLICATE_GROUPS = 12
MAX_COPIES = 6
MAX_OTHER_ROWS = 24  # of rows that fit no class, and of unreadable rows
MAX_DEFECTIVE = 8  # rows with each defect
MAX_ALIKE = 2  # rows whose inputs are shown, of a group of near copies
MAX_COLUMNS = 100
MAX_WARNINGS = 30
MAX_NAME = 200  # characters of a label
_NARROW = 0.05  # an interval that needs no more answers
_FEWEST_ANSWERS = 40

Preview = dict[str, Any]  # see `labelsieve.results.previews`


def shorten(value: object, limit: int = 60) -> str:
    text = str(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def shorten_apart(texts: Mapping[str, str], limit: int) -> list[list[str]]:
    """Names and texts. Long ones that start alike are shown from just before they differ."""
    shown = []
    for name, text in texts.items():
        rivals = [one for one in texts.values() if one != text and max(len(one), len(text)) > limit]
        starts = (os.path.commonprefix([text, one]) for one in rivals)  # noqa: RUF071 - no paths
        if (shared := max(map(len, starts), default=0)) > limit // 2:
            text = f"…{text[shared - limit // 4 :]}"
        shown.append([name, shorten(text, limit)])
    return shown


def suggestion(kind: LabelKind, cell: Any, limit: int = 60) -> str:
    """A row that was dropped in review has none."""
    return "(dropped)" if pd.isna(cell) is True else shorten(kind.show(cell), limit)


def verdict(summary: Mapping[str, Any]) -> str:
    """The finding in one sentence."""
    if summary.get("labelled") == 0:
        return "No row has a label to check, so each got a suggestion."
    if "labelled" in summary and summary.get("unjudged") == summary["labelled"]:
        return "No label could be judged: the model has not seen these classes, or such rows."
    if not summary["conclusive"]:
        return "The audit cannot tell which labels are wrong: the inputs say too little about them."
    flagged, rows, interval = summary["flagged"], summary["rows"], summary["noise_rate_interval"]
    share = f"About {summary['noise_rate']:.1%} of the labels look wrong"
    if interval and interval[1] - interval[0] >= 0.001:
        low, high = interval
        span = f"Between {low:.1%} and {high:.1%}" if low >= 0.001 else f"Up to {high:.1%}"
        share = f"{span} of the labels look wrong"
    count = f"{flagged:,}" if flagged else "none"
    verb = "is" if flagged < 2 else "are"
    return f"{share}; {count} of the {rows:,} rows {verb} flagged."


def caveat(summary: Mapping[str, Any], how: Callable[[int], str]) -> str:
    """How far the noise rate can be relied on. `how` says how to give so many answers."""
    if summary.get("labelled") == 0:
        return ""
    if (interval := summary["noise_rate_interval"]) is None:
        return (
            "Until rows are reviewed, the rate covers only errors that a model can see; labels "
            "that are wrong in a consistent way can go unnoticed."
        )
    low, high = interval
    source = "the reviewed rows and the audit" if summary["reviewed"] else "the labels alone"
    said = f"That is a 90% interval from {source}, with {summary['noise_rate']:.1%} expected. "
    if summary.get("unjudged") and not summary["reviewed"]:
        said = f"That allows for the labels that the model cannot judge: {summary['unjudged']:,}. "
    said = said if summary["conclusive"] else ""
    if not (answers := answers_to_halve(low, high, summary["rows"] - summary["reviewed"])):
        return said.strip()
    why = "" if summary["reviewed"] else "Wrong labels and hard rows can look alike. "
    aim = "halve the range" if summary["conclusive"] else "measure the noise"
    return f"{said}{why}About {answers:,} answers would {aim}: {how(answers)}"


def split_rate(split: Mapping[str, Any]) -> str:
    if split["noise_rate"] is None:
        return "unknown (no labels)"
    low, high = split["noise_rate_interval"]
    if split["noise_rate"] == low and high - low > _NARROW:
        return "unknown"
    return f"{split['noise_rate']:.1%} ({low:.1%} to {high:.1%})"


def about_judge(summary: Mapping[str, Any]) -> str:
    """Empty if no model has voted."""
    if not (judge := summary.get("judge")):
        return ""
    said = (
        f"The model {shorten(judge['model'])} voted on {judge['votes']:,} rows: it disputes "
        f"{judge['disputed']:,}, is unsure of {judge['unsure']:,}, and gave {judge['unusable']:,} "
        "unusable replies."
    )
    if not judge["measured"]:
        return f"{said} Its votes will count once people have answered {MIN_SAMPLE} of those rows."
    return f"{said} It matches {judge['right']:,} of {judge['checked']:,} answers by people."


def drift_lines(summary: Mapping[str, Any]) -> list[str]:
    """The verdict of a check and then each finding; none for an audit."""
    if summary.get("drift") is None:
        return ["Drift was not tested."] * ("drift" in summary)
    parts = [f"{name}s" for name in ("input", "label") if summary[f"{name}_drift"]]
    said = f"Drift in the {' and the '.join(parts)}."
    return [said if parts else "No drift from the training rows was found."] + [
        f"Rows {shorten(one['what'], 300)}: {one['share']:.1%}, against "
        f"{one['training_share']:.1%} in training."
        for one in summary["drift_findings"]
    ]


def answers_to_halve(low: float, high: float, rows: int) -> int:
    """0 for an interval that is narrow already.

    Halving takes three times the information that it holds. The queue gives about as much for each
    answer as a simple random sample, in which a 90% interval spans 3.3 standard errors. Of few
    `rows`, each answer also settles a part.
    """
    if high - low <= _NARROW or not rows:
        return 0
    middle = (low + high) / 2
    needed = 3 * middle * (1 - middle) * (3.3 / (high - low)) ** 2
    return min(max(10 * round(needed / (1 + needed / rows) / 10), _FEWEST_ANSWERS), rows)


def listed_rows(ranked: np.ndarray, flagged: np.ndarray, decided: Collection[int]) -> np.ndarray:
    """Those of the `ranked` rows that the list has room for. `flagged` is in their order.

    Flagged rows get room first, so that the list and the headline count the same rows.
    """
    order = np.argsort(~flagged, kind="stable")
    is_decided = np.isin(ranked[order], list(decided))
    chosen = [order[is_decided][:MAX_SUSPECTS], order[~is_decided][:MAX_SUSPECTS]]
    return ranked[np.sort(np.concatenate(chosen))]


def shown_positions(
    listed: np.ndarray, duplicates: Sequence[Sequence[int]], outliers: Sequence[int]
) -> list[int]:
    """The rows that the page shows as themselves."""
    firsts = [group[0] for group in duplicates[:MAX_DUPLICATE_GROUPS]]
    return sorted(map(int, {*listed, *firsts, *outliers[:MAX_OTHER_ROWS]}))


def illustrated(
    near_copies: Sequence[Sequence[int]], defects: Mapping[str, Sequence[int]]
) -> list[int]:
    """The further rows whose inputs the page shows."""
    alike = [row for group in near_copies[:MAX_DUPLICATE_GROUPS] for row in group[:MAX_ALIKE]]
    return alike + [row for rows in defects.values() for row in rows[:MAX_DEFECTIVE]]


def page_content(
    summary: Mapping[str, Any],
    issues: pd.DataFrame,
    codes: np.ndarray,
    previews: Mapping[int, Preview],
    model: LabelModel,
    decided: Collection[int],
    twins: np.ndarray | None,
) -> dict[str, Any]:
    by_row = issues.set_index("row", drop=False)

    def items(positions: Sequence[int]) -> list[dict[str, Any]]:
        records = by_row.loc[list(positions)].to_dict("records")
        return [_item(r, model, previews.get(r["row"]), r["row"] in decided) for r in records]

    leaks = (
        [] if twins is None else [(r, twins[r]) for r in summary["split_leaks"][:MAX_OTHER_ROWS]]
    )
    labelled = issues[issues["given"].notna()]
    listed = listed_rows(labelled["row"].to_numpy(), labelled["flagged"].to_numpy(bool), decided)
    return {
        "summary": summary,
        "verdict": verdict(summary),
        "caveat": caveat(summary, lambda _: "run “labelsieve review” on this report's folder."),
        "judge": about_judge(summary),
        "drift": drift_lines(summary),
        "unlabelled": int((codes < 0).sum()),
        "warnings": [shorten(text, 1000) for text in summary["warnings"][:MAX_WARNINGS]],
        "suspects": items(listed.tolist()),
        "duplicates": [
            {"size": len(group), "copies": items(_one_of_each_label_first(group, codes))}
            for group in summary["conflicting_duplicates"][:MAX_DUPLICATE_GROUPS]
        ],
        "near_copies": [
            {
                "size": len(group),
                "copies": items(_one_of_each_label_first(group, codes)),
                "alike": items(group[:MAX_ALIKE]),
            }
            for group in summary["near_duplicates"][:MAX_DUPLICATE_GROUPS]
        ],
        "splits": [
            split | {"name": name, "rate": split_rate(split)}
            for name, split in summary.get("splits", {}).items()
        ],
        "split_leaks": [items(pair) for pair in dict.fromkeys(map(tuple, map(sorted, leaks)))],
        "outliers": items(summary["outliers"][:MAX_OTHER_ROWS]),
        "unreadable": items(summary["unreadable"][:MAX_OTHER_ROWS]),
        "defects": [
            {"name": name, "size": len(rows), "rows": items(rows[:MAX_DEFECTIVE])}
            for name, rows in summary.get("defects", {}).items()
        ],
        "medium": media_name(summary["columns"].values()),
        "columns": [
            (shorten(name), shorten(use, 300))
            for name, use in list(summary["columns"].items())[:MAX_COLUMNS]
        ],
    }


def _item(
    record: Mapping[Any, Any], model: LabelModel, preview: Preview | None, decided: bool
) -> dict[str, Any]:
    kind = model.kind
    if preview and preview["images"]:
        overlay = model.overlay(record["row"], record["suggested"])
        preview = (
            preview | {"images": preview["images"][:1], "overlay": overlay} if overlay else preview
        )
    has_id = record["id"] is not None and str(record["id"]) != str(record["row"])
    unlabelled = pd.isna(record["given"]) is True
    judged = not (unlabelled or str(record["reason"]).startswith("Not judged"))
    given = "(no label)" if unlabelled else shorten(kind.show(record["given"]), MAX_NAME)
    return {
        "row": record["row"],
        "id": shorten(record["id"], 120) if has_id else "",
        "given": given,
        "suggested": suggestion(kind, record["suggested"], MAX_NAME),
        "decided": decided,
        "probability": record["error_probability"] if judged else None,
        "flagged": record["flagged"],
        "reason": shorten(record["reason"], 300) if isinstance(record["reason"], str) else "",
        "vote": shorten(vote, MAX_NAME)
        if isinstance(vote := record.get("model_vote"), str)
        else "",
        "preview": preview,
    }


def _one_of_each_label_first(group: Sequence[int], codes: np.ndarray) -> list[int]:
    repeats = pd.Series(codes[list(group)]).duplicated().to_numpy()
    return [group[i] for i in np.argsort(repeats, kind="stable")[:MAX_COPIES]]
