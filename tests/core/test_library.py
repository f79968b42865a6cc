"""`fixed_time_horizon` and `TailSetLabels` against the reference labels and the pandas twins."""

import doctest
import json
import warnings

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

from label_pipeline import TailSetLabels, fixed_time_horizon
from label_pipeline.config.label_sets import FixedHorizon, TailSets
from label_pipeline.core import fixed_horizon, tail_sets, tiles
from tests import twins
from tests.core.markets import Market, awkward_prices, run_batches

FIXED = [
    {},
    {"threshold": 0.01, "lag": False},
    {"threshold": -0.02, "horizon": 5},
    {"threshold": 0.02, "horizon": 17, "lag": False},
    {"threshold": 0.02, "horizon": "10D"},
    {"threshold": 1, "standardized": True, "window": 5},
    {"threshold": 0.5, "standardized": True, "window": 12, "horizon": 3, "lag": False},
    {"threshold": 0.01, "resample_by": "B"},
    {"threshold": 0.01, "resample_by": "D", "horizon": 2, "lag": False},
    {"threshold": 1, "resample_by": "W", "standardized": True, "window": 4},
    {"resample_by": "ME"},
]
TAILS = [
    {"n_bins": 2},
    {"n_bins": 10, "ties": "first"},
    {"n_bins": 4, "vol_adj": "mean_abs_dev", "window": 9},
    {"n_bins": 3, "vol_adj": "stdev", "window": 25, "ties": "first"},
]


@pytest.fixture(params=["whole", "tiled"])
def tiling(request, monkeypatch):
    """Small inputs take the road of large ones: many tiles, on several threads."""
    if request.param == "tiled":
        monkeypatch.setattr(tiles, "TILE_CELLS", 50)
        monkeypatch.setattr(tiles, "_CELLS_WORTH_A_THREAD", 1)
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)


def dirty_prices(seed, order):
    """Shuffled both ways, with bad prices in the corners and elsewhere; and the count of those."""
    rng = np.random.default_rng(seed)
    prices = awkward_prices(seed).iloc[:, rng.permutation(14)]
    values = prices.to_numpy(copy=True)
    bad = rng.random(values.shape) < 0.02
    bad[[0, 0, -1, -1], [0, -1, 0, -1]] = True
    values[bad] = rng.choice([0, -3, np.inf, -np.inf], bad.sum())
    rows = rng.permutation(len(values))
    values = np.array(values[rows], order=order)
    return pd.DataFrame(values, prices.index[rows], prices.columns, copy=False), bad.sum()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("seed", range(len(FIXED)))
def test_fixed_horizon_matches_its_twin(seed, order, tiling):
    prices, bad = dirty_prices(seed, order)
    before = prices.copy()
    with pytest.warns(UserWarning, match=f"^{bad} price") as caught:
        labels = fixed_time_horizon(prices, **FIXED[seed])
    assert [warning.filename for warning in caught] == [__file__]
    assert_frame_equal(labels, twins.fixed_time_horizon(prices, **FIXED[seed]), check_exact=True)
    assert not np.signbit(labels.to_numpy()[labels == 0]).any()
    assert_frame_equal(prices, before)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("seed", range(2 * len(TAILS)))
