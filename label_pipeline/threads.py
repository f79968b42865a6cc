"""Reading and writing on other threads, in order and with a bound on what is held in memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

THREADS = min(os.cpu_count() or 1, 4)
CELLS_IN_FLIGHT = 4_000_000
JOBS_IN_FLIGHT = 32


def in_order(jobs: Iterable[tuple[int, Callable[[], Result]]]) -> Iterator[Result]:
    """The results of jobs, each given with the count of cells that it holds.

    If `jobs` itself fails, the results of those already started still come first.
    """
    waiting: deque[tuple[int, Future[Result]]] = deque()
    cells = 0
    failure = None
    source = iter(jobs)
    with ThreadPoolExecutor(THREADS) as pool:
        while True:
            try:
                size, job = next(source)
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            waiting.append((size, pool.submit(job)))
            cells += size
            while len(waiting) > 1 and (cells > CELLS_IN_FLIGHT or len(waiting) > JOBS_IN_FLIGHT):
                size, future = waiting.popleft()
                cells -= size
                yield future.result()
        for _, future in waiting:
            yield future.result()
    if failure:
        raise failure


def run_ahead(jobs: Iterable[Callable[[], Result]]) -> Iterator[Result]:
    """For jobs of unknown size: one in flight for each thread."""
    return in_order((CELLS_IN_FLIGHT // THREADS, job) for job in jobs)


def fetch_ahead(items: Iterator[Result]) -> Iterator[Result]:
    """The same items, none of which is None, with the next one being made on a thread."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
