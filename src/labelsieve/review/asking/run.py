"""A run of questions, each saved as it is answered."""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from filelock import FileLock, Timeout

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import StrPath, as_path
from labelsieve._utils.progress import progress
from labelsieve.api.result import AuditResult, load_audit, save_record
from labelsieve.results.origin import LabelNames, find_origin
from labelsieve.results.record import Record
from labelsieve.results.reviewing import checked_count
from labelsieve.results.row_keys import same_rows
from labelsieve.results.vote_log import VoteLog
from labelsieve.results.votes import UNUSABLE, ModelVotes, NoLabel
from labelsieve.review.asking.client import Client, NoReply, checked_endpoint
from labelsieve.review.asking.prompts import Prompts
from labelsieve.review.items import SourceItems

NO_CLASS = "No reply named a class. Try another model, or a --guide with --retry-unusable."
_LOCK = ".ask.lock"
_MOST_FAILURES, _MOST_UNUSABLE = 5, 20  # in a row; and from the start, with no vote among them


@dataclass(frozen=True)
class Asked:
    """What `ask` did.

    Attributes:
        result: The audit, with all votes so far.
        columns: Those that were sent.
        planned: The number of rows to send.
        replies: How many of them got a reply, which is stored.
        problem: Why the others got none, or why no reply could be used; else empty.
    """

    result: AuditResult
    columns: tuple[str, ...]
    planned: int
    replies: int = 0
    problem: str = ""


