"""Tokens: `python -m benchmarks.kinds.tokens [real] [time] [CLEAN.conll ...]`.

A clean CoNLL file is audited as it is, with slips, and as a list of names would tag it.
"""

import sys
import time
from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np
import pandas as pd
from seqeval.metrics import f1_score as entity_f1
from sklearn.metrics import average_precision_score, f1_score

import labelsieve
from benchmarks.sets import DATA, find_folder
from labelsieve.io.conll import Conll
from labelsieve.io.reading import read_table
from labelsieve.tasks.tokens.corruption import corrupt
from labelsieve.tasks.tokens.scheme import Scheme

TARGETS = "AP .70, F1 .62 by token; gold: 5% of rows flagged; training: .02 above plain; time: 3×"
REFERENCE, ANSWERS = "sentence-transformers/all-MiniLM-L6-v2", 200

Rows = list[list[str]]


def read(split: str = "train") -> dict[str, Rows]:
    frame = pd.read_parquet(find_folder("tokens_tweets", DATA) / f"{split}.parquet")
    return {name: [*map(list, cells)] for name, cells in frame.items()}


def report(
    name: str, result: labelsieve.AuditResult, given: Rows, gold: Rows, answered: Iterable[int] = ()
) -> None:
    """AP and F1 leave out the `answered` rows."""
    parts, (low, high) = result.parts, result.noise_rate_interval
    wrong = np.array([*chain(*given)]) != [*chain(*gold)]
    truly = np.mean([one != other for one, other in zip(given, gold, strict=True)])
    line = f"rows wrong {truly:.3f}, estimated {result.noise_rate:.3f} ({low:.3f}-{high:.3f})"
    line += f", flagged {result.rows['flagged'].mean():.3f}"
    if wrong.any():
        left = ~parts["row"].isin(list(answered))
        parts, wrong = parts[left], wrong[left]
        line += f"; AP {average_precision_score(wrong, parts['error_probability']):.3f}"
        line += f" F1 {f1_score(wrong, parts['flagged']):.3f}"
    print(f"{name:24}{line}", flush=True)


def audit(name: str, words: Rows, given: Rows, gold: Rows) -> labelsieve.AuditResult:
    report(name, result := labelsieve.audit(words, given, task="tokens"), given, gold)
    return result


def real() -> None:
    train, test = read(), read("test")
    words, given, gold = train["tokens"], train["label"], train["gold"]
    print(f"Targets: {TARGETS}")
    result = audit("tweets", words, given, gold)
    answers = {row: gold[row] for row in result.next_to_review(ANSWERS)}
    report(f"{ANSWERS} answers", result.with_reviews(answers), given, gold, answers)
    report("the same rows, before", result, given, gold, answers)
    audit("tweets, gold", words, gold, gold)
    for method in ("plain", "auto"):
        model = labelsieve.RobustClassifier(method, task="tokens").fit(words, given)
        score = entity_f1(test["gold"], list(model.predict(test["tokens"])))
        print(f"{method:24}entity F1 {score:.3f}", flush=True)


def by_list(words: Rows, gold: Rows, scheme: Scheme, rng: np.random.Generator) -> Rows:
    """The longest matches in a list that lacks mostly rare names, and has some wrong entries."""
    spans = (
        (row, span) for row, tags in zip(words, gold, strict=True) for span in scheme.spans(tags)
    )
    counts = Counter((tuple(row[start:end]), name) for row, (start, end, name) in spans)
    names = {
        phrase: name if rng.random() > 0.12 else rng.choice(scheme.types)
        for (phrase, name), count in reversed(counts.most_common())
        if rng.random() < (0.85 if count > 2 else 0.55)
    }
    capitals = sorted({word for word in chain(*words) if word.istitle() and len(word) > 4})
    names |= {(word,): rng.choice(scheme.types) for word in capitals if rng.random() < 0.04}

    def tagged(row: list[str]) -> list[str]:
        found, start = [], 0
        while start < len(row):
            ends = range(min(start + 6, len(row)), start, -1)
            if end := next((end for end in ends if tuple(row[start:end]) in names), 0):
                found.append((start, end, str(names[tuple(row[start:end])])))
            start = end or start + 1
        return scheme.spelled(found, len(row))

    return [*map(tagged, words)]


def injected(path: str) -> None:
    frame, rng = read_table(path, layouts=[Conll()]).frame, np.random.default_rng(0)
    words, gold = list(frame["tokens"]), list(frame["label"])
    scheme = audit(f"{path[-16:]}, clean", words, gold, gold).kind.scheme
    slips = [corrupt(tags, scheme, rng) if rng.random() < 0.1 else tags for tags in gold]
    audit("slips", words, slips, gold)
    if scheme.prefixes:
        audit("list of names", words, by_list(words, gold, scheme, rng), gold)


def timing() -> None:
    """Libraries are imported before either is timed, and each loads its own encoder."""
    import torch
    from sentence_transformers import SentenceTransformer

    train = read()
    clocks = [(time.perf_counter(), time.process_time())]
    labelsieve.audit(train["tokens"], train["label"], task="tokens")
    clocks.append((time.perf_counter(), time.process_time()))
    encoder = SentenceTransformer(REFERENCE, device="cpu").to(torch.float32)
    encoder.encode([" ".join(words) for words in train["tokens"]])
    clocks.append((time.perf_counter(), time.process_time()))
    for clock, (own, other) in zip(("wall", "CPU"), np.diff(clocks, axis=0).T, strict=True):
        print(f"{clock} seconds: audit {own:.1f}, reference {other:.1f}, ratio {own / other:.2f}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["real"]:
        {"real": real, "time": timing}.get(part, lambda: injected(part))()  # noqa: B023
