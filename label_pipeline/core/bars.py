"""Price rows folded into OHLCV bars."""

import numpy as np

from label_pipeline.core.batch import Floats, Ints
from label_pipeline.core.blocks import Block
from label_pipeline.core.jit import kernel

FIRST, HIGHEST, LOWEST, LAST, TOTAL = range(5)
FOLDS = {
    "open": FIRST,
    "high": HIGHEST,
    "low": LOWEST,
    "close": LAST,
    "adj_close": LAST,
    "volume": TOTAL,
}


def fold_bars(prices: Block, times: Ints, bar_of_row: Ints) -> Block:
    """The bars at `times`, where `bar_of_row` gives each row's bar, or -1 to leave it out."""
    if np.array_equal(bar_of_row, np.arange(len(times))):
        return Block(times, prices.symbols, prices.present, prices.values)
    bars = {name: np.full((len(times), len(prices.symbols)), np.nan) for name in prices.values}
    for name, matrix in bars.items():
        _fold(prices.values[name], bar_of_row, FOLDS[name], matrix)
    return Block(times, prices.symbols, ~np.isnan(bars["adj_close"]), dict(bars))


@kernel
def _fold(rows: Floats, bar_of_row: Ints, how: int, bars: Floats) -> None:
    for row, bar in enumerate(bar_of_row):
        if bar < 0:
            continue
        for symbol in range(rows.shape[1]):
            value, held = rows[row, symbol], bars[bar, symbol]
            if np.isnan(value):
                continue
            if np.isnan(held) or how == LAST:
                bars[bar, symbol] = value
            elif how == HIGHEST:
                bars[bar, symbol] = max(held, value)
            elif how == LOWEST:
                bars[bar, symbol] = min(held, value)
            elif how == TOTAL:
                bars[bar, symbol] = held + value
