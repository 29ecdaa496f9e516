"""One sitting of review: which rows to offer, and an audit that keeps learning meanwhile."""

import threading
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath
from labelsieve.api.evaluating import evaluate
from labelsieve.api.result import AuditResult, load_audit, save_record
from labelsieve.estimation.sketches import nearest
from labelsieve.results.answers import DROP, NewClass, new_classes
from labelsieve.results.decisions import Decisions, aside_notes
from labelsieve.results.origin import LabelNames, find_origin
from labelsieve.results.reasons import quoted
from labelsieve.results.record import Record
from labelsieve.results.report import shorten
from labelsieve.results.reviewing import checked_position, with_only_reviews
from labelsieve.results.row_keys import same_rows
from labelsieve.review.finding import Among, Finder, confused_pairs, rows_of
from labelsieve.review.items import PreviewItems, SourceItems, excerpt

Choice = int | str  # an answer as the page writes it: "drop", or else the task's own
_DROP, _NO_LABEL = "drop", -1
_SIMILAR, _RECENT, _LIKELIEST, _FOUND = 5, 7, 10, 30
_HOLD_SECONDS = 10  # after a tab's last sign of life, its rows are offered to others
_REST = 3  # between refits, as a multiple of the last one's time, to leave the page some CPU


class Clash(InputError):
    """A decision would replace one that its maker has not seen."""