def test_tail_sets_match_their_twin(seed, order, tiling):
    prices, bad = dirty_prices(seed, order)
    before, options = prices.copy(), TAILS[seed // 2]
    with pytest.warns(UserWarning, match=f"^{bad} price") as caught:
        positive, negative, matrix = TailSetLabels(prices, **options).get_tail_sets()
    assert [warning.filename for warning in caught] == [__file__]
    expected = twins.tail_sets(prices, **options)
    assert_series_equal(positive, expected[0])
    assert_series_equal(negative, expected[1])
    assert_frame_equal(matrix, expected[2], check_exact=True)
    assert_frame_equal(prices, before)


@pytest.mark.parametrize("options", FIXED)
def test_a_series_is_labelled_like_its_column(options, tiling):
    prices = awkward_prices(0)
    expected = fixed_time_horizon(prices, **options)["S04"]
    assert_series_equal(fixed_time_horizon(prices["S04"], **options), expected)


@pytest.mark.parametrize("options", [{}, {"lag": False, "horizon": 2}, {"resample_by": "B"}])
def test_a_threshold_series_applies_on_the_labels_date(options, tiling):
    prices, rng = awkward_prices(1), np.random.default_rng(1)
    index = fixed_time_horizon(prices, **options).index
    threshold = pd.Series(rng.choice([0, 0.01, -0.03, np.nan], len(index)), index)
    labels = fixed_time_horizon(prices, threshold.sample(frac=1, random_state=0), **options)
    assert_frame_equal(labels, twins.fixed_time_horizon(prices, threshold, **options))


def test_the_pipeline_gives_the_librarys_labels():
    market = Market.random(7)

    def stored(settings):
        rows = run_batches(settings, market, cuts=range(0, 120, 11))[0]
        return rows.pivot(index="date", columns="symbol", values="label").reindex_like(
            market.prices
        )

    options = {"threshold": 1, "standardized": True, "window": 6, "horizon": 3}
    assert_array_equal(
        stored(FixedHorizon(**options)), fixed_time_horizon(market.prices, **options)
    )
    for options in TAILS:
        matrix = TailSetLabels(market.prices, **options).get_tail_sets()[2]
        assert_array_equal(
            stored(TailSets(**options)), matrix.reindex_like(market.prices).shift(-1)
        )


def test_later_prices_change_no_finished_label():
    prices = awkward_prices(2)
    changed = prices.copy()
    changed.iloc[70:] = awkward_prices(3).to_numpy()[70:]
    for options in FIXED[5:7]:
        finished = 69 if options.get("lag", True) else 70
        labels = [fixed_time_horizon(p, **options)[:finished] for p in (prices, changed)]
        assert_frame_equal(*labels)
    for options in TAILS:
        matrices = [TailSetLabels(p, **options).get_tail_sets()[2] for p in (prices, changed)]
        assert_frame_equal(*(matrix.loc[: prices.index[69]] for matrix in matrices))


def test_column_order_never_matters_when_ties_are_excluded():
    prices = awkward_prices(4).round()
    matrix = TailSetLabels(prices, 3).get_tail_sets()[2]
    assert_frame_equal(
        TailSetLabels(prices.iloc[:, ::-1], 3).get_tail_sets()[2].iloc[:, ::-1], matrix
    )
    assert not matrix.equals(TailSetLabels(prices, 3, ties="first").get_tail_sets()[2])


def test_a_window_of_equal_returns_gives_no_label():
    prices = pd.Series([5.0, 7, 1, 3, 9, 27, 81, 80], pd.date_range("2024-01-01", periods=8))
    labels = fixed_time_horizon(prices, standardized=True, window=3)
    assert_array_equal(labels, [np.nan, np.nan, 1, 1, np.nan, np.nan, -1, np.nan])


@pytest.mark.parametrize("window", [118, 120, 10**30])
def test_a_window_too_long_warns_and_gives_no_labels(window):
    prices = awkward_prices(0)
    with pytest.warns(UserWarning, match="too long"):
        labels = fixed_time_horizon(prices, standardized=True, window=window)
    assert labels.shape == prices.shape
    assert labels.isna().all(axis=None)
    for method in ("stdev", "mean_abs_dev"):
        with pytest.warns(UserWarning, match="too long"):
            results = TailSetLabels(prices, 2, method, window).get_tail_sets()
        assert [len(result) for result in results] == [0, 0, 0]


def test_the_longest_window_that_fits_gives_one_label():
    prices = awkward_prices(0)[["S00", "S06"]].dropna()
    window = len(prices) - 1
    with warnings.catch_warnings(action="error"):
        assert fixed_time_horizon(prices, 0, None, True, True, window).count().tolist() == [1, 1]
        assert len(TailSetLabels(prices, 2, "stdev", window).get_tail_sets()[2]) == 1


@pytest.mark.parametrize("module", [fixed_horizon, tail_sets])
def test_docstring_examples(module):
    results = doctest.testmod(module)
    assert results.attempted
    assert not results.failed


def read_reference(shared_data, name):
    path = shared_data / "reference" / name
    return pd.read_csv(path, index_col=0, parse_dates=True)


def test_every_cell_of_the_ten_reference_cases(shared_data):
    prices = read_reference(shared_data, "etf_prices.csv")
    cases = json.loads((shared_data / "reference" / "cases.json").read_text())
    assert len(cases) == 10
    for name, case in cases.items():
        if case["call"] == "TailSetLabels":
            labels = TailSetLabels(prices, **case["arguments"]).get_tail_sets()[2]
        else:
            labels = fixed_time_horizon(prices, **case["arguments"])
        expected = read_reference(shared_data, f"{name}.csv.gz").astype(float)
        assert_frame_equal(labels, expected, check_exact=True, check_freq=False, obj=name)


def test_standardized_spy_has_the_published_class_counts(shared_data):
    spy = read_reference(shared_data, "etf_prices.csv")["SPY"]
    labels = fixed_time_horizon(spy, threshold=1, standardized=True, window=20)
    assert labels.value_counts().to_dict() == {-1: 330, 0: 1483, 1: 308}
