"""Store fixtures for the present format versions: `python tests/formats/make_fixtures.py`.

Run it after raising a version. Existing fixtures are never touched, since they stand for the
files that users already have.
"""

import json
import os
import shutil
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import labelsieve
from labelsieve.api import model_store as store
from labelsieve.cli import main
from labelsieve.io.storage import atomic_file
from labelsieve.results import record as result
from labelsieve.results import review_log, vote_log
from labelsieve.results.decisions import Decisions
from labelsieve.weak import store as weak_store

FIXTURES = Path(__file__).resolve().parent / "fixtures"
TEAMS = np.array(["billing", "delivery", "réparation"])
WORDS = [["invoice", "refund"], ["parcel", "late"], ["broken", "noise"]]
READING = "--label team --id ticket --text-encoder none"


def run(line):
    try:
        main(line.split())
    except SystemExit as stop:
        assert not stop.code, line


def tickets(count, seed):
    """Invented rows. A class shows in a threshold, a distance and a word, and so needs them all."""
    rng = np.random.default_rng(seed)
    truth = np.arange(count) % 3

    def hint():
        return np.where(rng.random(count) < 0.75, truth, rng.integers(3, size=count))

    angle, radius = rng.uniform(0, 2 * np.pi, count), 1 + hint() + rng.normal(0, 0.2, count)
    texts = [
        " ".join(rng.permutation([rng.choice(WORDS[k]), *rng.choice(filler, 6)]))
        for filler in [["my", "order", "is", "the", "help", "please", "again", "today"]]
        for k in hint()
    ]
    columns = {
        "ticket": [f"T-{seed}-{i}" for i in range(count)],
        "east": radius * np.cos(angle),
        "north": radius * np.sin(angle),
        "price": hint() + 3 * rng.integers(2, size=count) + rng.random(count),
        "channel": rng.choice(["mail", "phone", "chat", ""], count),
        "opened": np.datetime64("2024-01-01") + rng.integers(365, size=count),
        "message": texts,
        "team": TEAMS[(truth + (rng.random(count) < 0.1)) % 3],
    }
    return pd.DataFrame(columns).round(dict.fromkeys(["east", "north", "price"], 2)), truth


def make_models():
    tickets(12, seed=1)[0].to_csv("tickets.csv", index=False)
    for seed in range(3, 9):  # a model leaves out the learners that do not help it
        tickets(300, seed)[0].to_csv("training.csv", index=False)
        run(f"train training.csv {READING} --effort fast --out auto")
        stored = Path("auto/config.json").read_text()
        if all(f'["{name}", {{"type"' in stored for name in ("trees", "kernel", "words")):
            break
    else:
        raise SystemExit("No model has trees, a kernel and words. Change the data.")
    run(f"train training.csv {READING} --ignore message --method gce --epochs 8 --out named")
    Path("training.csv").unlink()
    for name in ("auto", "named"):
        run(f"predict {name} tickets.csv --id ticket --out {name}.csv")
    return {name: labelsieve.load(name).noise_rate_ for name in ("auto", "named")}


def make_check():
    tickets(90, seed=3)[0].to_csv("training.csv", index=False)
    run(f"train training.csv {READING} --ignore message --effort fast --out model")
    Path("training.csv").unlink()
    frame = tickets(30, seed=1)[0].assign(channel="fax").drop(columns="message")
    frame.loc[0, ["east", "north", "price", "team"]] = 50, 50, 500, "fraud"
    frame.to_csv("tickets.csv", index=False)
    result = labelsieve.check("model", frame)
    result.save("audit")
    return {"findings": result.drift_findings["what"].tolist()}


