"""An audit as a folder: three files for people, and the state that restores it."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath
from labelsieve.data import Inputs
from labelsieve.estimation.crowd import Crowd
from labelsieve.io import storage
from labelsieve.io.label_json import labels_to_json
from labelsieve.io.writing import object_column, write_results
from labelsieve.results.answers import packed, unpacked
from labelsieve.results.decisions import Decisions, merged_for_saving, with_stored_decisions
from labelsieve.results.inheriting import inheriting
from labelsieve.results.label_model import Arrays, LabelModel
from labelsieve.results.packing import objects, pack_frame, unpack_frame
from labelsieve.results.previews import make_previews
from labelsieve.results.record import FORMAT_VERSION, Record
from labelsieve.results.report import illustrated, render_report
from labelsieve.results.review_log import ReviewLog
from labelsieve.results.reviewing import with_only_reviews, with_only_votes
from labelsieve.results.splits import SplitFindings
from labelsieve.results.vote_log import VoteLog
from labelsieve.results.votes import ModelVotes

KIND = "audit"
ISSUES, SUMMARY, REPORT = "issues.csv", "summary.json", "report.html"
ANNOTATORS, PARTS = "annotators.csv", "parts.csv"

_JSON_FIELDS = (
    "noise_rate",
    "conclusive",
    "conflicting_duplicates",
    "outliers",
    "unreadable",
    "columns",
    "source",
)
_ARRAY_FIELDS = {
    "codes": "codes",
    "trusted": "trusted",
    "groups": "units",
}  # and their stored names
_LEAST_LISTED = 0.05  # a part's probability of error, for parts.csv
_EVIDENCE, _CROWD = "evidence/", "crowd/"

# From the stored config and arrays, and the given labels. Only the task knows how.
Unpack = Callable[[dict[str, Any], Arrays, np.ndarray], LabelModel]


def save_audit(
    record: Record, folder: StrPath, unpack: Unpack, inputs: Inputs | None = None
) -> Record:
    """Returns what was saved: the audit, with any decisions that the folder already held.

    From `inputs`, the report gets excerpts of the rows that reviews have brought to the top.
    """
    if earlier := _earlier_audit(folder, unpack):
        record = inheriting(record, earlier)
    stored = (log := VoteLog(folder, record)).read()
    record = with_only_votes(record, stored | record.votes)
    merged, record_reviews = merged_for_saving(record, folder)
    if inputs is not None and merged.reviews:
        shown = merged.rows, merged.conflicting_duplicates, merged.outliers, merged.reviews
        also = illustrated(merged.near_duplicates, merged.defects)
        previews = make_previews(inputs, *shown, merged.kind.preview_side, also)
        merged = replace(merged, previews=previews)
    _write(merged, folder)
    record_reviews()
    if unstored := dict(one for one in merged.votes.cast.items() if one not in stored.cast.items()):
        log.append(ModelVotes(unstored))
    return merged


def _earlier_audit(folder: StrPath, unpack: Unpack) -> Record | None:
    """The one about to be replaced. Without a log, it holds the only copy of its reviews."""
    try:
        earlier = _read(folder, unpack)
    except InputError:  # there is none, or it cannot be read
        return None
    if not ReviewLog(folder).size():
        Decisions(folder, earlier).adopt_saved()
    return with_stored_decisions(earlier, folder)


def _write(record: Record, folder: StrPath) -> None:
    summary, issues = record.summary(), record.issues()
    twins = record.by_split.twins if record.by_split else None
    page = render_report(
        summary, issues, record.codes, record.previews, record.model, record.reviews, twins
    )
    parts = record.model.parts(record.rows, _LEAST_LISTED)
    # The state is the first audit and the answers, from which loading works out the rest.
    answered, answers = packed(record.reviews, record.classes)
    reviews = {"reviews": answered, "picked": np.array(sorted(record.picked), np.int64)}
    record = record.without_reviews()
    interval = record.noise_rate_interval
    arrays = {key: getattr(record, name) for name, key in _ARRAY_FIELDS.items()} | reviews
    arrays |= {_EVIDENCE + name: array for name, array in record.evidence.items()}
    config = {name: getattr(record, name) for name in _JSON_FIELDS} | {
        "noise_rate_interval": interval and [*map(float, interval)],
        "warnings": record.warnings,
        "near_duplicates": record.near_duplicates,
        "defects": record.defects,
        "check": record.check,
        "task": record.kind.task,
        "classes": labels_to_json(record.classes),
        "labels": record.kind.form(),
        **answers,
        "ids": labels_to_json(record.ids),
        "previews": record.previews,
        "rows": pack_frame(record.rows, arrays),
        **record.model.pack(arrays),
    }
    if record.by_split:
        config["splits"] = record.by_split.pack(arrays)
    if record.crowd:
        config["annotators"] = labels_to_json(record.crowd.names)
        arrays |= {_CROWD + k: array for k, array in vars(record.crowd).items() if k != "names"}
    with storage.atomic_folder(folder, KIND, FORMAT_VERSION) as staging:
        for name in (name for name in ("given", "suggested") if issues[name].dtype == object):
            issues[name] = object_column(map(record.kind.in_lists, issues[name].tolist()))
        write_results(issues.round({"error_probability": 6}), staging / ISSUES)
        if parts is not None:
            write_results(parts.round({"error_probability": 6}), staging / PARTS)
        if record.crowd:
            write_results(record.crowd.table().round(4).reset_index(), staging / ANNOTATORS)
        (staging / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
        (staging / REPORT).write_bytes(page.encode(errors="replace"))
        storage.write_bundle(staging, config, arrays)


def load_record(folder: StrPath, unpack: Unpack) -> Record:
    """Restore a saved audit, with all decisions. Its CSV, summary and report are not read."""
    return with_stored_decisions(_read(folder, unpack), folder)


def _read(folder: StrPath, unpack: Unpack) -> Record:
    bundle = storage.load_bundle(folder, KIND, FORMAT_VERSION)
    config, arrays = bundle.config, bundle.arrays
    try:
        interval, rows = config["noise_rate_interval"], unpack_frame(config["rows"], arrays)
        first = Record(
            **{name: config[name] for name in _JSON_FIELDS},
            **{name: arrays[key] for name, key in _ARRAY_FIELDS.items()},  # type: ignore[arg-type]
            rows=rows,
            model=unpack(config, arrays, rows["given"].to_numpy(object)),
            noise_rate_interval=tuple(interval) if interval else None,
            ids=objects(config["ids"]),
            warnings=tuple(config["warnings"]),
            near_duplicates=config.get("near_duplicates", ()),  # format 1 has none
            defects=config.get("defects", {}),
            by_split=SplitFindings.unpack(config["splits"], arrays) if "splits" in config else None,
            check=config.get("check"),
            crowd=_unpack_crowd(config["annotators"], arrays) if "annotators" in config else None,
            previews={int(position): shown for position, shown in config["previews"].items()},
            evidence={
                name.removeprefix(_EVIDENCE): array
                for name, array in arrays.items()
                if name.startswith(_EVIDENCE)
            },
        )
        first = replace(first, votes=VoteLog(folder, first).read())
        reviews = unpacked(arrays["reviews"], first.classes, config)
        return with_only_reviews(first, reviews, arrays.get("picked", np.empty(0)).tolist())
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"The audit in {folder} is damaged ({error!r}). Run it again.") from error


def _unpack_crowd(names: Any, arrays: Arrays) -> Crowd:
    own = {k.removeprefix(_CROWD): array for k, array in arrays.items() if k.startswith(_CROWD)}
    return Crowd(objects(names), **own)
