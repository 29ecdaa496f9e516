"""How tags spell spans: IOB2, IOB1, BIOES and its relatives, or a plain tag for each word."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

Span = tuple[int, int, str]  # its start, its end (which is not in it) and its type
OUTSIDE = "O"
IOB2, IOB1 = "BIIB", "IIII"  # the prefixes of a span's first, middle, last and only word
_PREFIXED = re.compile(r"([BIESLUM])(?:([-_])(.+))?", re.DOTALL)
_WITH_ENDS = {"M": "BMES", "L": "BILU", "U": "BILU", "E": "BIES", "S": "BIES"}


@dataclass(frozen=True)
class Scheme:
    tags: tuple[str, ...] = ()
    prefixes: str = ""  # none for plain tags
    mark: str = "-"  # between a prefix and a type
    outside: str | None = OUTSIDE  # parts of speech have no such tag

    def split(self, tag: str | None) -> tuple[str, str | None]:
        """A tag's prefix and type. The type of a word outside all spans is None."""
        if tag is None or tag == self.outside:
            return "", None
        found = _PREFIXED.fullmatch(tag) if self.prefixes else None
        return (found[1], found[3] or "") if found else ("", tag)

    def join(self, prefix: str, name: str) -> str:
        return f"{prefix}{self.mark * bool(prefix and name)}{name}"

    def spans(self, tags: Sequence[str]) -> list[Span]:
        """As conlleval reads them, so that a broken sequence has spans too."""
        found: list[Span] = []
        unfinished = None
        for place, (prefix, name) in enumerate(map(self.split, tags)):
            if name is not None and name == unfinished and prefix in ("I", "M", "E", "L"):
                found[-1] = found[-1][0], place + 1, name
            elif name is not None:
                found.append((place, place + 1, name))
            unfinished = name if prefix in ("B", "I", "M") else None
        return found

    def spelled(self, spans: Iterable[Span], words: int) -> list[str]:
        """Reverses `spans`."""
        tags = [self.outside or ""] * words
        first, middle, last, only = [*self.prefixes] or [""] * 4
        for start, end, name in sorted(spans):
            own = [first, *[middle] * (end - start - 2), last] if end - start > 1 else [only]
            if self.prefixes == IOB1 and start and self.split(tags[start - 1])[1] == name:
                own[0] = "B"
            tags[start:end] = [self.join(prefix, name) for prefix in own]
        return tags

    def may_follow(self, before: str | None, tag: str | None) -> bool:
        """None is either end of the sentence."""
        (earlier, earlier_name), (prefix, name) = self.split(before), self.split(tag)
        if self.prefixes in ("", IOB1, IOB2):
            return name == earlier_name or prefix != {IOB1: "B", IOB2: "I"}.get(self.prefixes)
        continues = prefix in ("I", "M", "E", "L")
        return continues == (earlier in ("B", "I", "M")) and (name == earlier_name or not continues)

    @cached_property
    def allowed(self) -> np.ndarray:
        """Which tag may follow which. The last row and column are the ends of the sentence."""
        tags = *self.tags, None
        return np.array([[self.may_follow(before, tag) for tag in tags] for before in tags])

    @cached_property
    def types(self) -> list[str]:
        return sorted({name for _, name in map(self.split, self.tags) if name is not None})

    @cached_property
    def type_codes(self) -> np.ndarray:
        """Of each tag: 0 for outside, or else 1 more than its type's position."""
        return np.array([[None, *self.types].index(self.split(tag)[1]) for tag in self.tags])

    @cached_property
    def prefix_codes(self) -> np.ndarray:
        return np.unique([self.split(tag)[0] for tag in self.tags], return_inverse=True)[1]

    def best_paths(self, gains: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Each word's tag in its sentence's valid sequence of the most gain, by Viterbi."""
        if not self.prefixes:
            return gains.argmax(axis=1)
        barred = np.where(self.allowed, 0, -np.inf).astype(np.float32)
        starts, path = np.cumsum(lengths) - lengths, np.zeros(len(gains), np.int64)
        best = gains.astype(np.float32)
        best[starts[lengths > 0]] += barred[-1, :-1]
        for place in range(1, lengths.max(initial=0)):
            at = starts[lengths > place] + place
            best[at] += np.column_stack(
                [(best[at - 1] + b).max(axis=1) for b in barred[:-1, :-1].T]
            )
        following = np.full(len(lengths), -1)
        for place in reversed(range(lengths.max(initial=0))):
            at = starts[live := lengths > place] + place
            path[at] = following[live] = (best[at] + barred[:-1, following[live]].T).argmax(axis=1)
        return path


def find_scheme(rows: Sequence[Sequence[str]], tags: Sequence[str]) -> Scheme:
    """That of most of the `rows`, with any tags that it needs after the given `tags`."""
    counts = Counter(chain.from_iterable(rows))
    found = [_PREFIXED.fullmatch(tag) for tag in tags if tag != OUTSIDE]
    prefixed = [one for one in found if one]
    used = Counter(one[1] for one in prefixed for _ in range(counts[one[0]]))
    if used.total() <= 0.9 * (counts.total() - counts[OUTSIDE]) or not used.keys() & {"B", "I"}:
        commonest, count = counts.most_common(1)[0]
        outside = OUTSIDE if OUTSIDE in tags else commonest if count > counts.total() / 2 else None
        return Scheme(tuple(tags), outside=outside)
    scheme = Scheme(tuple(tags), IOB2, next((one[2] for one in prefixed if one[2]), "-"))
    pairs = Counter(pair for row in rows for pair in pairwise([None, *row]))
    strays = sum(count for pair, count in pairs.items() if not scheme.may_follow(*pair))
    with_ends = (own for prefix, own in _WITH_ENDS.items() if used[prefix] > used.total() / 50)
    prefixes = next(with_ends, IOB1 if strays > used["B"] else IOB2)
    needed = (scheme.join(p, name) for name in scheme.types for p in sorted({"B", *prefixes}))
    return Scheme(tuple(dict.fromkeys([*tags, OUTSIDE, *needed])), prefixes, scheme.mark)