def make_weak_models():
    """One with a network, and one with the quick learners."""
    tickets(12, seed=1)[0].to_csv("tickets.csv", index=False)
    frame, truth = tickets(150, seed=3)
    frame["team"] = np.where((truth == 0) & (frame.index < 120), "billing", "")
    frame.to_csv("training.csv", index=False)
    methods = {"nnpu": "--network linear --ignore message", "elkan-noto": "--set weighted=false"}
    reading = f"{READING} --positive billing"
    for name, options in methods.items():
        run(f"train training.csv {reading} --method {name} {options} --out {name}")
        run(f"predict {name} tickets.csv --id ticket --out {name}.csv")
    Path("training.csv").unlink()
    return {name: labelsieve.load(name).prior_ for name in methods}


def make_audit():
    frame, truth = tickets(60, seed=2)
    frame.to_csv("tickets.csv", index=False)
    rng = np.random.default_rng(0)
    votes = [
        (row, name, TEAMS[(truth[row] + (rng.random() < slips)) % 3])
        for row in range(len(frame))
        for name, slips in (("a", 0.05), ("b", 0.15), ("c", 0.4))
    ]
    pd.DataFrame(votes, columns=["row", "annotator", "label"]).to_csv("votes.csv", index=False)
    run(f"audit tickets.csv {READING} --annotations votes.csv --effort fast --out first")
    first = labelsieve.load_audit("first")
    shutil.rmtree("first")

    # Relative paths name no machine, and lead to the data wherever the fixture is copied.
    options = first.source["options"] | {"annotations": "votes.csv"}
    source = first.source | {"path": "tickets.csv", "options": options}
    first = labelsieve.AuditResult(replace(first.record, source=source))
    first.with_reviews({0: "delivery", 1: "delivery", 2: labelsieve.DROP}).save("audit")
    log = Decisions("audit", first.record)  # what follows is in the log alone, as after a kill
    log.record({3: "réparation", 4: "billing"})
    log.record({1: None})
    log.record({6: labelsieve.NewClass("legal")}, picked=[6])
    log.record({0: "billing", 5: labelsieve.DROP}, "a-slip")
    log.undo("a-slip")
    run("apply audit --out corrected.csv")
    reviews = labelsieve.load_audit("audit").reviews
    return {
        "many_classes": make_audit_of_many_classes(),
        "rows": first.rows.to_dict("list"),
        "probabilities": first.probabilities.tolist(),
        "transition": first.transition.to_numpy().tolist(),
        "noise_rate": first.noise_rate,
        "annotators": first.annotators["quality"].to_dict(),
        "reviews": {first.ids[row]: repr(answer) for row, answer in reviews.items()},
    }


def make_audit_of_many_classes():
    """It keeps only each row's likeliest classes. Saved from Python, with numbers for labels."""
    rng, truth = np.random.default_rng(0), np.arange(150) % 30
    X = rng.normal(0, 3, (30, 6))[truth] + rng.normal(size=(150, 6))
    wide = labelsieve.audit(X, 10 * np.where(np.arange(150) < 8, truth + 1, truth))
    labelsieve.AuditResult(replace(wide.record, previews={})).save("many-classes")
    return {
        "suggested": wide.rows["suggested"].tolist(),
        "first_row": wide.probabilities[0].tolist(),
        "diagonal": wide.transition.to_numpy().diagonal().tolist(),
    }


def make_other_tasks():
    """A reviewed audit, a corrected copy and a model for numbers, and for sets of classes."""
    frame = tickets(60, seed=4)[0][["ticket", "east", "north", "price"]]
    tags = [
        ["high"] * (p > 3) + ["éast"] * (e > 0) for p, e in frame[["price", "east"]].values.tolist()
    ]
    labels = {
        "regression": (
            np.where(np.arange(60) < 4, -999, (9 * frame["price"] + frame["east"]).round()),
            12.5,
        ),
        "multilabel": (list(map("|".join, tags)), ["high", "éast"]),
    }
    frame = frame.round(2)
    return {t: make_task(t, frame.assign(y=y), answer) for t, (y, answer) in labels.items()}