def _to_stderr(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def ask(
    audit: StrPath,
    *,
    model: str,
    endpoint: str,
    rows: int = 500,
    guide: str = "",
    timeout: float = 60,
    workers: int = 1,
    retry_unusable: bool = False,
    dry_run: bool = False,
    data: StrPath | None = None,
    label: LabelNames = None,
    announce: Callable[[str], None] = _to_stderr,
) -> Asked:
    """Put the review queue's rows to a language model, and store its votes with the audit.

    The key, if the server needs one, is read from LABELSIEVE_API_KEY or else OPENAI_API_KEY.

    Args:
        audit: The folder of a saved audit.
        model: The model's name on the server.
        endpoint: An OpenAI-compatible server's address, such as "http://127.0.0.1:8080/v1".
        rows: How many rows should have this model's vote, counting those that have one.
        guide: A text that says what the classes mean.
        timeout: Seconds to wait for a reply.
        workers: Requests at a time.
        retry_unusable: Pay again for the rows whose reply was empty or no class.
        dry_run: Only announce what would be sent.
        data: The file or image folder, if it has moved or the audit was saved from Python.
        label: The label column or columns of `data`, if several hold the audit's labels.
        announce: Is told, before anything is sent, which columns of how many rows will be.

    Returns:
        The audit with the votes, and what went wrong. A server's failure raises nothing.

    Examples:
        >>> import labelsieve
        >>> from sklearn.datasets import load_iris
        >>> iris = load_iris(as_frame=True)
        >>> iris.frame.to_csv("iris.csv", index=False)
        >>> labelsieve.audit(iris.data, iris.target).save("audit")
        >>> server = {"model": "small", "endpoint": "http://127.0.0.1:8080/v1"}
        >>> labelsieve.ask("audit", **server, rows=50, data="iris.csv", dry_run=True).planned
        50
    """
    endpoint, rows = checked_endpoint(endpoint), checked_count(rows)
    if not (model.strip() and 0 < timeout < 1e6 and workers >= 1):
        raise InputError("Give a model's name, a time-out above 0, and at least one worker.")
    record = load_audit(audit).record
    record.kind.question([], False)  # refuses labels that are no choice among classes
    if not record.review_model.first.doubted.any():
        raise InputError("A model votes on labels, and these rows have none that is in doubt.")
    origin = find_origin(record, data, label)
    origin.check_unchanged()
    prompts, log = Prompts(record, origin, guide.strip()), VoteLog(audit, record)
    try:
        with FileLock(as_path(audit) / _LOCK, timeout=0):
            earlier = log.read().of(model)
            todo = _unasked(record, prompts, earlier, rows, retry_unusable)
            announce(_announcement(len(todo), prompts.columns, endpoint, bool(guide), dry_run))
            if dry_run:
                return Asked(AuditResult(record), tuple(prompts.columns), len(todo))
            with closing(Client(endpoint, model, timeout)) as client:
                run = _Run(client, prompts, log, model)
                run.through(todo, workers)
            labels = [(r, vote) for r, vote in earlier.items() if not isinstance(vote, NoLabel)]
            if labels and log.read().model != model:  # a vote cast again makes this model count
                log.append(ModelVotes({(model, row): vote for row, vote in labels[:1]}))
    except Timeout:
        raise InputError(f"Another `labelsieve ask` is at work on {audit}. Let it end.") from None
    if run.replies or record.votes:  # the audit may have been run again meanwhile
        now = load_audit(audit).record
        inputs = SourceItems(origin).inputs(now.columns) if same_rows(now, record) else None
        record = save_record(now, audit, inputs)
    problem = NO_CLASS if set(record.votes.of(model).values()) == {UNUSABLE} else run.problem
    return Asked(AuditResult(record), tuple(prompts.columns), len(todo), run.replies, problem)


def _unasked(
    record: Record, prompts: Prompts, votes: dict[int, object], count: int, retry: bool
) -> list[int]:
    paid = {row for row, vote in votes.items() if not (retry and vote is UNUSABLE)}
    queue = AuditResult(record).next_for_model(count + len(record.unreadable))
    queue = prompts.showable(queue, record.unreadable)
    places = [place for place, row in enumerate(queue) if row not in paid]
    # Rows that failed in an earlier run come last, so that they cannot stop this one too.
    reached = max((place for place, row in enumerate(queue) if row in votes), default=0)
    places = sorted(places[: max(count - len(paid), 0)], key=lambda place: place < reached)
    return [queue[place] for place in places]


def _announcement(count: int, columns: list[str], endpoint: str, guide: bool, dry: bool) -> str:
    if not count:
        return (
            "Nothing to send: the model has replied on these rows"
            f"{', and a guide does not change that' * guide}. For more, raise --rows, or use "
            "--retry-unusable."
        )
    return (
        f"{'Would send' if dry else 'Sending'} {count:,} row{'s' * (count > 1)} to {endpoint}, "
        f"with the class names{' and the guide' * guide}. "
        f"Columns that leave this program: {', '.join(map(repr, columns))}."
    )


class _Run:
    def __init__(self, client: Client, prompts: Prompts, log: VoteLog, model: str) -> None:
        self._client, self._prompts, self._log, self._model = client, prompts, log, model
        self.replies, self.problem = 0, ""
        self._usable = self._failures = 0
        self._stop, self._lock = threading.Event(), threading.Lock()

    def through(self, rows: list[int], workers: int) -> None:
        with progress("Asking", len(rows)) as advance, ThreadPoolExecutor(workers) as pool:
            try:
                for _ in pool.map(self._ask, rows):
                    advance()
            finally:  # after Ctrl+C, replies that are on their way are still stored
                self._stop.set()

    def _ask(self, row: int) -> None:
        if self._stop.is_set():
            return
        with self._lock:
            prompt = self._prompts.of(row)
        try:
            vote = prompt.vote(self._client.reply(prompt))
        except NoReply as failure:
            with self._lock:
                self.problem, self._failures = str(failure), self._failures + 1
                if failure.final or self._failures >= _MOST_FAILURES:
                    self._stop.set()
            return
        with self._lock:
            self._log.append(ModelVotes({(self._model, row): vote}))
            self.replies, self._failures = self.replies + 1, 0
            self._usable += vote is not UNUSABLE
            if self.replies >= _MOST_UNUSABLE and not self._usable:
                self.problem = NO_CLASS
                self._stop.set()
