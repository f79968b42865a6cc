from datetime import timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from label_pipeline.core.balanced import _lower_tercile
from label_pipeline.core.batch import State
from label_pipeline.core.liquidity import rolling_median
from label_pipeline.core.logarithm import log_in_place
from label_pipeline.core.moments import rolling_moments
from label_pipeline.core.ranking import rank_in_place
from label_pipeline.core.returns import schedule
from label_pipeline.core.volatility import volatility
from tests import twins
from tests.core.markets import awkward_prices, state_bytes, widen

ROLLING = {
    "mean_abs_dev": lambda values, window, state: volatility(values, "mean_abs_dev", window, state),
    "stdev": lambda values, window, state: volatility(values, "stdev", window, state),
    "median": rolling_median,
}


@pytest.mark.parametrize("name", ROLLING)
@pytest.mark.parametrize("window", [2, 3, 11, 20, 500])
def test_rolling_kernels_match_their_twins(name, window):
    prices = awkward_prices(window)
    median = name == "median"
    twin = (
        twins.rolling_median(prices, window) if median else twins.volatility(prices, name, window)
    )
    assert_allclose(ROLLING[name](np.ascontiguousarray(prices), window, State()), twin, rtol=1e-11)


@pytest.mark.parametrize("name", ROLLING)
@pytest.mark.parametrize("step", [1, 7, 33])
def test_cuts_and_absent_columns_change_no_bit(name, step):
    prices = np.ascontiguousarray(awkward_prices(step))
    whole = ROLLING[name](prices, 7, whole_state := State())
    state, columns, pieces = State(), np.zeros(prices.shape[1], bool), np.full_like(prices, np.nan)
    for start, stop in pairwise([0, *range(0, len(prices), step), len(prices), len(prices)]):
        widen(state, columns, columns := (prices[:stop] > 0).any(axis=0))
        pieces[start:stop, columns] = ROLLING[name](
            prices[start:stop].compress(columns, 1), 7, state
        )
    widen(state, columns, np.ones_like(columns))
    assert pieces.tobytes() == whole.tobytes()
    assert state_bytes(state) == state_bytes(whole_state)
    assert not any(rows[~columns].any() for rows in whole_state.by_symbol.values())


@pytest.mark.parametrize("name", ROLLING)
def test_an_outlier_or_a_gap_leaves_no_residue(name):
    prices = np.ascontiguousarray(awkward_prices(0, bars=200).iloc[:, [0, 6]])
    spiked = prices.copy()
    spiked[5] *= 1e9
    spiked[8] = np.nan
    states = State(), State()
    results = [
        ROLLING[name](p, 5, state) for p, state in zip((prices, spiked), states, strict=True)
    ]
    gone = 150 if name == "mean_abs_dev" else 25
    assert results[0][gone:].tobytes() == results[1][gone:].tobytes()
    assert state_bytes(states[0]) == state_bytes(states[1])


def test_every_window_length_folds_each_value_once():
    values = np.random.default_rng(0).normal(1000, 1, (200, 1))
    for window in range(2, 200):
        windows = np.lib.stride_tricks.sliding_window_view(values[:, 0], window)
        excess, variance = rolling_moments(values, window, State(), "values")
        assert_allclose(variance[window - 1 :, 0], windows.var(axis=1, ddof=1), rtol=1e-9)
        assert_allclose(excess[window - 1 :, 0], windows[:, -1] - windows.mean(axis=1), atol=1e-11)


@pytest.mark.parametrize("lead", range(7))
def test_equal_values_have_a_variance_of_exactly_zero(lead):
    values = np.array([*np.geomspace(1e-3, 1e7, lead), *[0.1] * 20])[:, None]
    variance = rolling_moments(values, 6, State(), "values").variance[:, 0]
    assert (variance[lead + 5 :] == 0).all()
    assert (variance[5 : lead + 5] > 0).all()


def test_the_logarithm_is_as_good_as_the_systems():
    rng = np.random.default_rng(0)
    ratios = np.exp(np.concatenate([rng.normal(0, sd, 50_000) for sd in (1e-9, 0.02, 0.5, 100)]))
    np.testing.assert_array_max_ulp(log_in_place(ratios.copy()), np.log(ratios), 2)
    special = log_in_place(np.array([1, np.nan, np.inf, 0]))
    assert_allclose(special, [0, np.nan, 709.8, -709.1], rtol=1e-3)


def test_a_calendar_horizon_exits_on_the_first_bar_that_late():
    times = pd.to_datetime(["2024-01-04", "2024-01-05", "2024-01-08", "2024-01-09", "2024-01-10"])
    entries, exits = schedule(times.as_unit("us").asi8, 5, timedelta(days=2), 1)
    assert entries.tolist() == [1, 2, 3, 4, 5]
    assert exits[:2].tolist() == [2, 4]
    assert (exits[2:] >= 5).all()
    assert (exits > entries).all()


@pytest.mark.parametrize("ties", ["exclude", "first"])
@pytest.mark.parametrize("width", [1, 2, 3, 8, 41, 700])
def test_ranking_matches_its_twin(ties, width):
    rng = np.random.default_rng(width)
    scores = rng.normal(size=(90, width))
    scores[:30] = (scores[:30] * rng.uniform(0, 4, (30, 1))).round()
    scores[20:40].sort()
    scores[rng.random(scores.shape) < rng.random((90, 1))] = np.nan
    scores[-1] = np.minimum(np.arange(width), np.arange(width)[::-1])
    for n_bins in (2, 3, 10, 10**30):
        twin = twins.tails(pd.DataFrame(scores), min(n_bins, 10**9), ties)
        assert_array_equal(rank_in_place(scores.copy(), n_bins, ties), twin)


@pytest.mark.parametrize("n_bins", [2, 4, 8])
def test_tail_sizes_are_those_of_qcut(n_bins):
    for count in range(n_bins, 40):
        scores = np.arange(float(count))
        bins = pd.qcut(scores, n_bins, labels=False)
        expected = (bins == n_bins - 1).astype(int) - (bins == 0)
        assert_array_equal(rank_in_place(scores[None], n_bins, "exclude")[0], expected)


def test_the_tercile_of_sorted_runs_is_that_of_their_union():
    rng = np.random.default_rng(0)
    for _ in range(500):
        sizes = rng.integers(1, rng.choice([3, 8, 60]), rng.integers(1, 13))
        runs = [np.sort(rng.exponential(rng.uniform(1, 9), size).round(1)) for size in sizes]
        assert _lower_tercile(runs) == pytest.approx(np.quantile(np.concatenate(runs), 1 / 3))