def make_preferences():
    """Answers recur, so that the audit keeps their graph."""
    rng, texts = np.random.default_rng(0), tickets(16, seed=5)[0]["message"].to_numpy()
    a, b = rng.integers(16, size=(2, 90))
    y = np.where((a < b) ^ (np.arange(90) % 10 == 0), "a", "b")
    frame = pd.DataFrame({"ticket": range(90), "a": texts[a], "b": texts[b], "y": y})
    return make_task("preference", frame, "b", "--text-encoder none")


def make_masks():
    """From a user's own predictions, so that it needs no images."""
    truth = np.random.default_rng(0).integers(3, size=(20, 3, 3)).repeat(6, 1).repeat(6, 2)
    y = truth.copy()
    y[[0, 2], :6, :6] = (truth[[0, 2], :6, :6] + 1) % 3
    pd.DataFrame({"y": y.tolist()}).to_json("data.jsonl", orient="records", lines=True)
    first = labelsieve.audit(None, y, pred_probs=truth, task="masks", effort="fast")
    first.with_reviews({0: truth[0], 1: labelsieve.DROP}).save("audit")
    run("apply audit --data data.jsonl --accept-above 0.5 --out corrected.jsonl")
    return first.parts.to_dict("list")


def make_boxes():
    """From a user's own predictions, so that it needs no images."""
    truth = [
        [
            {"class": name, "x": row + 40 * i, "y": 9, "w": 20, "h": 30}
            for i, name in enumerate("aé")
        ]
        for row in range(20)
    ]
    y = [truth[0][:1], truth[1], [truth[2][0] | {"class": "é"}, truth[2][1]], *truth[3:]]
    pd.DataFrame({"y": y}).to_json("data.jsonl", orient="records", lines=True)
    own = [[box | {"score": 0.9} for box in boxes] for boxes in truth]
    first = labelsieve.audit(None, y, pred_probs=own, task="boxes")
    first.with_reviews({0: truth[0], 1: labelsieve.DROP}).save("audit")
    run("apply audit --data data.jsonl --accept-above 0.5 --out corrected.jsonl")
    return first.parts.to_dict("list")


def make_sound_model():
    """With its own untrained encoder, named by a relative path, and three clips."""
    import soundfile
    from transformers import WhisperConfig, WhisperModel

    sizes = {"layers": 1, "attention_heads": 1, "ffn_dim": 8}
    sizes = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()}
    sizes |= {"max_source_positions": 20, "max_target_positions": 1, "vocab_size": 1}
    tokens = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "decoder_start")}
    config = WhisperConfig(d_model=8, init_std=0.2, begin_suppress_tokens=None, **sizes, **tokens)
    WhisperModel(config).save_pretrained("encoder")

    rng, pitches = np.random.default_rng(0), np.tile([900, 1500, 2700], 20)
    heard = pitches * rng.uniform(0.3, 1.4, 60)  # so that no class is certain
    tones = np.sin(2 * np.pi * np.outer(heard, range(800)) / 8000)
    tones = tones / 2 + rng.normal(0, 0.05, tones.shape)
    with patch("labelsieve.features.sounds._lasting_name", str):
        model = labelsieve.RobustClassifier(audio_encoder="encoder", effort="fast")
        model.fit([{"array": tone, "sampling_rate": 8000} for tone in tones], pitches).save("model")
    clips = [f"{pitch}.flac" for pitch in pitches[:3]]
    for name, tone in zip(clips, tones, strict=False):
        soundfile.write(name, tone, 8000)
    return dict(zip(clips, model.predict_proba(clips).tolist(), strict=True))


def make_text_model():
    """A fine-tuned transformer, whose own folder is then removed."""
    from transformers import BertConfig, BertModel, BertTokenizerFast

    frame = tickets(60, seed=6)[0]
    words = sorted({*" ".join(frame["message"]).split()})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    BertTokenizerFast(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained("bert")
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 1, "max_position_embeddings": 16}
    config = BertConfig(vocab_size=len(tokens), hidden_size=8, intermediate_size=8, **sizes)
    BertModel(config).save_pretrained("bert")
    model = labelsieve.RobustClassifier("ce", network="bert", pretrained=True, epochs=3)
    model.fit(frame["message"].tolist(), frame["team"]).save("model")
    shutil.rmtree("bert")
    texts = frame["message"].tolist()[:3]
    return dict(zip(texts, model.predict_proba(texts).tolist(), strict=True))


