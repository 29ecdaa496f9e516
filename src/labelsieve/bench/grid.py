"""Running a grid's jobs one after another, or on a Ray cluster."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cache, partial

from filelock import BaseFileLock, Timeout

from labelsieve._utils import cluster
from labelsieve._utils.errors import is_full_disk
from labelsieve.bench.jobs import Job
from labelsieve.bench.planning import Grid
from labelsieve.bench.preparing import Shelf
from labelsieve.bench.running import Result, describe, run_job
from labelsieve.bench.store import Store, Stored

WAIT_SECONDS = 1.0


def complete(
    job: Job, store: Store, shelf: Shelf | None = None, wait: float = -1, scores_curves: bool = True
) -> Stored:
    """The job's stored result, made now if need be. A failure is stored too, and not raised.

    Raises `Timeout` if another process is still running the job after `wait` seconds.
    """
    with store.lock(job.name).acquire(timeout=wait):
        if stored := store.finished(job):
            return stored
        try:
            result = run_job(job, store.checkpoints(job), shelf, scores_curves)
        except Exception as error:
            if is_full_disk(error):  # no fault of this job, and the next would fare no better
                raise
            return store.save_failure(job, describe(job), error)
        return store.save(job, result.row, result.history)


def run_grid(grid: Grid, store: Store) -> Iterator[tuple[Job, Stored]]:
    """Each unfinished job, with its result. One that another process has taken comes last."""
    queue = deque((job, 0.0) for job in grid.jobs if not store.finished(job))
    if queue and cluster.is_connected():
        yield from _on_cluster(queue, store, grid.scores_curves)
    while queue:
        job, wait = queue.popleft()
        try:
            stored = complete(job, store, grid.shelf, wait, grid.scores_curves)
        except Timeout:
            queue.append((job, WAIT_SECONDS))
        else:
            yield job, stored


def _on_cluster(
    queue: deque[tuple[Job, float]], store: Store, scores_curves: bool
) -> Iterator[tuple[Job, Stored]]:
    """Only this process touches the store. Jobs that another has taken stay in the `queue`."""
    locks: dict[str, BaseFileLock] = {}

    def pieces() -> Iterator[tuple[Job, Callable[[], Result]]]:
        for job, _ in [queue.popleft() for _ in range(len(queue))]:
            try:
                (lock := store.lock(job.name)).acquire(timeout=0)
            except Timeout:
                queue.append((job, WAIT_SECONDS))
                continue
            if store.finished(job):
                lock.release()
                queue.append((job, 0.0))
            else:
                locks[job.name] = lock
                yield job, partial(_on_worker, job, scores_curves)

    try:
        for job, result in cluster.spread(pieces()):
            if isinstance(result, Exception):
                stored = store.save_failure(job, describe(job), result)
            else:
                stored = store.save(job, result.row, result.history)
            locks.pop(job.name).release()
            yield job, stored
    finally:
        for lock in locks.values():
            lock.release()


def _on_worker(job: Job, scores_curves: bool) -> Result:
    return run_job(job, None, _workers_shelf(), scores_curves)


@cache
def _workers_shelf() -> Shelf:
    return Shelf()
