"""Cutting a matrix into pieces that fit the processor's cache, and sharing them among threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba
import numpy as np

Result = TypeVar("Result")

TILE_CELLS = 2**17
# Rows of a tile are then no power of two apart, where they would evict each other from the cache.
_WIDEST = 504
_CELLS_WORTH_A_THREAD = 2**18

# Until it has once freed a block this large, glibc hands every tile's memory back to the system,
# and fetching it again takes twice as long as the arithmetic. The block is never touched.
np.empty(2**24, np.uint8)


def spans(length: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def bands(rows: int, width: int, tiles: int) -> list[slice]:
    """Runs of whole rows, each with about as many cells as `tiles` tiles."""
    return spans(rows, max(1, tiles * TILE_CELLS // max(width, 1)))


def tile_shape(bars: int, symbols: int, tall: bool, reread: int = 0) -> tuple[int, int]:
    """Tall tiles suit a matrix in which each symbol is contiguous, and wide ones the others.

    `reread` is how many bars beyond its own a tile has to go over.
    """
    if tall:
        width = TILE_CELLS // max(bars, 1)
    else:
        threads = thread_count(bars * symbols)
        strips = threads * -(-symbols // (threads * _WIDEST))
        width = -(-symbols // max(strips, 1))
    width = max(1, min(width, symbols))
    return max(1, TILE_CELLS // width, 3 * reread), width


def thread_count(cells: int) -> int:
    """The usable cores, or `NUMBA_NUM_THREADS`; fewer where starting them would not pay."""
    return max(1, min(int(numba.config.NUMBA_NUM_THREADS), cells // _CELLS_WORTH_A_THREAD))


def in_parallel(
    work: Callable[[slice], Result], pieces: Sequence[slice], cells: int
) -> list[Result]:
    """The threads end with the call, so that a later fork inherits none."""
    threads = min(thread_count(cells), len(pieces))
    if threads <= 1:
        return [work(piece) for piece in pieces]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, pieces))
