"""An audit as a folder: three files for people, and the state that restores it."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath
from labelsieve.data import Inputs
from labelsieve.io import storage
from labelsieve.io.label_json import labels_from_json, labels_to_json
from labelsieve.io.writing import write_results
from labelsieve.learners.top_probabilities import TopProbabilities
from labelsieve.results.answers import packed, unpacked
from labelsieve.results.decisions import Decisions, merged_for_saving, with_stored_decisions
from labelsieve.results.inheriting import inheriting
from labelsieve.results.previews import make_previews
from labelsieve.results.record import FORMAT_VERSION, AuditResult
from labelsieve.results.report import render_report
from labelsieve.results.review_log import ReviewLog
from labelsieve.tasks.classification.crowd import Crowd
from labelsieve.tasks.classification.transitions import ENTRIES, as_entries, as_matrix, as_table

KIND = "audit"
ISSUES, SUMMARY, REPORT = "issues.csv", "summary.json", "report.html"
ANNOTATORS = "annotators.csv"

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
_EVIDENCE, _CROWD = "evidence/", "crowd/"

Arrays = dict[str, np.ndarray]


def save_audit(result: AuditResult, folder: StrPath, inputs: Inputs | None = None) -> AuditResult:
    """Returns what was saved: the audit, with any decisions that the folder already held.

    From `inputs`, the report gets excerpts of the rows that reviews have brought to the top.
    """
    if earlier := _earlier_audit(folder):
        result = inheriting(result, earlier)
    merged, record_reviews = merged_for_saving(result, folder)
    if inputs is not None and merged.reviews:
        shown = merged.rows, merged.conflicting_duplicates, merged.outliers, merged.reviews
        merged = replace(merged, previews=make_previews(inputs, *shown))
    _write(merged, folder)
    record_reviews()
    return merged


def _earlier_audit(folder: StrPath) -> AuditResult | None:
    """The one about to be replaced. Without a log, it holds the only copy of its reviews."""
    try:
        earlier = _read(folder)
    except InputError:  # there is none, or it cannot be read
        return None
    if not ReviewLog(folder).size():
        Decisions(folder, earlier).adopt_saved()
    return with_stored_decisions(earlier, folder)


def _write(result: AuditResult, folder: StrPath) -> None:
    summary, issues = result.summary(), result.issues()
    page = render_report(summary, issues, result.codes, result.previews, result.reviews)
    # The state is the first audit and the answers, from which loading works out the rest.
    reviews = {
        "reviews": packed(result.reviews, result.classes),
        "picked": np.array(sorted(result.picked), np.int64),
    }
    new_classes = labels_to_json(result.new_classes)
    result = result.without_reviews()
    arrays = {key: getattr(result, name) for name, key in _ARRAY_FIELDS.items()} | reviews
    arrays |= {_EVIDENCE + name: array for name, array in result.evidence.items()}
    config = {name: getattr(result, name) for name in _JSON_FIELDS} | {
        "noise_rate_interval": result.summary()["noise_rate_interval"],
        "warnings": result.warnings,
        "near_duplicates": result.near_duplicates,
        "classes": labels_to_json(result.classes),
        "new_classes": new_classes,
        "ids": labels_to_json(result.ids),
        "previews": result.previews,
        "rows": _pack_frame(result.rows, arrays),
        "transition": _pack_axes(result.transition, arrays),
    }
    arrays |= _pack_by_class(result)
    if result.crowd:
        config["annotators"] = labels_to_json(result.crowd.names)
        arrays |= {_CROWD + k: array for k, array in vars(result.crowd).items() if k != "names"}
    with storage.atomic_folder(folder, KIND, FORMAT_VERSION) as staging:
        write_results(issues.round({"error_probability": 6}), staging / ISSUES)
        if result.crowd:
            write_results(result.crowd.table().round(4).reset_index(), staging / ANNOTATORS)
        (staging / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
        (staging / REPORT).write_bytes(page.encode(errors="replace"))
        storage.write_bundle(staging, config, arrays)


def load_audit(folder: StrPath) -> AuditResult:
    """Restore a saved audit, with all decisions. Its CSV, summary and report are not read."""
    return with_stored_decisions(_read(folder), folder)


def _read(folder: StrPath) -> AuditResult:
    bundle = storage.load_bundle(folder, KIND, FORMAT_VERSION)
    config, arrays = bundle.config, bundle.arrays
    try:
        interval = config["noise_rate_interval"]
        first = AuditResult(
            **{name: config[name] for name in _JSON_FIELDS},
            **{name: arrays[key] for name, key in _ARRAY_FIELDS.items()},  # type: ignore[arg-type]
            rows=_unpack_frame(config["rows"], arrays),
            **_unpack_by_class(_unpack_axes(config["transition"], arrays), arrays),
            noise_rate_interval=tuple(interval) if interval else None,
            classes=tuple(labels_from_json(config["classes"])),
            ids=_objects(config["ids"]),
            warnings=tuple(config["warnings"]),
            near_duplicates=config.get("near_duplicates", ()),  # format 1 has none
            crowd=_unpack_crowd(config["annotators"], arrays) if "annotators" in config else None,
            previews={int(position): shown for position, shown in config["previews"].items()},
            evidence={
                name.removeprefix(_EVIDENCE): array
                for name, array in arrays.items()
                if name.startswith(_EVIDENCE)
            },
        )
        new_classes = labels_from_json(config.get("new_classes", ()))
        reviews = unpacked(arrays["reviews"], first.classes, new_classes)
        return first.with_reviews(reviews, arrays.get("picked", ()))
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"The audit in {folder} is damaged ({error!r}). Run it again.") from error


def _pack_by_class(result: AuditResult) -> Arrays:
    """The probabilities and the transition matrix, each whole or as the entries that it lists."""
    probabilities, transition = result.probabilities, as_matrix(result.transition)
    if isinstance(probabilities, TopProbabilities):
        arrays = {"probabilities": probabilities.values, "shortlists": probabilities.classes}
    else:
        arrays = {"probabilities": probabilities}
    if isinstance(transition, np.ndarray):
        return arrays | {"transition": transition}
    return arrays | {f"transition/{name}": part for name, part in as_entries(transition).items()}


def _unpack_by_class(axes: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    classes, values, transition = (
        len(axes["index"]),
        arrays["probabilities"],
        arrays.get("transition"),
    )
    if transition is None:
        true, given, shares = (arrays[f"transition/{name}"] for name in ENTRIES)
        transition = sparse.csr_array((shares, (true, given)), (classes, classes))
    listed = arrays.get("shortlists")
    return {
        "probabilities": values if listed is None else TopProbabilities(listed, values, classes),
        "transition": as_table(transition, **axes),
    }


def _unpack_crowd(names: Any, arrays: Arrays) -> Crowd:
    own = {k.removeprefix(_CROWD): array for k, array in arrays.items() if k.startswith(_CROWD)}
    return Crowd(_objects(names), **own)


def _pack_frame(frame: pd.DataFrame, arrays: Arrays) -> dict[str, Any]:
    values = [_pack_values(frame[name], arrays) for name in frame.columns]
    return _pack_axes(frame, arrays) | {"values": values}


def _unpack_frame(record: dict[str, Any], arrays: Arrays) -> pd.DataFrame:
    frame = pd.concat([_unpack_values(values, arrays) for values in record["values"]], axis=1)
    axes = _unpack_axes(record, arrays)
    return frame.set_axis(axes["index"]).set_axis(axes["columns"], axis=1)


def _pack_axes(frame: pd.DataFrame, arrays: Arrays) -> dict[str, Any]:
    return {axis: _pack_index(getattr(frame, axis), arrays) for axis in ("index", "columns")}


def _unpack_axes(record: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    return {axis: _unpack_index(record[axis], arrays) for axis in ("index", "columns")}


def _pack_index(index: pd.Index, arrays: Arrays) -> dict[str, Any]:
    record: dict[str, Any] = {"names": labels_to_json(index.names)}
    if isinstance(index, pd.RangeIndex):
        return record | {"range": [index.start, index.stop, index.step]}
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    return record | {
        "levels": [_pack_values(level, arrays) for level in levels],
        "regular": getattr(index, "freq", None) is not None,
    }


def _unpack_index(record: dict[str, Any], arrays: Arrays) -> pd.Index:
    names = list(labels_from_json(record["names"]))
    if "range" in record:
        return pd.RangeIndex(*record["range"], name=names[0])
    levels = [_unpack_values(level, arrays) for level in record["levels"]]
    if len(levels) > 1:
        return pd.MultiIndex.from_arrays(levels, names=names)
    index = pd.Index(levels[0], dtype=levels[0].dtype, tupleize_cols=False)
    if record["regular"] and isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        index = type(index)(index, freq="infer")
    index.name = names[0]
    return index


def _pack_values(values: pd.Series | pd.Index, arrays: Arrays) -> dict[str, Any]:
    """Python objects go to JSON. Arrow keeps any other dtype, as bytes added to `arrays`."""
    if values.dtype == object:
        return {"objects": labels_to_json(values)}
    if isinstance(values.dtype, pd.CategoricalDtype):
        return {
            "categories": _pack_values(values.dtype.categories, arrays),
            "codes": _pack_values(pd.Series(values.array.codes), arrays),
            "ordered": values.dtype.ordered,
        }
    key = f"arrow/{len(arrays)}"
    stream = pa.ipc.serialize_pandas(pd.DataFrame({"values": values.array}))
    arrays[key] = np.frombuffer(stream, dtype=np.uint8)
    return {"arrow": key}


def _unpack_values(record: dict[str, Any], arrays: Arrays) -> pd.Series:
    if "objects" in record:
        return pd.Series(_objects(record["objects"]), dtype=object)
    if "categories" in record:
        codes, categories = (_unpack_values(record[k], arrays) for k in ("codes", "categories"))
        dtype = pd.CategoricalDtype(pd.Index(categories, dtype=categories.dtype), record["ordered"])
        return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype))
    return (
        pa.ipc.deserialize_pandas(arrays[record["arrow"]].tobytes())["values"].rename(None).copy()
    )


def _objects(encoded: Any) -> np.ndarray:
    return np.fromiter(labels_from_json(encoded), dtype=object)