class Session:
    def __init__(self, folder: StrPath, data: StrPath | None = None, label: LabelNames = None):
        self.folder = Path(folder)
        self.record = record = load_audit(folder).record  # the newest fit; replaced, never changed
        self._decisions = Decisions(folder, record)
        self._decisions.adopt_saved()
        self.notes = aside_notes(self._decisions.read())
        self.items = self._find_items(data, label)
        self._unseen = [row for row in range(len(record.codes)) if row not in self.items]
        self._finder = Finder(record, self.items)
        self._holds: dict[str, tuple[float, set[int]]] = {}
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._deciding = threading.Lock()
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="refit")
        self._refit: Future[None] | None = None
        self._fits, self._problem = 0, ""
        self._comparing: list[int] | None = None
        self._models: tuple[Any, str | None] | None = None
        self._verdicts: list[str] = []

    def compare(self, predictions: Any, split: str | None = None) -> None:
        """Offer the rows that tell these models apart, in place of the audit's own queue."""
        found = evaluate(AuditResult(self.record), predictions, split)
        self._comparing = found.next_to_review(found.rows)
        self._models, self._verdicts = (predictions, split), found.verdicts()
        self.notes += found.warnings

    def about(self) -> dict[str, Any]:
        return {
            "name": self.items.name,
            "classes": [str(label) for label in self.record.classes],
            "pairs": confused_pairs(self.record.without_reviews()),
            "form": self.record.kind.form(),
            "images": self.items.has_images,
            "notes": self.notes,
        }

    def answers(self) -> dict[int, Any]:
        """Those that stand, oldest first."""
        return self._decisions.read().standing

    def next(
        self,
        tab: str,
        count: int,
        held: Collection[int],
        skipped: Collection[int],
        scope: Sequence[int] = (),
    ) -> list[dict[str, Any]]:
        """More rows for a tab that has `held` already. No other tab is offered them.

        They come from the queue, unless `scope` names a class or a confused pair.
        """

        def choose(skip: set[int]) -> list[int]:
            if scope:
                return rows_of(self.record, scope, count, skip)
            if self._comparing is not None:
                return list(islice((row for row in self._comparing if row not in skip), count))
            return self.record.review_model.queue(count, np.fromiter(skip, np.int64))

        answers, now = self.answers(), time.monotonic()
        with self._lock:
            self._holds = {t: h for t, h in self._holds.items() if t != tab and h[0] > now}
            skipped = [checked_position(self.record, row) for row in (*held, *skipped)]
            taken = {*answers, *skipped, *self._unseen}
            rows = choose(taken.union(*(rows for _, rows in self._holds.values())))
            if not rows and not held:  # the last rows are better shared than hidden
                rows = choose(taken)
            self._holds[tab] = (now + _HOLD_SECONDS, {*held, *rows})
        return self.rows(rows)

    def rows(self, rows: Iterable[int]) -> list[dict[str, Any]]:
        answers = self.answers()
        return [self._item(row, answers) for row in rows]

    def find(self, text: str, among: Among, choice: Choice | None, start: int) -> dict[str, Any]:
        """A page of the rows that match, from `start` on."""
        answers = self.answers()
        rows = self._finder.find(text, among, choice, answers)
        if among == "all":
            rows = rows[~np.isin(rows, self._unseen)]
        briefs = (self._brief(row, answers) for row in rows[start : start + _FOUND].tolist())
        found = [one | {"excerpt": excerpt(one, text), "texts": [], "cells": []} for one in briefs]
        return {"rows": found, "total": len(rows)}

    def _item(self, row: int, answers: Mapping[int, Any]) -> dict[str, Any]:
        record = self.record
        row = checked_position(record, row)
        if row in record.reviews:  # to decide again, a person sees what the audit itself said
            record = record.without_reviews()
        verdict, kind, probabilities = (
            record.rows.iloc[row],
            record.kind,
            record.model.probabilities,
        )
        suggested = verdict["suggested"]  # none for a row that is not data
        suggested = None if pd.isna(suggested) is True else kind.to_page(kind.parse(suggested))
        likeliest = [] if probabilities is None else np.argsort(-probabilities[row]).tolist()
        nearby = nearest(record.review_model.first.sketches, row, 4 * _SIMILAR)
        similar = [other for other in nearby if other in self.items]
        return self._brief(row, answers) | {
            **record.model.page(row),
            "suggested": _NO_LABEL if suggested is None else suggested,
            "chance": float(verdict["error_probability"]),
            "flagged": bool(verdict["flagged"]),
            "reason": verdict["reason"],
            "vote": record.votes.remark(row, kind),
            "likeliest": likeliest[:_LIKELIEST],
            "similar": [self._brief(other, answers) for other in similar[:_SIMILAR]],
        }

    def decide(
        self,
        action: str,
        choices: Mapping[int, Choice],
        seen: Mapping[int, Choice | None] | None = None,
        picked: Collection[int] = (),
    ) -> None:
        """A decision is overruled only by someone who has `seen` it."""
        answers = {
            checked_position(self.record, row): self._answer(choice)
            for row, choice in choices.items()
        }
        with self._deciding:
            standing = self.answers()
            for row in answers.keys() & standing.keys():
                earlier = standing[row]
                if earlier != answers[row] and self._choice(earlier) != (seen or {}).get(row):
                    kind = self.record.kind
                    what = "dropped"
                    if earlier is not DROP:
                        what = f"decided as {quoted(kind.show(kind.shaped(earlier)))}"
                    raise Clash(f"Row {row} was {what} elsewhere. Decide again to overrule that.")
            self._decisions.record(answers, action, picked if self._comparing is None else answers)

    def undo(self, action: str) -> None:
        self._decisions.undo(action)

    def progress(self, tab: str | None = None) -> dict[str, Any]:
        """Counts as of now, and estimates as of the last fit. Starts a refit if one is due."""
        answers = self.answers()
        with self._lock:
            record, fits = self.record, self._fits
            stale = self._is_stale()
            if stale and (self._refit is None or self._refit.done()) and not self._problem:
                self._refit = self._worker.submit(self._catch_up)
            if tab in self._holds:
                self._holds[tab] = (time.monotonic() + _HOLD_SECONDS, self._holds[tab][1])
        outcomes = Counter(self._finder.outcome(row, answer) for row, answer in answers.items())
        return {
            "rows": len(record.codes),
            "reviewed": len(answers),
            "changed": outcomes["changed"],
            "dropped": outcomes["dropped"],
            "recent": [self._decision(row, answers) for row in islice(reversed(answers), _RECENT)],
            "new_classes": [self._choice(NewClass(c)) for c in new_classes(answers.values())],
            "rate": record.noise_rate,
            "interval": record.noise_rate_interval,
            "remaining": record.errors_remaining,
            "conclusive": record.conclusive,
            "verdicts": self._verdicts,
            "fit": fits,
            "updating": stale and not self._problem,
            "problem": self._problem,
        }

    def close(self) -> None:
        self._closing.set()
        self._worker.shutdown()

    def update_files(self) -> Record:
        """From the folder's own audit, which may have been run again since this one was loaded."""
        record = load_audit(self.folder).record
        inputs = self.items.inputs(record.columns) if same_rows(record, self.record) else None
        return save_record(record, self.folder, inputs)

    def _catch_up(self) -> None:
        try:
            while not self._closing.is_set() and self._is_stale():
                started, decided = time.monotonic(), self._decisions.read()
                refitted = with_only_reviews(self.record, decided.standing, decided.picked)
                if self._models:
                    self._verdicts = evaluate(AuditResult(refitted), *self._models).verdicts()
                with self._lock:
                    self.record, self._fits = refitted, self._fits + 1
                self._closing.wait(_REST * (time.monotonic() - started))
        except Exception as error:  # a worker's error would otherwise be seen by nobody
            self._problem = f"Decisions are saved, but the estimate has stopped updating: {error}"

    def _is_stale(self) -> bool:
        decided, record = self._decisions.read(), self.record
        return (decided.standing, decided.picked) != (record.reviews, record.picked)

    def _decision(self, row: int, answers: Mapping[int, Any]) -> dict[str, Any]:
        given = _NO_LABEL if self.record.codes[row] < 0 else self._choice(self.record.label(row))
        return {"row": row, "given": given, "decided": self._choice(answers.get(row))}

    def _choice(self, answer: Any) -> Choice | None:
        if answer is None:
            return None
        return _DROP if answer is DROP else self.record.kind.to_page(answer)

    def _answer(self, choice: Choice) -> Any:
        return DROP if choice == _DROP else self.record.kind.from_page(choice)

    def _brief(self, row: int, answers: Mapping[int, Any]) -> dict[str, Any]:
        name = str(self.record.ids[row])
        named = {"id": "" if name == str(row) else shorten(name, 200)}
        return self.items.show(row) | self._decision(row, answers) | named

    def _find_items(self, data: StrPath | None, label: LabelNames) -> SourceItems | PreviewItems:
        record = self.record
        excerpts = PreviewItems(record.previews, self.folder.resolve().name, len(record.codes))
        if record.source is None and data is None and label is None and len(excerpts):
            if len(excerpts) < len(record.codes):
                self.notes.append(
                    f"This audit holds excerpts of only its {len(excerpts):,} most suspect rows. "
                    "To review any row, and so measure the noise rate, start with --data FILE."
                )
            return excerpts
        origin = find_origin(record, data, label)
        origin.check_unchanged()
        return SourceItems(origin)
