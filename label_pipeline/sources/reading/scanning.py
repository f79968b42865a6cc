"""Read many files in order, small ones ahead on threads, and check each as a whole."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from label_pipeline.config.hints import Hints
from label_pipeline.errors import EmptyFileError, InputError
from label_pipeline.sources.reading.opening import naming_damage
from label_pipeline.sources.reading.price_table import open_price_table
from label_pipeline.sources.reading.rows import Rows
from label_pipeline.sources.reading.splits import Split, SplitWatch
from label_pipeline.sources.reading.symbols import warn_of_lookalikes
from label_pipeline.threads import THREADS, run_ahead

_FILES_A_JOB = 16
_ROWS_A_JOB = 1 << 18

Note = str


def scan_rows(files: Sequence[Path], hints: Hints, *, warn: bool = True) -> Iterator[Rows]:
    """Every file's rows. Warnings come from the caller's thread, where it can catch them."""
    symbols: set[str] = set()
    for item in _scan(files, hints):
        if isinstance(item, Rows):
            symbols.update(item.chunk.symbols)
            yield item
        elif warn:
            warnings.warn(item, stacklevel=2)
    if warn and files:
        warn_of_lookalikes(name_files(files), sorted(symbols))


def name_files(files: Sequence[Path]) -> str:
    return str(files[0]) if len(files) == 1 else f"{files[0]} and the files after it"


def _scan(files: Sequence[Path], hints: Hints) -> Iterator[Rows | Note]:
    if len(files) == 1:
        yield from _read(files[0], hints)
        return
    step = max(min(_FILES_A_JOB, len(files) // (2 * THREADS)), 1)
    groups = (files[start : start + step] for start in range(0, len(files), step))
    for parts in run_ahead(partial(_read_small, group, hints) for group in groups):
        for part in parts:
            yield from part


def _read_small(files: Sequence[Path], hints: Hints) -> list[Iterable[Rows | Note]]:
    """Files read whole while they are small; from a large one on, left to be streamed."""
    parts: list[Iterable[Rows | Note]] = []
    held = 0
    for path in files:
        items = _read(path, hints)
        if held < _ROWS_A_JOB:
            parts.append(ready := [])
            for item in items:
                ready.append(item)
                held += len(item.chunk.times) if isinstance(item, Rows) else 0
                if held >= _ROWS_A_JOB:
                    break
        parts.append(items)
    return parts


def _read(path: Path, hints: Hints) -> Iterator[Rows | Note]:
    """One file's rows, then what the user should hear about it."""
    watch, doubt = SplitWatch(), None
    has_prices, smooth, unadjustable = False, False, 0
    with naming_damage(path):
        table = open_price_table(path, hints)
        for rows in table.read():
            for split in watch.splits_in(rows):
                smooth |= split.is_smooth
                doubt = _judge(split, hints, tell=doubt is None) or doubt
            absent = np.isnan(rows.chunk.values["adj_close"])
            has_prices = has_prices or not absent.all()
            if rows.chunk.as_traded and absent.any():
                unadjustable += int((rows.chunk.values["close"][absent] > 0).sum())
            if smooth and rows.chunk.as_traded:
                rows = replace(rows, chunk=replace(rows.chunk, as_traded=False))
            yield rows
    instead = 'to use the close instead, give the hint `columns` as {adj_close = "Close"}'
    if not has_prices:
        cause = f"its adjusted close is blank; {instead}" if unadjustable else "every row is blank"
        raise EmptyFileError(f"{path} has no prices: {cause}")
    if unadjustable:
        yield f"{path}: {unadjustable} rows with no adjusted close are left out; {instead}"
    yield from table.notes
    if doubt:
        yield doubt


def _judge(split: Split, hints: Hints, tell: bool) -> Note | None:
    if split.rows.adjusted:
        return None
    if not hints.unadjusted and split.jumps:
        raise InputError(
            f"{split} and its close jumps by that ratio, so these prices are not adjusted; "
            "give the hint `unadjusted = true` to apply the file's splits and dividends"
        )
    if hints.unadjusted and split.jumps and split.move < 0:
        raise InputError(f"{split} but its close jumps the other way; write new shares per old")
    if tell and hints.unadjusted and split.is_smooth:
        return (
            f"{split} but its close does not jump, so it seems adjusted already; "
            "the hint `unadjusted` applies the split again"
        )
    return None
