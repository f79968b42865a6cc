import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from label_pipeline.training import PurgedKFold, WalkForward
from tests.training import plain

SPLITTERS = [(WalkForward, plain.walk_forward), (PurgedKFold, plain.k_fold)]


def listed(folds):
    return [(train.tolist(), test.tolist()) for train, test in folds]


@pytest.mark.parametrize("embargo", [0, 3, "20h"])
@pytest.mark.parametrize(("splitter", "twin"), SPLITTERS)
def test_folds_equal_the_plain_version(any_labels, splitter, twin, embargo):
    cv = splitter(any_labels, 3, embargo=embargo)
    assert cv.get_n_splits() == 3
    assert listed(cv.split()) == listed(twin(any_labels, 3, embargo))


@pytest.mark.parametrize("splitter", [WalkForward, PurgedKFold])
def test_no_training_label_touches_a_test_label(any_labels, splitter):
    for train, test in splitter(any_labels, 4, embargo=0).split():
        train, test = any_labels.iloc[train], any_labels.iloc[test]
        before = train["label_end"] < test["date"].min()
        after = train["date"] > test["label_end"].max()
        assert (before if splitter is WalkForward else before | after).all()
        assert set(train["label"]) == {-1, 1}
        assert len(test) == any_labels["date"].isin(test["date"]).sum()


def test_limits_on_a_worked_example():
    days = pd.date_range("2020-01-01", periods=30)
    labels = pd.DataFrame({"date": days, "label_end": days + pd.Timedelta("2D"), "trainable": True})
    train, test = list(PurgedKFold(labels, 3, embargo=4).split())[1]
    assert (train.tolist(), test.tolist()) == ([*range(8), *range(26, 30)], [*range(10, 20)])
    for embargo, window in ((3, 6), ("3D", "6D")):
        train, _ = list(WalkForward(labels, 2, embargo=embargo, train_window=window).split())[1]
        assert train.tolist() == [11, 12, 13, 14]


def test_other_units_zones_and_index_levels_change_nothing(prices):
    labels = plain.tail_labels(prices, 7)
    expected = listed(PurgedKFold(labels, embargo="2h").split())
    ends = labels["label_end"].dt.as_unit("ns")
    labels["label_end"] = ends.dt.tz_convert("UTC") if ends.dt.tz else ends
    labels = labels.set_index(["date", "symbol"])
    assert listed(PurgedKFold(labels, embargo="2h").split()) == expected


def test_a_frame_without_trainable_needs_a_choice(labels):
    bare = labels.drop(columns="trainable")
    with pytest.raises(ValueError, match="train_on='tails'"):
        WalkForward(bare)
    assert listed(WalkForward(bare, train_on="tails").split()) == listed(
        WalkForward(labels).split()
    )
    train, _ = next(WalkForward(bare, train_on="labelled").split())
    assert set(bare["label"].iloc[train]) == {-1, 0, 1}


def test_rows_added_by_a_merge_are_tested_but_not_trained_on(labels):
    merged = labels[["date", "symbol"]].merge(labels[labels["symbol"] != "S0003"], how="left")
    for train, test in WalkForward(merged).split():
        assert "S0003" not in set(merged["symbol"].iloc[train])
        assert "S0003" in set(merged["symbol"].iloc[test])


def test_editing_the_frame_later_does_not_move_the_folds(labels):
    cv = WalkForward(labels)
    expected = listed(cv.split())
    labels.loc[:, "label_end"] = labels["date"]
    labels.loc[:, "trainable"] = True
    assert listed(cv.split()) == expected


def test_misaligned_rows_are_refused(labels):
    cv = WalkForward(labels)
    data = labels.assign(feature=1.0)
    resorted = data.sort_values(["symbol", "date"])
    hidden = resorted.reset_index(drop=True)
    for X, y, message in (
        (data[["feature"]][1:], None, "X has 1,799 rows"),
        (np.ones((5, 1)), None, "X has 5 rows"),
        (resorted[["feature"]], None, "X is not in the order"),
        (hidden[["symbol", "feature"]], None, "X is not in the order"),
        (hidden.set_index(["date", "symbol"])[["feature"]], None, "X is not in the order"),
        (hidden[["feature"]], hidden["label"], "y is not in the order"),
        (None, hidden["label"].fillna(0).to_numpy(int), "y is not in the order"),
        (None, resorted["feature"], "y is not in the order"),
    ):
        with pytest.raises(ValueError, match=message):
            cv.split(X, y)


def test_aligned_rows_are_accepted_in_any_form(labels):
    cv = WalkForward(labels)
    keyed = labels.assign(feature=1.0).set_index(["date", "symbol"])
    noise = np.random.default_rng(0).normal(size=len(labels))
    for X, y in (
        (keyed[["feature"]], keyed["label"]),
        (noise[:, None], labels["label"].to_numpy()),
        (noise[:, None].tolist(), labels["label"].tolist()),
        (None, labels["label"] == 1),
        (None, noise),
        (None, pd.Series(noise > 0, name="rose")),
    ):
        assert listed(cv.split(X, y)) == listed(cv.split())


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda f: f, {"n_splits": 0}, "n_splits must be"),
        (lambda f: f, {"n_splits": 500}, "needs 501 dates"),
        (lambda f: f, {"embargo": -1}, "embargo must be"),
        (lambda f: f, {"embargo": 0.01}, "embargo must be"),
        (lambda f: f, {"embargo": "5"}, "embargo must be"),
        (lambda f: f, {"embargo": "-5D"}, "embargo must be"),
        (lambda f: f, {"embargo": "soon"}, "embargo must be"),
        (lambda f: f, {"embargo": 1000}, "nothing to train on"),
        (lambda f: f, {"train_window": 0}, "train_window must be"),
        (lambda f: f, {"train_on": "all"}, "train_on must be"),
        (lambda f: f["label"], {}, "frame from load_labels"),
        (lambda f: f[:0], {}, "no row to train on"),
        (lambda f: f.drop(columns="label_end"), {}, "no column 'label_end'"),
        (lambda f: f.astype({"date": str}), {}, "date must be timestamps"),
        (lambda f: f.assign(date=f["date"].shift()), {}, "without a date"),
        (lambda f: f.assign(date=f["date"].dt.tz_localize("UTC")), {}, "time zone"),
        (lambda f: f.assign(label_end=f["date"].min()), {}, "before their date"),
        (lambda f: f.assign(trainable=True), {}, "without a label_end"),
        (lambda f: f.assign(trainable="yes"), {}, "true or false"),
    ],
)
def test_bad_arguments_name_their_cause(labels, change, arguments, message):
    with pytest.raises(ValueError, match=message):
        list(WalkForward(change(labels), **arguments).split())


def test_importing_loads_nothing_heavy():
    code = "import sys, label_pipeline.training; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "numba", "matplotlib", "dagster"} & set(loaded)


@pytest.mark.parametrize("argument", ["embargo", "train_window"])
def test_a_length_that_could_be_months_or_minutes_is_refused(labels, argument):
    with pytest.raises(ValueError, match="such as '10D' or '30min'; got '3m'"):
        WalkForward(labels, **{argument: "3m"})
