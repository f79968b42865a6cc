"""Looks through daily prices for what is probably a fault in the data. Nothing is altered."""

from dataclasses import dataclass

import numpy as np

from label_pipeline.core.batch import Flags, Floats, Ints, State
from label_pipeline.core.jit import kernel

GAP, JUMP, CONSTANT = range(3)
EXAMPLES = 10
CONSTANT_SESSIONS = 10
JUMP_RATIO = 1.8  # A 2-for-1 split still passes it on a day that moves 10%.
THREE_FOR_TWO, THREE_FOR_TWO_TOLERANCE = 1.5, 0.03
RECENT_SESSIONS = 5
# A symbol's state: its last price, sessions missed since, the first of them, and its equal run.
PRICE, MISSED, MISSED_SINCE, EQUAL_RUN = range(4)


@dataclass(frozen=True)
class Oddities:
    counts: Ints  # By kind.
    examples: Floats  # By kind: the first few, as day, column and size.
    thin: Flags  # By session: under half the symbols of the last week have a price.
    missed: Floats  # By symbol: sessions since its last price, and the first of them.
    missed_since: Floats


def find_oddities(prices: Floats, days: Ints, skipped: Ints, since: Ints, state: State) -> Oddities:
    """`skipped` counts the sessions before each row on which nothing traded. `since` is the first
    of those, or the row's own day."""
    held = state.symbol_rows("quality", prices.shape[1], 4)
    counts, examples = np.zeros(3, np.int64), np.zeros((3, EXAMPLES, 3))
    thin = np.zeros(len(days), bool)
    _scan(prices, days, skipped, since, held, counts, examples, thin)
    return Oddities(counts, examples, thin, held[:, MISSED], held[:, MISSED_SINCE])


@kernel
def _scan(
    prices: Floats,
    days: Ints,
    skipped: Ints,
    since: Ints,
    held: Floats,
    counts: Ints,
    examples: Floats,
    thin: Flags,
) -> None:
    def note(kind: int, day: float, column: int, size: float) -> None:
        if counts[kind] < EXAMPLES:
            examples[kind, counts[kind], 0] = day
            examples[kind, counts[kind], 1] = column
            examples[kind, counts[kind], 2] = size
        counts[kind] += 1

    for row in range(prices.shape[0]):
        trading = recent = 0
        for column in range(prices.shape[1]):
            price, before, missed = prices[row, column], held[column, PRICE], held[column, MISSED]
            trading += price > 0
            if before == 0:
                held[column, PRICE] = price if price > 0 else 0.0
                continue
            recent += missed < RECENT_SESSIONS
            if not price > 0:
                if missed == 0:
                    held[column, MISSED_SINCE] = since[row]
                held[column, MISSED] = missed + skipped[row] + 1
                continue
            if missed:
                note(GAP, held[column, MISSED_SINCE], column, missed + skipped[row])
                held[column, MISSED] = held[column, MISSED_SINCE] = 0.0
            high, low = max(price, before), min(price, before)
            if high >= (THREE_FOR_TWO - THREE_FOR_TWO_TOLERANCE) * low and (
                high >= JUMP_RATIO * low or high <= (THREE_FOR_TWO + THREE_FOR_TWO_TOLERANCE) * low
            ):
                note(JUMP, days[row], column, price / before)
            held[column, PRICE] = price
            held[column, EQUAL_RUN] = held[column, EQUAL_RUN] + 1 if price == before else 0.0
            if held[column, EQUAL_RUN] == CONSTANT_SESSIONS - 1:
                note(CONSTANT, days[row], column, price)
        thin[row] = 2 * trading < recent
