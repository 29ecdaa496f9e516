"""Recall and precision of `split_leaks` on planted near copies, and its time.

`python -m benchmarks.split_leaks [SET...]` splits up to 3,000 distinct rows of each set, and adds
edited copies of a twentieth of the training rows to the test split, each with a random label.
Precision counts every other row that is found as false, though some sets have near copies of their
own; `own` is how many are found with nothing planted, and a second precision leaves those out.

`python -m benchmarks.split_leaks --scale ROWS...` times the search on made-up rows.
"""

import argparse
import io
import time
from functools import partial

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks import sets
from labelsieve.api.datasets import make_dataset

TEXTS = (
    *("agnews_weak", "yelp_weak", "clean_clinc", "clean_emotion", "hausa"),
    *("clean_russian_topics", "sentiment_polarity", "clean_norwegian"),
)
IMAGES = ("labelme_images", "clean_steel", "clean_omniglot", "cifar10n")
TABLES = (
    *("music_genre", "clean_wine", "clean_vowels"),
    *("clean_calcifications", "clean_credit", "clean_penguins"),
)
UNSEEN = (  # no constant was chosen on these
    *("finance_llm", "fomc_llm", "turkish_llm", "bangla_llm", "trec_weak", "senators_crowd"),
    *("cifar100", "clean_glass", "clean_adult", "income94_crowd"),
)
ROWS, PLANTED = 3000, 0.05


def typos(share, text, rng):
    letters = list(text)
    for place in rng.integers(len(text), size=max(1, round(share * len(text)))):
        letters[place] = rng.choice(["", text[place] * 2, text[rng.integers(len(text))]])
    return "".join(letters)


def other_words(share, text, rng):
    """Each is dropped, or replaced by a filler."""
    words = text.split()
    for place in rng.integers(len(words), size=max(1, round(share * len(words)))):
        words[place] = rng.choice(["", "really", "the", "thing"])
    return " ".join(words)


def swapped(text, rng):
    words = text.split()
    at = rng.integers(max(len(words) - 1, 1))
    words[at : at + 2] = words[at : at + 2][::-1]
    return " ".join(words)


def saved(scale, quality, content, rng):
    image = Image.open(io.BytesIO(content)).convert("RGB")
    return encoded(image.resize([round(side * scale) for side in image.size]), quality)


def encoded(image, quality=None):
    image.save(buffer := io.BytesIO(), "jpeg" if quality else "png", quality=quality)
    return buffer.getvalue()


def digits(count, values):
    return values.map(lambda value: float(f"{value:.{count}g}"))


EDITS = {
    "text": {
        "case, marks": lambda text, rng: f"{text.upper()} !!",
        "one typo": partial(typos, 0),
        "3% typos": partial(typos, 0.03),
        "one word": partial(other_words, 0),
        "10% of words": partial(other_words, 0.1),
        "swap": swapped,
        "suffix": lambda text, rng: f"{text} Thanks a lot",
        "last 15% cut": lambda text, rng: text[: round(0.85 * len(text))],
    },
    "image": {
        "half size": partial(saved, 0.5, None),
        "1.5 times": partial(saved, 1.5, None),
        "JPEG 70": partial(saved, 1, 70),
        "JPEG 30": partial(saved, 1, 30),
        "0.75, JPEG 50": partial(saved, 0.75, 50),
    },
    "table": {
        "3 digits": partial(digits, 3),
        "2 digits": partial(digits, 2),
        "2 decimals": lambda values: values.round(2),
        "1 decimal": lambda values: values.round(1),
    },
}


def load(name):
    if name.startswith("cifar"):
        pixels = sets.cifar_images(name, "test")[:ROWS]
        X = pd.DataFrame({"image": [encoded(Image.fromarray(one)) for one in pixels]})
        return X, np.arange(ROWS) % 10
    data = sets.load(name)
    X = data.X.reset_index(drop=True).drop_duplicates()
    X = X.sample(min(len(X), ROWS), random_state=0)
    return X.reset_index(drop=True), data.y[X.index]


def edited(rows, kind, edit, rng):
    if kind == "table":
        return rows.assign(**{name: edit(rows[name]) for name in rows.select_dtypes("number")})
    return rows.assign(**{kind: [edit(cell, rng) for cell in rows[kind]]})


def leaks(X, y, splits):
    return set(np.flatnonzero(make_dataset(X, y, splits=splits).twins >= 0).tolist())


def measure(name, seed):
    (X, y), rng = load(name), np.random.default_rng(seed)
    kind = next((kind for kind in EDITS if kind in X), "table")
    splits = np.where(rng.random(len(X)) < 0.2, "test", "train")
    own = leaks(X, y, splits)
    for title, edit in EDITS[kind].items():
        rows = rng.choice(np.flatnonzero(splits == "train"), round(PLANTED * len(X)), replace=False)
        whole = pd.concat([X, edited(X.iloc[rows], kind, edit, rng)], ignore_index=True)
        found = leaks(whole, [*y, *rng.choice(y, len(rows))], [*splits, *["test"] * len(rows)])
        planted = {*rows.tolist(), *range(len(X), len(whole))}
        hits = len(found & planted)
        scores = {"recall": hits / len(planted), "precision": hits / max(len(found), 1)}
        scores["precision without own"] = hits / max(len(found - (own - planted)), 1)
        yield {"kind": kind, "set": name, "edit": title, **scores, "own": len(own)}


def made_up(kind, count, rng):
    """Rows, of which the last hundredth are near copies of the first."""
    planted = count // 100
    if kind == "table":
        X = rng.normal(size=(count, 12)) * 3
        X[-planted:] = X[:planted].round(1)
    elif kind == "image":
        X = rng.integers(256, size=(count, 8, 8), dtype=np.uint8)
        X[-planted:] = X[:planted] // 8 * 8
    else:
        words = np.array(["".join(w) for w in rng.choice([*"etaoinshrdlucmfw"], (30_000, 5))], "O")
        X = [*map(" ".join, words[(30_000 ** rng.random((count, 15))).astype(int)])]
        X[-planted:] = [other_words(0, text, rng) for text in X[:planted]]
    return X, {*range(planted), *range(count - planted, count)}


def time_search(kind, count):
    X, planted = made_up(kind, count, rng := np.random.default_rng(0))
    splits = np.where(np.arange(count) < 0.8 * count, "train", "test")
    start = time.process_time()
    found = leaks(X, rng.integers(3, size=count), splits)
    seconds, hits = time.process_time() - start, len(found & planted)
    scores = f"recall {hits / len(planted):.3f}, precision {hits / max(len(found), 1):.3f}"
    print(f"{kind}, {count:,} rows: {seconds:.1f} CPU seconds with reading, {scores}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*TEXTS, *IMAGES, *TABLES])
    parser.add_argument("--unseen", action="store_true", help="take the other sets")
    parser.add_argument("--scale", type=int, nargs="+")
    parser.add_argument("--kinds", nargs="+", choices=EDITS, default=[*EDITS])
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.scale:
        for kind in options.kinds:
            for count in options.scale:
                time_search(kind, count)
        return
    names = UNSEEN if options.unseen else options.names
    lines = pd.DataFrame(line for name in names for line in measure(name, options.seed))
    for kind, own in lines.groupby("kind"):
        for score in ("recall", "precision", "precision without own"):
            table = own.pivot_table(score, ["set", "own"], "edit", sort=False)
            print(f"\n{kind}: {score} {own[score].mean():.3f}\n{table.round(2).to_string()}")


if __name__ == "__main__":
    main()
