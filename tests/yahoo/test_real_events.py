"""Real splits, dividends and spin-offs, fetched night by night, against one fresh load."""

import numpy as np
import pandas as pd
import pytest

from tests.yahoo.archives import TRADED, assert_identical, assert_true_to

START, LAST = "2006-01-01", "2018-03-27"


@pytest.fixture(scope="module")
def stocks(shared_data):
    panel = pd.read_parquet(shared_data / "panels" / "wiki25_2006_2018.parquet")
    panel = panel.assign(date=pd.to_datetime(panel["date"])).set_index("date")
    return {symbol: rows[TRADED].astype(float) for symbol, rows in panel.groupby("symbol")}


def follow(yahoo, archive, symbol, rows, events):
    """Update on the nights before, of and after each of the `events`, and on the last."""
    yahoo.add(symbol, rows)
    around = np.unique(np.flatnonzero(events)[:, None] + [-1, 0, 1]).clip(0, len(rows) - 1)
    before = None
    for night in [*rows.index[around], LAST]:
        assert archive.update(night, start=START) == {}
        after = archive.rows(symbol)
        if before is not None:
            assert_identical(after.loc[before.index], before)
        before = after
    assert_true_to(after, rows)
    fresh = archive.fresh(LAST, start=START).rows(symbol)
    np.testing.assert_allclose(after["adj_close"], fresh["adj_close"], rtol=1e-6)


@pytest.mark.parametrize("symbol", ["C", "COP", "D", "DUK", "EOG", "GOOGL", "OXY", "WFC"])
def test_splits_and_spin_offs(yahoo, archive, stocks, symbol):
    rows = stocks[symbol]
    large = (rows["split"] != 1) | (rows["dividend"] > rows["close"] / 10)
    assert large.any()
    follow(yahoo, archive, symbol, rows, large)


@pytest.mark.slow
@pytest.mark.parametrize("number", range(25))
def test_every_event(yahoo, archive, stocks, number):
    symbol, rows = list(stocks.items())[number]
    follow(yahoo, archive, symbol, rows, (rows["split"] != 1) | (rows["dividend"] > 0))
