"""What an audit keeps of each word of each row."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from labelsieve.estimation.parts import PSEUDO_ERRORS, Parts
from labelsieve.results.label_model import Arrays
from labelsieve.results.reasons import quoted
from labelsieve.tasks.parts import PartsModel, stored_parts
from labelsieve.tasks.tokens.kind import Tags
from labelsieve.tasks.tokens.sentences import Sentence, Sentences

_REASONS = {
    "missed": "{phrase} seems to be {new}, and is not marked.",
    "surplus": "{phrase} seems to be no {old}.",
    "mistyped": "{phrase} seems to be {new}, not {old}.",
    "boundary": "The {new} seems to be {phrase}.",
}
_CHANGED_ABOVE = 0.35  # a word's chance of error, if its row is wrong; about the best F1's half
_TYPE_WEIGHT = 0.15  # of a new tag's log-probability, against that chance
_SAME_WORD_WEIGHT = 0.3  # the audit's, against the answers about the same word with the same tag
_LINES_SHOWN = 25


@dataclass(frozen=True)
class Words(Parts):
    twins: np.ndarray  # the same for the same word with the same tag

    def taught(self, known: np.ndarray, wrong: np.ndarray, weight: float = PSEUDO_ERRORS) -> Self:
        odds = super().taught(known, wrong, weight).odds
        by_word = Parts(self.count, self.rows, odds, self.twins)
        return replace(self, odds=by_word.taught(known, wrong, _SAME_WORD_WEIGHT).odds)


@dataclass(frozen=True, eq=False)
class TagModel(PartsModel):
    kind: Tags
    sentences: Sentences
    tags: np.ndarray  # each word's position in the scheme; -1 if its row has no label that fits
    rivals: np.ndarray  # words × tags: each one's probability, if the given tag is wrong

    @classmethod
    def of(
        cls,
        kind: Tags,
        given: np.ndarray,
        sentences: Sentences,
        tags: np.ndarray,
        odds: np.ndarray,
        rivals: np.ndarray,
    ) -> Self:
        types = kind.scheme.type_codes
        faults = np.where(types[tags] > 0, 2 * types[tags], 2 * types[rivals.argmax(axis=1)] + 1)
        twins = pd.factorize(sentences.word_codes * (len(types) + 1) + tags)[0]
        words = Words(len(given), sentences.rows, odds, faults, twins)
        return cls(kind, given, words, sentences, tags, rivals)

    @classmethod
    def unpacked(cls, kind: Tags, texts: list[str], arrays: Arrays, given: np.ndarray) -> Self:
        parts = stored_parts(arrays)
        bounds = np.split(arrays["bounds"], parts.rows.searchsorted(range(1, parts.count)))
        sentences = Sentences([*map(Sentence, texts, bounds)])
        return cls.of(kind, given, sentences, arrays["tags"], parts.odds, arrays["rivals"])

    def pack(self, arrays: Arrays) -> dict[str, Any]:
        bounds = np.vstack([one.bounds for one in self.sentences.all]).astype(np.int32)
        arrays |= {"tags": self.tags, "rivals": self.rivals, "bounds": bounds}
        return super().pack(arrays) | {"texts": [one.text for one in self.sentences.all]}

    @cached_property
    def path(self) -> np.ndarray:
        """Each word's tag in the best valid sequence, supposing that its row is wrong."""
        doubts, worst = self.found.if_wrong() - _CHANGED_ABOVE, self.found.worst()
        doubts[worst[worst >= 0]] = 10
        logs = np.log(self.rivals.astype(np.float32) + 1e-7)
        gains = _TYPE_WEIGHT * (logs - logs.max(axis=1, keepdims=True))
        known = np.flatnonzero(self.tags >= 0)
        gains[known] += doubts[known, None]
        gains[known, self.tags[known]] = 0
        return self.kind.scheme.best_paths(gains, self.sentences.lengths)

    @cached_property
    def chosen(self) -> np.ndarray:
        return self.path != self.tags

    def wrong_parts(self, row: int, truth: Any) -> np.ndarray:
        return np.array(self.tags_in(row, truth), object) != self._names(
            self.tags[self.found.of(row)]
        )

    def mended(self, row: int, chosen: np.ndarray) -> Any:
        own, given = self.found.of(row), self.given[row]
        tags = self._names(np.where(chosen, self.path[own], self.tags[own])).tolist()
        given = None if given is None else self.kind.parse(given)
        return self.kind.label_of(tags, self.sentences.all[row], given)

    def described(self, positions: np.ndarray) -> dict[str, Any]:
        classes = np.array([*self.kind.classes, ""], object)
        return {
            "part": positions - self.found.rows.searchsorted(self.found.rows[positions]),
            "given": pd.Series(classes[self.tags[positions]], dtype=object),
            "suggested": pd.Series(classes[self.path[positions]], dtype=object),
        }

    def parts(self, rows: pd.DataFrame, least: float = 0.0) -> pd.DataFrame:
        table, suggested = super().parts(rows, least), self._suggested(rows)
        words = self.found.rows.searchsorted(table["row"]) + table["part"].to_numpy()
        return table.assign(suggested=pd.Series(self.kind.as_given(suggested[words]), dtype=object))

    def flagged_parts(self, rows: pd.DataFrame) -> np.ndarray:
        return self._suggested(rows) != self._names(self.tags)

    def tags_in(self, row: int, cell: Any) -> list[str]:
        return self.kind.tags_of(self.kind.parse(cell), self.sentences.all[row])

    def changes(self, row: int, suggested: Any) -> Iterator[tuple[str, str, str, str]]:
        """Each fault, with its phrase, and the given and the suggested type."""
        spans, phrase = self.kind.scheme.spans, self.sentences.all[row].phrase
        before, after = (set(spans(self.tags_in(row, c))) for c in (self.given[row], suggested))
        gone, touched = sorted(before - after), set()
        for start, end, name in sorted(after - before):
            touched |= {*(olds := [old for old in gone if old[0] < end and start < old[1]])}
            fault = "missed" if not olds else "mistyped" if olds[0][2] != name else "boundary"
            yield fault, phrase(start, end), olds[0][2] if olds else "", name
        for start, end, name in (old for old in gone if old not in touched):
            yield "surplus", phrase(start, end), name, ""

    def reason(self, row: int, suggested: Any) -> str:
        said = [
            _REASONS[fault].format(
                phrase=quoted(phrase) if phrase.strip() else "A span",
                old=old or "span",
                new=new or "span",
            )
            for fault, phrase, old, new in self.changes(row, suggested)
        ]
        return " ".join(said[:3]) + " And more." * (len(said) > 3) or "The tags are out of order."

    def page(self, row: int) -> dict[str, Any]:
        sentence, scheme = self.sentences.all[row], self.kind.scheme
        ends, starts = sentence.bounds[:, 1].tolist(), [*sentence.bounds[1:, 0].tolist(), None]
        gaps = [sentence.text[end:start] for end, start in zip(ends, starts, strict=False)]
        places = self.kind.places(sentence).tolist()
        words = [[*p, w, gap] for p, w, gap in zip(places, sentence.words, gaps, strict=True)]
        return {"words": words, "types": scheme.types, "may_clear": scheme.outside is not None}

    def sections(self, summary: Mapping[str, Any], issues: pd.DataFrame) -> dict[str, Any]:
        flagged = issues[issues["flagged"] & issues["suggested"].notna() & issues["given"].notna()]
        pairs = zip(flagged["row"], flagged["suggested"], strict=True)
        changes = Counter(change for pair in pairs for change in self.changes(*pair))
        faults: dict[str, Counter[str]] = {name: Counter() for name in self.kind.scheme.types}
        for (fault, _, old, new), count in changes.items():
            faults.setdefault(old or new, Counter())[fault] += count
        given = (self.kind.spans(self.kind.parse(cell)) for cell in self.given if cell is not None)
        spans = Counter(name for row in given for *_, name in row)
        lines = sorted(faults.items(), key=lambda line: -line[1].total())[:_LINES_SHOWN]
        repeated = [(*c, n) for c, n in changes.most_common(_LINES_SHOWN) if n > 1 and c[1].strip()]
        return {
            "faults": list(_REASONS),
            "types": [(name, spans[name], own) for name, own in lines],
            "type_count": len(faults),
            "phrases": repeated,
        }

    def misfit(self, row: int, answer: Any) -> str:
        return self.kind.misfit(answer, self.sentences.all[row])

    def _names(self, tags: np.ndarray) -> np.ndarray:
        return np.array([*self.kind.scheme.tags, ""], object)[tags]

    def _suggested(self, rows: pd.DataFrame) -> np.ndarray:
        """Each word's tag in its row's suggestion, which may be a reviewer's."""
        names, cells = self._names(self.tags), rows["suggested"].to_numpy(object)
        for row in np.flatnonzero(rows["flagged"] & rows["suggested"].notna()).tolist():
            names[self.found.of(row)] = self.tags_in(row, cells[row])
        return names
