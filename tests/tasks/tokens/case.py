import numpy as np
import pandas as pd

from labelsieve.tasks.tokens.corruption import corrupt
from labelsieve.tasks.tokens.scheme import find_scheme
from tests.tasks.cases import NAMES, ROWS, WRONG, Case

PHRASES = [
    ["Ada Byron", "Ravi", "Mei Chen", "Olu"],
    ["Oslo", "Cape Town", "Lima", "Hanoi"],
    ["Acme", "Globex Corp", "Initech", "Hooli"],
]
FILLERS = [
    "we",
    "saw",
    "met",
    "left",
    "near",
    "with",
    "from",
    "today",
    "then",
    "again",
    "soon",
    "there",
    "#now",
    "<i>so</i>",
    ",",
    "!",
]
TAGS = sorted(["O", *(f"{prefix}-{name}" for prefix in "BI" for name in NAMES)])
_RNG = np.random.default_rng(0)


def _sentence():
    words, tags = _RNG.choice(FILLERS, 10).tolist(), ["O"] * 10
    for start in (_RNG.integers(3), _RNG.integers(5, 8)):
        kind = _RNG.integers(3)
        for place, word in enumerate(_RNG.choice(PHRASES[kind]).split()):
            words[start + place], tags[start + place] = word, f"{'BI'[place]}-{NAMES[kind]}"
    return words, tags


WORDS, TRUTH = map(list, zip(*(_sentence() for _ in range(ROWS)), strict=True))
SCHEME = find_scheme(TRUTH, TAGS)
GIVEN = [corrupt(t, SCHEME, _RNG) if wrong else t for t, wrong in zip(TRUTH, WRONG, strict=True)]

CASE = Case(
    X=pd.DataFrame({"tokens": WORDS}),
    truth=TRUTH,
    given=GIVEN,
    predictions=[0.01 + 0.93 * (np.array(tags)[:, None] == TAGS) for tags in TRUTH],
    unfit=["O"] * 3,
    settings={"text_encoder": "none"},
    any_columns=False,
    blind=pd.DataFrame({"tokens": _RNG.choice(FILLERS, (ROWS, 10)).tolist()}),
)
