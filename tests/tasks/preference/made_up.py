"""Invented pairs of answers whose true order is known."""

import numpy as np
import pandas as pd

FILLER = [
    f"{a}{b}" for a in ("ka", "lo", "mi", "nu", "pe", "ro") for b in ("dan", "fel", "gor", "his")
]


def sentence(rng, *words, length=8):
    return " ".join(rng.permutation([*words, *rng.choice(FILLER, length)]))


def clear_pairs(count, seed=0):
    """Every answer occurs once, and its words tell the good from the bad."""
    rng = np.random.default_rng(seed)
    good = [sentence(rng, "helpful", "correct", "<b>bee</b>") for _ in range(count)]
    bad = [sentence(rng, "useless", "garbled", "=cow_or_ox") for _ in range(count)]
    first = rng.random(count) < 0.5
    columns = {
        "prompt": [sentence(rng, "why") for _ in range(count)],
        "a": np.where(first, good, bad),
        "b": np.where(first, bad, good),
    }
    return pd.DataFrame(columns), np.where(first, "a", "b").astype(object)


def tournaments(prompts, answers=12, pairs=50, seed=0):
    """Answers recur, and only their other comparisons tell how good they are."""
    rng, rows = np.random.default_rng(seed), []
    possible = np.column_stack(np.triu_indices(answers, 1))
    for _ in range(prompts):
        prompt, texts = sentence(rng, "why"), [sentence(rng) for _ in range(answers)]
        for i, j in rng.permuted(rng.permutation(possible)[:pairs], axis=1):
            rows.append((prompt, texts[i], texts[j], "a" if i < j else "b"))
    frame = pd.DataFrame(rows, columns=["prompt", "a", "b", "truth"])
    return frame, frame.pop("truth").to_numpy(object)


def reversed_in(labels, wrong):
    return np.where((labels == "a") ^ wrong, "a", "b").astype(object)
