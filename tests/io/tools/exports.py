"""Files as Label Studio 1.23 and doccano 1.8 export them."""

import csv
import json
from pathlib import Path
from zipfile import ZipFile

FORMS = ("export.json", "min.json", "export.csv")
STAMP = {"created_at": "2026-01-01T10:00:00Z", "updated_at": "2026-01-01T10:00:00Z"}


def result(value, control="kind", **rest):
    kind = [key for key in value if key not in ("start", "end", "text")][-1]
    return {"from_name": control, "to_name": "shown", "type": kind, "value": value, **rest}


def choice(*names, control="kind"):
    return [result({"choices": list(names)}, control)]


def annotation(results, by=1, **rest):
    return {"completed_by": by, "result": results, "was_cancelled": False, "lead_time": 2.5} | rest


def write_studio(name, tasks):
    """`tasks` are pairs of data and annotations."""
    numbers = iter(range(1, 10**6))
    tasks = [
        {"id": 500 + n, "annotations": [a | {"id": next(numbers)} for a in own], "data": data}
        | {"predictions": [], "project": 1}
        for n, (data, own) in enumerate(tasks)
    ]
    lines = tasks if Path(name).name == FORMS[0] else [one for t in tasks for one in _flat(t)]
    if str(name).endswith(".json"):
        Path(name).write_text(json.dumps(lines, indent=1))
        return Path(name)
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        keys = sorted({key for line in lines for key in line})
        writer = csv.DictWriter(file, keys, quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        for line in lines:
            writer.writerow(
                {k: json.dumps(c) if type(c) in (dict, list) else c for k, c in line.items()}
            )
    return Path(name)


def _flat(task):
    live = [one for one in task["annotations"] if not one.get("was_cancelled")]
    for one in reversed(live) if task["annotations"] else [{}]:
        line, controls = task["data"] | {"id": task["id"]}, {}
        for own in (own for own in one.get("result", ()) if "value" in own):
            sizes = {key: own[key] for key in own if key.startswith("original")}
            controls.setdefault(own["from_name"], []).append(own["value"] | sizes)
        for control, values in controls.items():
            names = values[0].get("choices")
            line[control] = values if names is None else values[0] if names[1:] else names[0]
        about = {"annotator": one.get("completed_by"), "annotation_id": one.get("id")}
        yield line | about | STAMP | {"lead_time": one.get("lead_time")}


def write_doccano(name, files, suffix=".jsonl"):
    """`files` has each annotator's lines. `name` is a folder or a zip."""
    folder = Path(str(name).removesuffix(".zip"))
    folder.mkdir()
    for annotator, lines in files.items():
        with (folder / f"{annotator}{suffix}").open("w", newline="", encoding="utf-8") as file:
            lines = [line | {"Comments": []} for line in lines]
            if suffix == ".jsonl":
                file.writelines(json.dumps(line) + "\n" for line in lines)
            elif lines:
                csv.writer(file).writerow(lines[0])
                joined = (
                    ["#".join(c) if type(c) is list else c for c in a.values()] for a in lines
                )
                csv.writer(file).writerows(joined)
    if folder != Path(name):
        with ZipFile(name, "w") as archive:
            for file in sorted(folder.iterdir()):
                archive.write(file, file.name)
    return Path(name)
