"""Each symbol's own last values, which is all the state that a finite window needs."""

import numpy as np

from label_pipeline.core.batch import Floats, State
from label_pipeline.core.jit import subroutine


def recent_values(state: State, name: str, symbols: int, window: int) -> Floats:
    """By symbol: how many values it has, up to `window`, then those values, oldest first."""
    return state.symbol_rows(name, symbols, 1 + window)


@subroutine
def extend_history(recent: Floats, column: Floats, history: Floats) -> tuple[int, int]:
    """Fill `history` with a symbol's recent values, then those of `column`, and update `recent`.

    Returns the counts without and with the column's. `history` needs room for all of both.
    """
    known = total = int(recent[0])
    for k in range(known):
        history[k] = recent[1 + k]
    for i in range(len(column)):
        history[np.uintp(total)] = column[i]
        total += not np.isnan(column[i])
    kept = total if total < len(recent) else len(recent) - 1
    recent[0] = kept
    latest = history[total - kept :]
    for k in range(kept):
        recent[1 + k] = latest[k]
    return known, total
