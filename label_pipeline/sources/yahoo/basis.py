"""Derive `adj_close` from closes and events, on the basis that is already stored."""

import numpy as np

from label_pipeline.core.batch import Floats
from label_pipeline.sources.yahoo.history import History

ARITHMETIC_NOISE = 1e-12


def drop_impossible_dividends(rows: History) -> list[int]:
    """Remove those that exceed the price they are paid from, in place, and give their days."""
    dropped = []
    while (broken := np.flatnonzero(np.isnan(rows.factors()))).size:
        rows["dividend"][broken[0]] = 0.0
        dropped.append(int(rows.days[broken[0]]))
    return dropped


def adjusted_closes(rows: History, stored: History) -> Floats:
    """For `rows`, which include every stored day. A stored value that is still right is kept."""
    factors = rows.factors()
    if not len(stored):
        return rows["close"] * factors
    before = stored.on(rows.days)

    def continued_from(row: int) -> Floats:
        close, adjusted = before["close"][row], before["adj_close"][row]
        if close * factors[row] == adjusted:  # The basis of a fresh load, to the last bit.
            return rows["close"] * factors
        return np.asarray(rows["close"] * (adjusted / close * (factors / factors[row])))

    first = int(np.searchsorted(rows.days, stored.days[0]))
    unchanged = np.all([rows[name] == before[name] for name in ("close", "dividend", "split")], 0)
    intact = first + int(np.argmin(np.append(unchanged[first:], False)))
    adjusted = np.concatenate(
        [
            continued_from(first)[:first],
            before["adj_close"][first:intact],
            continued_from(max(intact - 1, first))[intact:],
        ]
    )
    still_right = np.abs(adjusted / before["adj_close"] - 1) < ARITHMETIC_NOISE
    return np.where(still_right, before["adj_close"], adjusted)