def make_tokens():
    rng, words = np.random.default_rng(0), ["we", "met", "in", "today", "Zoë", "Ada", "Oslo"]
    codes, tags = rng.integers(7, size=(60, 5)), np.array([*"OOOO", "B-PER", "B-PER", "B-LOC"])
    y = tags[codes]
    y[::8, 0] = np.where(y[::8, 0] == "O", "B-LOC", "O")
    cells = {"words": map(" ".join, np.array(words)[codes]), "y": map(" ".join, y)}
    frame = pd.DataFrame({"ticket": range(60), **cells})
    return make_task("tokens", frame, ["B-PER", "I-PER", *"OOO"], "--text-encoder none")


def make_task(task, frame, answer, options=""):
    Path(task).mkdir()
    with chdir(task):
        frame.to_csv("data.csv", index=False)
        reading = f"--label y --id ticket --task {task} {options}"
        run(f"audit data.csv {reading} --effort fast --out first")
        first = labelsieve.load_audit("first").record
        shutil.rmtree("first")
        first = labelsieve.AuditResult(replace(first, source=first.source | {"path": "data.csv"}))
        first.with_reviews({0: answer, 1: labelsieve.DROP}).save("audit")
        run("apply audit --out corrected.csv")
        run("train data.csv --audit audit --out model")
        run("predict model data.csv --out predicted.csv")
    return first.rows.to_dict("list")


def make_votes():
    tickets(60, 0)[0].to_csv("tickets.csv", index=False)
    run(f"audit tickets.csv {READING} --effort fast --out first")
    first = labelsieve.load_audit("first").record
    shutil.rmtree("first")
    first = labelsieve.AuditResult(replace(first, source=first.source | {"path": "tickets.csv"}))
    first.with_votes({0: "billing", 1: "réparation", 2: None}, "small").save("audit")
    return {"model": "small", "votes": ["billing", "réparation", "(unsure)"]}


def make(name, fill):
    if (FIXTURES / name).exists():
        return print(f"{name} is there already.")
    with atomic_file(FIXTURES / name) as draft:
        draft.mkdir()
        with chdir(draft):
            Path("expected.json").write_text(json.dumps(fill()) + "\n")
        for page in draft.rglob("report.html"):  # large, and never read back
            page.unlink()


if __name__ == "__main__":
    make(f"model-{store.FORMAT_VERSION}", make_models)
    make(f"weak-model-{weak_store.FORMAT_VERSION}", make_weak_models)
    make(f"audit-{result.FORMAT_VERSION}-reviews-{review_log.FORMAT_VERSION}", make_audit)
    make(f"tasks-{result.FORMAT_VERSION}-{store.FORMAT_VERSION}", make_other_tasks)
    make(f"preference-{result.FORMAT_VERSION}-{store.FORMAT_VERSION}", make_preferences)
    make(f"votes-{vote_log.FORMAT_VERSION}", make_votes)
    make(f"check-{result.FORMAT_VERSION}-{store.FORMAT_VERSION}", make_check)
    make(f"boxes-{result.FORMAT_VERSION}", make_boxes)
    os.environ["LABELSIEVE_PRECISION"] = "float32"  # the same on any processor
    make(f"sound-model-{store.FORMAT_VERSION}", make_sound_model)
    make(f"text-model-{store.FORMAT_VERSION}", make_text_model)
    make(f"masks-{result.FORMAT_VERSION}", make_masks)
    make(f"tokens-{result.FORMAT_VERSION}-{store.FORMAT_VERSION}", make_tokens)
