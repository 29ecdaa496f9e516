"""The table's lines. A name is `INPUT.WHAT`, and each command runs in its input's folder."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.timings.inputs import INPUTS

OURS = "benchmarks.timings.programs"


@dataclass(frozen=True)
class Line:
    command: str  # follows `python -m`
    peer: str = "pandas_copy"  # a function of peers.py, or another line of the same input
    after: str = ""  # the line whose output it reads
    sizes: tuple[int, ...] = ()  # by default the input's rows, and ten times as many
    warm: bool = False  # it gets the cache that `after` left


_PEERS = {
    **{
        name: f"datalab_{name}" for name in ("table", "texts", "images", "regression", "multilabel")
    },
    **dict.fromkeys(("tokens", "preference"), "minilm_alone"),
    **dict.fromkeys(("boxes", "masks"), "dinov2_alone"),
    "sounds": "pandas_copy",
}
_EMBEDDING = {"texts": "minilm_alone", "images": "dinov2_alone", "multilabel": "minilm_alone"}
_NO_ENCODER = {  # words or pixels alone, to time a task without its embedding
    **dict.fromkeys(("multilabel", "tokens", "preference"), "--text-encoder none"),
    **dict.fromkeys(("boxes", "masks"), "--image-encoder pixels"),
}


def _commands(name: str) -> Iterator[tuple[str, Line]]:
    file, peer = INPUTS[name].file, _PEERS[name]
    data, out = f"{file} --label label --task {INPUTS[name].task}", file.replace("data", "out")
    audit = "no-encoder" if name in _NO_ENCODER else "audit"  # the cheapest for others to build on
    kept = "audit" if audit == "audit" else "out"
    yield "audit", Line(f"labelsieve audit {data} --out {kept}", peer)
    yield "fast", Line(f"labelsieve audit {data} --effort fast --out out", peer)
    if name in _NO_ENCODER:
        yield "no-encoder", Line(f"labelsieve audit {data} {_NO_ENCODER[name]} --out audit")
    yield "review", Line(f"{OURS} review", after=audit)
    yield "apply", Line(f"labelsieve apply audit --accept-above 0.5 --out {out}", after=audit)
    if name not in ("boxes", "masks"):
        plain = "lightgbm_fit" if name in ("table", "regression") else _EMBEDDING.get(name, peer)
        yield "train", Line(f"labelsieve train {data} --out model", plain)
        yield "predict", Line(f"labelsieve predict model {file} --out {out}", plain, "train")
    if name in ("texts", "images"):
        again = "labelsieve audit changed.csv --label label --out out"
        yield "again", Line(again, "audit", "audit", warm=True)
    if name in ("table", "texts", "images"):
        yield "check", Line("labelsieve check model batch.csv --out out", after="train")
        yield "export", Line("labelsieve export model --out out", after="train")


def _call(statement: str, peer: str = "", after: str = "", repeats: int = 1) -> Line:
    return Line(f"{OURS} call '{statement}' {repeats}", peer, after)


_DATA = "data.csv --label label --out out"
_TABLE = {
    "thorough": Line(f"labelsieve audit {_DATA} --effort thorough", "audit"),
    "method": Line(f"labelsieve train {_DATA} --method co-teaching", "lightgbm_fit"),
    "positive": Line(f"labelsieve train {_DATA} --positive '>50K'", "lightgbm_fit"),
    "corrupt": Line(f"labelsieve corrupt {_DATA}.csv --noise symmetric:0.2"),
    "bench": Line(f"labelsieve bench --data {_DATA} --noise symmetric:0.2 --method ce --seeds 1"),
    "evaluate": Line("labelsieve evaluate audit --predictions gold.csv", after="audit"),
    "tasks": Line("labelsieve tasks audit --to label-studio --out tasks.json", after="audit"),
    "decisions": Line(f"{OURS} decisions", after="tasks"),
    "ask": Line(f"{OURS} ask", after="audit"),
    **{name: Line(f"labelsieve {name}", sizes=(2000,)) for name in ("--help", "methods", "demo")},
    # The calls that are not named here do the work of a command above.
    "audit()": _call("audit(X, y)", "lightgbm_fit"),
    "fit()": _call("RobustClassifier().fit(X, y)", "lightgbm_fit"),
    "load()": _call('load("model")', after="train"),
    "model.save()": _call('model.save("out")', after="train"),
    "predict_proba()": _call("model.predict_proba(X)", "lightgbm_all_rows", "train"),
    "one-row": _call("model.predict_proba(row)", "lightgbm_one_row", "train", 200),
    "load_audit()": _call('load_audit("audit")', after="audit"),
    **{
        f"{statement.partition('(')[0]}()": _call(f"result.{statement}", after="audit")
        for statement in (
            'save("out")',
            "next_to_review(20)",
            "with_reviews(gold[:100].to_dict())",
            "with_votes(gold[:500].to_dict())",
            "similar(0)",
            "true_accuracy(gold)",
        )
    },
}
LINES = {
    **{f"{name}.{what}": line for name in _PEERS for what, line in _commands(name)},
    **{f"table.{what}": line for what, line in _TABLE.items()},
    "letters.audit": Line(f"labelsieve audit {_DATA}", "datalab_table"),
    "letters.fast": Line(f"labelsieve audit {_DATA} --effort fast", "datalab_table"),
    "texts.thorough": Line(f"labelsieve audit {_DATA} --effort thorough", "", sizes=(500, 5000)),
    "texts.first": Line(f"{OURS} first_prediction", "minilm_one_text", "train", sizes=(300,)),
    "features.audit()": _call("audit(features, y)", "datalab_features"),
}
LINES = dict(sorted(LINES.items(), key=lambda item: list(INPUTS).index(item[0].split(".")[0])))


def sizes(name: str) -> dict[str, int]:
    rows = INPUTS[name.split(".")[0]].rows
    return dict(zip(("small", "large"), LINES[name].sizes or (rows, 10 * rows), strict=False))
