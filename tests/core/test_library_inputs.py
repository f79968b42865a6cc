"""What notebooks pass to the library calls, rightly and wrongly."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal

from label_pipeline import TailSetLabels, fixed_time_horizon
from tests import twins
from tests.core.markets import awkward_prices

pytestmark = pytest.mark.filterwarnings("error")

PRICES = (awkward_prices(0, bars=40) * 10).round()


def read_only(prices):
    values = prices.to_numpy(copy=True)
    values.flags.writeable = False
    return pd.DataFrame(values, *prices.axes, copy=False)


def as_objects(number, missing):
    return lambda p: p.map(lambda price: number(price) if price > 0 else missing).astype(object)


FORMS = {
    **{
        dtype: lambda p, dtype=dtype: p.astype(dtype)
        for dtype in ("float32", "Float64", "Int32", "double[pyarrow]", "object", "Sparse[float]")
    },
    "decimals": as_objects(Decimal, None),
    "objects with NA": as_objects(int, pd.NA),
    "mixed": lambda p: p.astype({"S01": "Int64", "S02": "float32", "S03": object}),
    "read only": read_only,
    "strided": lambda p: pd.DataFrame(p.to_numpy().repeat(2, 1)[:, ::2], *p.axes, copy=False),
    "newest first": lambda p: p[::-1],
    "zoned": lambda p: p.tz_localize("America/New_York"),
    "seconds": lambda p: p.set_axis(p.index.as_unit("s")),
    "arrow dates": lambda p: p.set_axis(p.index.astype("timestamp[us][pyarrow]")),
    "date objects": lambda p: p.set_axis(p.index.date),
    "iso text": lambda p: p.set_axis(p.index.strftime("%Y-%m-%d")),
    "periods": lambda p: p.to_period("D"),
    "column levels": lambda p: pd.concat({"Close": p}, axis=1),
}


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/London", "Australia/Sydney"])
@pytest.mark.parametrize("horizon", ["1D", "91D", "2W"])
def test_a_zone_on_daily_dates_moves_no_calendar_exit(zone, horizon):
    prices = awkward_prices(1, bars=300)
    labels = fixed_time_horizon(prices.tz_localize(zone), horizon=horizon)
    assert_array_equal(labels, twins.fixed_time_horizon(prices, horizon=horizon))


@pytest.mark.parametrize("rule", ["M", "ME", "Q", "Y"])
def test_periods_resample_like_dates(rule):
    prices = awkward_prices(1, bars=300)
    labels = fixed_time_horizon(prices.to_period("D"), resample_by=rule)
    expected = fixed_time_horizon(prices, resample_by=rule)
    assert_frame_equal(labels, expected.to_period())


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_each_form_of_the_same_prices_gives_the_same_labels(form):
    prices = form(PRICES)
    for options in ({}, {"horizon": 3, "standardized": True, "window": 4}, {"resample_by": "W"}):
        labels = fixed_time_horizon(prices, 0.01, **options)
        assert_array_equal(labels, fixed_time_horizon(PRICES, 0.01, **options), strict=True)
    assert_index_equal(fixed_time_horizon(prices).index, prices.index.sort_values())
    positive, _, matrix = TailSetLabels(prices, 3).get_tail_sets()
    assert_array_equal(matrix, TailSetLabels(PRICES, 3).get_tail_sets()[2])
    assert_index_equal(matrix.columns, prices.columns)
    assert positive.iloc[0] == list(prices.columns[matrix.iloc[0] == 1])


def test_integer_prices_on_numbered_bars():
    prices = pd.DataFrame({1: [100, 101, 103], 2: [5, 4, 4]}, dtype="uint8")
    assert_array_equal(fixed_time_horizon(prices, 0.01), [[0, -1], [1, 0], [np.nan, np.nan]])
    assert TailSetLabels(prices, 2).get_tail_sets()[0].tolist() == [[1], [1]]


def test_numpy_scalars_are_arguments_and_an_unused_window_is_ignored():
    four = np.int8(4)
    labels = fixed_time_horizon(PRICES, np.float32(0.5), None, np.True_, True, four, horizon=four)
    assert_frame_equal(labels, fixed_time_horizon(PRICES, 0.5, None, True, True, 4, horizon=4))
    assert_frame_equal(fixed_time_horizon(PRICES, window=-1), fixed_time_horizon(PRICES))
    matrix = TailSetLabels(PRICES, four, window="unused").get_tail_sets()[2]
    assert_frame_equal(matrix, TailSetLabels(PRICES, 4).get_tail_sets()[2])


@pytest.mark.parametrize(
    "prices", [PRICES[:0], PRICES[:1], PRICES[[]], PRICES * np.nan, pd.DataFrame()]
)
def test_too_few_prices_give_no_labels(prices):
    for options in ({}, {"lag": False}, {"horizon": 10**30, "lag": False}, {"horizon": "3D"}):
        labels = fixed_time_horizon(prices, **options)
        assert labels.shape == prices.shape
        assert labels.isna().all(axis=None)
    assert fixed_time_horizon(prices, resample_by="W").isna().all(axis=None)
    positive, negative, matrix = TailSetLabels(prices, 2).get_tail_sets()
    assert (len(positive), len(negative), matrix.shape) == (0, 0, (0, prices.shape[1]))


def test_a_nan_threshold_gives_no_labels():
    assert fixed_time_horizon(PRICES, np.nan).isna().all(axis=None)


@pytest.mark.parametrize(
    ("old", "new"),
    [("M", "ME"), ("Q", "QE"), ("Y", "YE"), ("A", "YE"), ("12H", "12h"), ("900T", "900min")],
)
def test_old_rule_spellings(old, new):
    labels = fixed_time_horizon(PRICES, resample_by=old)
    assert_frame_equal(labels, twins.fixed_time_horizon(PRICES, resample_by=new))


def test_extreme_prices_are_labelled_quietly():
    prices = pd.DataFrame({"A": [1e-300, 1e300, 1e-300], "B": [1, 2, 1]}, PRICES.index[:3])
    assert_array_equal(
        fixed_time_horizon(prices, pd.Series(1, prices.index) / 10)["A"][:2], [1, -1]
    )
    assert TailSetLabels(prices, 2).get_tail_sets()[2]["A"].tolist() == [1, -1]


def test_tail_sets_keep_the_prices_they_were_given():
    prices = PRICES.copy()
    labels = TailSetLabels(prices, 3)
    first = labels.get_tail_sets()[2]
    prices.iloc[5] = 1.0
    assert_frame_equal(labels.get_tail_sets()[2], first)


@pytest.mark.parametrize(
    ("prices", "message"),
    [
        (PRICES.to_numpy(), "DataFrame"),
        (pd.concat([PRICES, PRICES[3:5]]), "2 repeated date"),
        (PRICES.set_axis(PRICES.index.strftime("%d/%m/%Y")), "not indexed by date"),
        (PRICES.T, "not indexed by date"),
        (PRICES.set_axis([pd.NaT, *PRICES.index[1:]]), "without a date"),
        (PRICES.stack().to_frame(), "MultiIndex"),
        (PRICES.reset_index(), "column 'index'"),
        (PRICES.assign(name="x"), "column 'name'"),
        (PRICES.assign(text=pd.Series("1,5", PRICES.index, object)), "column 'text'"),
        (PRICES > 0, "bool"),
        (PRICES + 0j, "complex"),
    ],
)
def test_unusable_prices_are_refused(prices, message):
    with pytest.raises(ValueError, match=message):
        fixed_time_horizon(prices)
    with pytest.raises(ValueError, match=message):
        TailSetLabels(prices, 2)


@pytest.mark.parametrize(
    "options",
    [
        *({"threshold": bad} for bad in ("0.01", None, True, [0.1], PRICES, PRICES["S00"][1:])),
        {"threshold": PRICES["S00"], "resample_by": "W"},
        {"threshold": PRICES["S00"].shift(freq="D")},
        *({"resample_by": bad} for bad in ("", "fortnight", "0D", 5)),
        *({"horizon": bad} for bad in (0, -1, 1.5, True, "1M", None)),
        *({"window": bad, "standardized": True} for bad in (None, 1, 2.5, "5")),
        *({"lag": bad} for bad in (2, "no", None)),
        {"standardized": "yes"},
        {"lag": False, "horizon": "5D"},
    ],
)
def test_bad_fixed_horizon_arguments_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fixed_time_horizon(PRICES, **options)


@pytest.mark.parametrize(
    "options",
    [
        *({"n_bins": bad} for bad in (1, 2.5, None, "4")),
        *({"vol_adj": bad, "window": 5} for bad in ("std", True, ["stdev"])),
        *({"window": bad, "vol_adj": "stdev"} for bad in (None, 1)),
        {"ties": "last"},
        {"prices": PRICES["S00"]},
        {"prices": PRICES[["S00", "S01", "S00"]]},
    ],
)
def test_bad_tail_set_arguments_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        TailSetLabels(**{"prices": PRICES, "n_bins": 2, **options})


@pytest.mark.parametrize("options", [{"resample_by": "W"}, {"horizon": "5D"}])
def test_calendar_options_need_dates(options):
    with pytest.raises(ValueError, match="indexed by date"):
        fixed_time_horizon(PRICES.reset_index(drop=True), **options)
