"""Rows as pairs of distinct answers, each described alike on whichever side it stands."""

import os
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from labelsieve.data import Column, Inputs, Kind
from labelsieve.data.copies import value_codes
from labelsieve.data.dataset import MEDIA
from labelsieve.data.fingerprints import input_fingerprints
from labelsieve.tasks.preference.kind import Preferences

CONTEXT = "context"
_TURN = re.compile(r"(?is).*\n(?:assistant|model|gpt|bot):")
_LAYOUT = {
    "lines": r"\n",
    "items": r"(?m)^\s*(?:[-*•#]|\d+[.)])",
    "outcries": r"[!?]",
    "stops": r"[,.;:]",
    "digits": r"\d",
    "capital start": r"^[A-Z]",
    "full stop": r"[.!?]$",
}


@dataclass(frozen=True)
class Pairs:
    ends: np.ndarray  # 2 × rows: positions in `answers`
    answers: Inputs  # each with its context; the same text under another prompt is another answer
    keys: np.ndarray  # by answer, the same in any set
    longer: np.ndarray  # by row: 1 if the first answer is, -1 if the second, else 0
    same: np.ndarray  # by row: its two answers are
    empty: np.ndarray  # by row: one of its answers is

    def bare(self) -> "Pairs | None":
        """Without what describes the answers, such as who gave them. None if nothing does."""
        first, *rest = self.answers.columns
        kept = [column for column in rest if not column.name.startswith("side ")]
        answers = replace(self.answers, columns=(first, *kept))
        return replace(self, answers=answers) if len(kept) < len(rest) else None


def make_pairs(inputs: Inputs, kind: Preferences, fitting: bool = True) -> Pairs:
    given, count = {c.name: c for c in sorted(inputs.columns, key=lambda c: c.name)}, len(inputs)
    paired = kind.pairs(inputs.columns)
    both = [_stacked(f"side {i}", given.pop(a), given.pop(b)) for i, (a, b) in enumerate(paired)]
    worded = [c.values for c in given.values() if c.kind in (Kind.TEXT, Kind.CATEGORY)]
    contexts = ["\n".join(values[row] or "" for values in worded) for row in range(count)]
    longer, is_text = np.zeros(count, np.int8), both[0].kind == Kind.TEXT
    if is_text:
        texts = both[0].values.reshape(2, -1)
        for row, (first, second) in enumerate(texts.T.tolist()):
            # Two conversations may differ in just their last turn, beyond where encoders read.
            start = os.path.commonprefix([first, second])  # noqa: RUF071 - these are no paths
            if shared := _TURN.match(start):
                texts[:, row] = first[shared.end() :].strip(), second[shared.end() :].strip()
                contexts[row] = f"{contexts[row]}\n{shared[0][-1000:]}".strip()
            longer[row] = np.sign(len(texts[0, row]) - len(texts[1, row]))
        both = [both[0], *(column for column in both[1:] if column.kind != Kind.TEXT)]
    if any(contexts) or not fitting:
        both.append(Column(CONTEXT, Kind.TEXT, np.array(contexts * 2, object)))
    keys = input_fingerprints(_as_inputs([c for c in both if c.name != CONTEXT], 2 * count))
    keys ^= np.tile(pd.util.hash_array(np.array(contexts, object)), 2)
    if unworded := [c for c in given.values() if c.kind in (Kind.VECTOR, *MEDIA)]:
        keys ^= np.tile(input_fingerprints(_as_inputs(unworded, count)), 2)
    keys, firsts, ends = np.unique(keys, return_index=True, return_inverse=True)
    columns = [Column(c.name, c.kind, c.values[firsts]) for c in both]
    columns += _style(columns[0].values) if is_text else []
    answers = _as_inputs(columns, len(keys))
    return Pairs(
        ends.reshape(2, -1), answers, keys.view(np.int64), longer, *_same_and_empty(both[0])
    )


def _same_and_empty(answers: Column) -> tuple[np.ndarray, np.ndarray]:
    if answers.kind == Kind.TEXT:  # case and layout may be why one is better
        codes = pd.factorize(np.array([text.strip() or None for text in answers.values], object))[0]
    else:
        codes = value_codes(answers)
    first, second = codes.reshape(2, -1)
    return first == second, (first < 0) | (second < 0)


def _as_inputs(columns: list[Column], count: int) -> Inputs:
    return Inputs(tuple(columns), pd.RangeIndex(count), np.arange(count), np.zeros(count, bool))


def _stacked(name: str, first: Column, second: Column) -> Column:
    if first.kind in MEDIA:
        return Column(name, first.kind, first.values.followed_by(second.values))
    stack = sparse.vstack if sparse.issparse(first.values) else np.concatenate
    return Column(name, first.kind, stack([first.values, second.values]))


def _style(texts: np.ndarray) -> list[Column]:
    """What encoders and word counts barely see: length, layout and care."""
    measures = []
    for text in texts:
        words, size = re.findall(r"\w+", text.lower()), len(text) + 1
        counts = [size, len(words), len(set(words))]
        counts += [len(re.findall(pattern, text)) for pattern in _LAYOUT.values()]
        shares = [sum(map(len, words)) / (len(words) + 1), sum(map(str.isupper, text)) / size]
        measures.append([*np.log1p(counts), *shares])
    return [Column(f"style {j}", Kind.NUMBER, one) for j, one in enumerate(np.array(measures).T)]
