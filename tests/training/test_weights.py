import numpy as np
import pandas as pd
import pytest

from label_pipeline.training import uniqueness_weights, weights
from tests.training import plain


def by_definition(labels):
    starts, ends = (labels[name].to_numpy("M8[us]") for name in ("date", "label_end"))
    bars = np.union1d(starts, ends[~np.isnat(ends)])
    covers = (starts[:, None] < bars) & (bars <= ends[:, None])
    symbols = labels["symbol"].to_numpy()
    covering = pd.DataFrame(covers).groupby(symbols).transform("sum").to_numpy()
    return (covers / covering.clip(1)).sum(axis=1) / covers.sum(axis=1).clip(1)


def test_weights_equal_the_definition(any_labels):
    found = uniqueness_weights(any_labels)
    assert found.index.equals(any_labels.index)
    np.testing.assert_allclose(found, by_definition(any_labels), rtol=1e-12)
    np.testing.assert_allclose(found, plain.uniqueness(any_labels), rtol=1e-12)


def test_a_worked_example():
    day = pd.date_range("2020-01-01", periods=6)
    labels = pd.DataFrame(
        {
            "symbol": ["A", "A", "B", "A"],
            "date": day[[0, 2, 1, 5]],
            "label_end": [day[3], day[4], day[3], pd.NaT],
        }
    )
    assert uniqueness_weights(labels).tolist() == pytest.approx([5 / 6, 3 / 4, 1, 0])


def test_a_wide_panel_equals_the_plain_version():
    labels = plain.tail_labels(plain.random_walk(pd.date_range("2020", periods=30), 300), 4)
    np.testing.assert_allclose(uniqueness_weights(labels), plain.uniqueness(labels), rtol=1e-12)


def test_a_sparse_panel_is_weighed_in_parts(prices, monkeypatch):
    labels = plain.tail_labels(prices, 7).sample(frac=0.2, random_state=0)
    whole = uniqueness_weights(labels)
    monkeypatch.setattr(weights, "SMALL_PANEL_CELLS", 0)
    assert uniqueness_weights(labels).equals(whole)


def test_later_prices_change_no_weight(prices):
    cut = prices.index[80]
    changed = prices.copy()
    changed.iloc[81:] = plain.random_walk(prices.index[81:], prices.shape[1], seed=9)
    before, after = (plain.tail_labels(p, 7) for p in (prices, changed))
    known = [uniqueness_weights(frame)[frame["label_end"] <= cut] for frame in (before, after)]
    assert len(known[0]) > 1000 and known[0].equals(known[1])


def test_no_rows_and_missing_symbols(labels):
    assert uniqueness_weights(labels[:0]).empty
    with pytest.raises(ValueError, match="without a symbol"):
        uniqueness_weights(labels.assign(symbol=labels["symbol"].shift()))
