"""Prove, from the rows that both hold, that a reply continues the stored prices."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from label_pipeline.core.batch import Flags, Floats, Ints
from label_pipeline.core.sessions import day_date
from label_pipeline.sources.yahoo.as_traded import later_splits
from label_pipeline.sources.yahoo.history import History
from label_pipeline.sources.yahoo.reply import Events, Reply

WITNESSES = 5  # Stored rows on each side of a span, which are compared but never changed.
MOVE_DAYS = 7  # An event this near to one that has gone is the same event, with a corrected date.
AGREEMENT = 5e-4
PLAUSIBLE_CORRECTION = 0.1


class Mismatch(Exception):
    """Taking these rows could join two bases, or two companies."""


@dataclass(frozen=True)
class Span:
    """Days whose rows are taken from the reply, both inclusive."""

    first: int
    last: int
    refetch: bool = False  # Asked for by the user, so even sweeping changes are taken.

    def holds(self, days: Ints) -> Flags:
        return (days >= self.first) & (days <= self.last)


@dataclass(frozen=True)
class Reading:
    """One account of how a reply was restated."""

    splits: Events  # Those that happened.
    applied: Events  # Those that Yahoo has rescaled earlier prices for.


def verified_reading(stored: History, reply: Reply, span: Span, today: int) -> Reading:
    """The reading that best matches the stored rows, of those that agree around `span`."""
    readings = _readings(stored, reply, today)
    if not len(stored):
        return next(readings)
    sent = reply.quotes.on(stored.days)["close"]
    shared = ~np.isnan(sent)
    if not shared.any():
        raise Mismatch("Yahoo's history has none of the stored dates that were asked for")
    days = stored.days[shared]
    agreeing = []
    for reading in readings:
        ratios = sent[shared] * later_splits(days, reading.applied) / stored["close"][shared]
        gaps = np.log(ratios)
        if _agrees(gaps, days, span, covers_all=bool(shared.all())):
            agreeing.append((int(np.count_nonzero(np.abs(gaps) <= AGREEMENT)), reading))
    if not agreeing:
        raise Mismatch(
            f"Yahoo's prices near {day_date(max(span.first, int(days[0])))} disagree with the "
            "stored ones, and no listed split explains it. If it is still the same company, "
            f"`run --refetch --start {day_date(stored.days[0])}` takes Yahoo's version"
        )
    return max(agreeing, key=lambda scored: scored[0])[1]


def refuse_broken_splits(stored: History, rows: History) -> None:
    """Yahoo sometimes drops a split or applies it twice, which is no correction."""

    def jump(history: History, day: int) -> float:
        row = np.searchsorted(history.days, day)
        close = history["close"]
        return float(abs(np.log(close[row] * history["split"][row] / close[row - 1])))

    for day in stored.days[1:][stored["split"][1:] != 1]:
        if jump(rows, day) > jump(stored, day) + 2 * PLAUSIBLE_CORRECTION:
            raise Mismatch(f"Yahoo's prices now jump at the split of {day_date(day)}")


def _readings(stored: History, reply: Reply, today: int) -> Iterator[Reading]:
    listed = sorted(reply.splits.items())
    due = sum(day <= max(today, reply.quotes.days[-1]) for day, _ in listed)
    yield Reading(reply.splits, dict(listed[:due]))

    # A reply may omit a split that it is rescaled for.
    forgotten = {
        int(stored.days[row]): float(stored["split"][row])
        for row in np.flatnonzero(stored["split"] != 1)
        if all(abs(stored.days[row] - day) > MOVE_DAYS for day in reply.splits)
    }
    if forgotten:
        yield Reading(reply.splits | forgotten, dict(listed[:due]) | forgotten)

    # Listing and rescaling do not happen at the same moment.
    for count in range(due + 1, len(listed) + 1):
        yield Reading(reply.splits, dict(listed[:count]))
    for count in reversed(range(due)):
        if not _shows_unapplied(reply, *listed[count]):
            return
        yield Reading(reply.splits, dict(listed[:count]))


def _shows_unapplied(reply: Reply, day: int, ratio: float) -> bool:
    """Whether the price jumps as the split says, as far as the reply can tell."""
    row = int(np.searchsorted(reply.quotes.days, day))
    if row in (0, len(reply.quotes)):
        return True
    move = reply.quotes["close"][row] / reply.quotes["close"][row - 1]
    return bool(abs(np.log(move * ratio)) < abs(np.log(move)))


def _agrees(gaps: Floats, days: Ints, span: Span, covers_all: bool) -> bool:
    """`gaps` are the log ratios of fetched to stored closes on the shared `days`."""
    equal, inside = np.abs(gaps) <= AGREEMENT, span.holds(days)
    sweeping = _most(np.abs(gaps[inside]) > PLAUSIBLE_CORRECTION)
    sides = [equal[days < span.first][-WITNESSES:], equal[days > span.last][:WITNESSES]]
    if not inside.all():
        witnessed = all(_most(side) for side in sides if len(side))
        return witnessed and (span.refetch or not sweeping)
    if not covers_all:
        return bool(equal[0]) and _most(equal)
    # Nothing stored would keep another basis, so it is enough that the company is the same.
    if _most(equal):
        return True
    if _most(np.abs(np.diff(gaps)) <= AGREEMENT):  # The same returns, on another basis.
        return span.refetch
    return len(gaps) <= WITNESSES and not sweeping  # Too few rows to outvote a correction.


def _most(flags: Flags) -> bool:
    return 2 * int(np.count_nonzero(flags)) > len(flags)
