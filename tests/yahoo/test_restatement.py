"""Yahoo restates history at every event; the archive must not."""

import numpy as np
import pandas as pd
import pytest

from tests.fake_yahoo import PRICES, random_walk
from tests.yahoo.archives import assert_identical, assert_true_to

EVE, DAY, NEXT = "2020-06-09", "2020-06-10", "2020-06-11"
EVENTS = {
    "split": {"splits": {DAY: 7}},
    "odd split": {"splits": {DAY: 1.05}},
    "reverse split": {"splits": {DAY: 1 / 3}},
    "dividend": {"dividends": {DAY: 1.23}},
    "both": {"splits": {DAY: 3}, "dividends": {DAY: 0.41}},
    "dividend then split": {"splits": {DAY: 7}, "dividends": {"2020-06-05": 0.61}},
}


def stock(**events):
    return random_walk("2019-01-01", "2020-12-31", **events)


def traded(listing, last, first="2020-01-01"):
    return listing.rows.loc[first:last]


@pytest.mark.parametrize("events", EVENTS.values(), ids=EVENTS)
def test_an_event_changes_no_older_row(yahoo, archive, events):
    listing = yahoo.add("AAA", stock(**events))
    archive.update(EVE)
    before = archive.rows()
    for night in (DAY, NEXT):
        assert archive.update(night) == {}
        assert_identical(archive.rows().loc[:EVE], before)
    assert_true_to(archive.rows(), traded(listing, NEXT))
    returns = [one.rows()["adj_close"].pct_change() for one in (archive, archive.fresh(NEXT))]
    np.testing.assert_allclose(*returns, atol=1e-7)


def test_prices_finer_than_cents_survive_a_split_unchanged(yahoo, archive):
    rows = stock(splits={DAY: 7})
    rows[PRICES] *= np.pi / 100
    yahoo.add("AAA", rows)
    archive.update(EVE)
    before = archive.rows()
    archive.update(DAY)
    assert_identical(archive.rows().loc[:EVE], before)


def test_a_round_price_stays_round_when_a_split_is_undone(yahoo, archive):
    rows = stock(splits={DAY: 3}, price=5.0)
    rows.loc[EVE, "close"] = 5.0
    yahoo.add("AAA", rows)
    archive.update(NEXT)
    assert archive.rows().loc[EVE, "close"] == 5.0


def test_missed_nights_with_events_between(yahoo, archive):
    events = {"splits": {"2020-04-01": 2, DAY: 0.1}, "dividends": {"2020-05-04": 0.5, NEXT: 3}}
    listing = yahoo.add("AAA", stock(**events))
    archive.update("2020-03-02")
    before = archive.rows()
    archive.update("2020-09-01")
    assert_identical(archive.rows().loc[:"2020-03-02"], before)
    assert_true_to(archive.rows(), traded(listing, "2020-09-01"))


@pytest.mark.parametrize("stored_first", [True, False])
def test_a_split_in_the_unfinished_session_is_undone(yahoo, archive, stored_first):
    listing = yahoo.add("AAA", stock(splits={DAY: 4}))
    if stored_first:
        archive.update("2020-06-05")
    yahoo.set_time(DAY, "11:00:00")
    assert archive.update(last_session=pd.Timestamp(EVE).date()) == {}
    assert_true_to(archive.rows(), traded(listing, EVE))


def test_splits_after_end_are_undone(yahoo, archive):
    listing = yahoo.add("AAA", stock(splits={DAY: 4}))
    archive.update("2020-12-01", end="2020-03-31")
    assert_true_to(archive.rows(), traded(listing, "2020-03-31"))


@pytest.mark.parametrize("events", ["split", "dividend", "both"])
def test_an_event_without_a_price_counts_once_on_the_next_row(yahoo, archive, events):
    listing = yahoo.add("AAA", stock(**EVENTS[events]), absent={DAY})
    for night in (EVE, DAY, NEXT):
        archive.update(night)
    expected = traded(listing, NEXT).copy()
    expected.loc[NEXT, ["dividend", "split"]] = expected.loc[DAY, ["dividend", "split"]]
    assert_true_to(archive.rows(), expected.drop(DAY))

    listing.absent.clear()
    archive.update("2020-06-12")
    assert_true_to(archive.rows(), traded(listing, "2020-06-12"))


def test_a_late_correction_is_taken_even_on_the_night_of_a_split(yahoo, archive):
    listing = yahoo.add("AAA", stock(splits={DAY: 7}))
    archive.update(EVE)
    before = archive.rows()
    listing.rows.loc["2020-06-08", ["close", "volume"]] += [0.01, 5000]
    archive.update(DAY)
    assert_true_to(archive.rows(), traded(listing, DAY))
    assert_identical(archive.rows().drop(["2020-06-08", DAY]), before.drop("2020-06-08"))


@pytest.mark.parametrize("events", ["split", "dividend"])
def test_an_event_that_arrives_late_is_taken(yahoo, archive, events):
    listing = yahoo.add("AAA", stock(**EVENTS[events]), unlisted={DAY}, unapplied={DAY})
    archive.update(EVE)
    archive.update(NEXT)
    before = archive.rows()
    listing.unlisted, listing.unapplied = set(), set()
    assert archive.update("2020-06-15") == {}
    assert_identical(archive.rows().loc[:EVE], before.loc[:EVE])
    assert_true_to(archive.rows(), traded(listing, "2020-06-15"))


@pytest.mark.parametrize("moved_to", [EVE, NEXT])
def test_a_dividend_whose_date_is_corrected_counts_once(yahoo, archive, moved_to):
    listing = yahoo.add("AAA", stock(dividends={DAY: 1.0}))
    archive.update(NEXT)
    listing.rows.loc[[DAY, moved_to], "dividend"] = [0.0, 1.0]
    archive.update("2020-06-12")
    assert_true_to(archive.rows(), traded(listing, "2020-06-12"))


@pytest.mark.parametrize("events", ["split", "dividend"])
def test_an_event_that_a_reply_omits_stays(yahoo, archive, events):
    listing = yahoo.add("AAA", stock(**EVENTS[events]))
    archive.update(NEXT)
    listing.unlisted.add(DAY)
    assert archive.update("2020-06-12") == {}
    assert_true_to(archive.rows(), traded(listing, "2020-06-12"))


@pytest.mark.parametrize("ratio", [2, 1.02])
@pytest.mark.parametrize("start", ["2020-01-01", "2020-06-04"])
def test_history_restated_before_the_split_is_listed_waits(yahoo, archive, ratio, start):
    listing = yahoo.add("AAA", stock(splits={DAY: ratio}), unlisted={DAY})
    archive.update(EVE, start=start)
    before = archive.stamps()
    assert "no listed split explains" in archive.update(NEXT, start=start)["AAA"]
    assert archive.stamps() == before

    listing.unlisted.clear()
    assert archive.update("2020-06-12", start=start) == {}
    assert_true_to(archive.rows(), traded(listing, "2020-06-12", start))


def test_a_split_listed_before_history_is_restated(yahoo, archive):
    listing = yahoo.add("AAA", stock(splits={DAY: 2}), unapplied={DAY})
    archive.update("2020-06-05")
    assert archive.update(NEXT) == {}
    assert_true_to(archive.rows(), traded(listing, NEXT))


def test_a_listed_split_that_never_happened_makes_no_return(yahoo, archive):
    listing = yahoo.add("AAA", stock(), unapplied={DAY})
    listing.rows.loc[DAY, "split"] = 2
    archive.update(EVE)
    before = archive.stamps()
    assert "AAA" in archive.update(NEXT)
    assert archive.stamps() == before


@pytest.mark.parametrize("refetch", [None, ("2020-01-01", "2020-12-31")])
@pytest.mark.parametrize("listed_on", ["2019-01-01", "2020-08-03"])
def test_another_company_under_the_same_symbol_is_not_joined(yahoo, archive, listed_on, refetch):
    yahoo.add("AAA", stock())
    yahoo.add("BBB", stock(seed=1))
    archive.update(EVE)
    before = archive.rows()
    yahoo.add("AAA", random_walk(listed_on, "2020-12-31", seed=2))
    assert list(archive.update("2020-09-01", refetch=refetch)) == ["AAA"]
    assert_identical(archive.rows(), before)
    assert archive.rows("BBB").index[-1] == pd.Timestamp("2020-09-01")


def test_a_change_of_unit_waits_for_a_refetch_of_everything(yahoo, archive):
    listing = yahoo.add("AAA", stock())
    archive.update(EVE)
    before = archive.stamps()
    listing.rows[PRICES] *= 100
    assert "--refetch --start 2020-01-01" in archive.update(DAY)["AAA"]
    assert "AAA" in archive.update(DAY, refetch=("2020-03-01", DAY))
    assert archive.stamps() == before
    assert archive.update(DAY, refetch=("2020-01-01", DAY)) == {}
    assert_true_to(archive.rows(), traded(listing, DAY))


def test_a_change_of_unit_in_only_the_latest_rows_is_no_correction(yahoo, archive):
    listing = yahoo.add("AAA", stock())
    archive.update(EVE)
    before = archive.stamps()
    listing.rows.loc["2020-06-01":, PRICES] *= 100
    assert "AAA" in archive.update(DAY)
    assert archive.stamps() == before


def test_the_only_stored_row_can_be_corrected(yahoo, archive):
    listing = yahoo.add("AAA", stock().loc[EVE:])
    archive.update(EVE)
    listing.rows.loc[EVE, "close"] += 0.5
    assert archive.update(DAY) == {}
    assert_true_to(archive.rows(), traded(listing, DAY))


def test_refetch_takes_old_corrections_in_its_range_only(yahoo, archive):
    listing = yahoo.add("AAA", stock(splits={DAY: 7}, dividends={"2020-03-10": 1.0}))
    archive.update(NEXT)
    before, expected = archive.rows(), traded(listing, NEXT).copy()
    for rows in (listing.rows, expected):
        rows.loc["2020-03-03", "close"] += 1
        rows.loc[["2020-03-10", "2020-03-25"], "dividend"] = [0.0, 0.25]
    listing.rows.loc[["2020-02-27", "2020-04-02"], "close"] += 1
    archive.update(NEXT)
    assert_identical(archive.rows(), before)

    assert archive.update(NEXT, refetch=("2020-03-01", "2020-03-31")) == {}
    assert_true_to(archive.rows(), expected)
    assert_identical(archive.rows().loc[:"2020-03-02"], before.loc[:"2020-03-02"])


def test_refetch_without_corrections_rewrites_nothing(yahoo, archive):
    yahoo.add("AAA", stock(splits={DAY: 7, "2020-08-03": 3}, dividends={"2020-03-10": 0.77}))
    for night in (EVE, NEXT, "2020-09-01"):
        archive.update(night)
    before = archive.stamps()
    archive.update("2020-09-01", refetch=("2020-01-01", "2020-12-31"))
    assert archive.stamps() == before


@pytest.mark.parametrize("split_on", ["2020-02-03", "2020-05-04"])
@pytest.mark.parametrize("fault", ["unlisted", "unapplied", "dropped", "applied twice"])
def test_refetch_does_not_take_a_mishandled_split(yahoo, archive, fault, split_on):
    listing = yahoo.add("AAA", stock(splits={split_on: 2}))
    archive.update(DAY)
    before = archive.stamps()
    if fault == "applied twice":
        listing.rows.loc[listing.rows.index < split_on, PRICES] /= 2
    elif fault == "dropped":
        listing.rows["split"] = 1.0
    else:
        getattr(listing, fault).add(split_on)
    archive.update(DAY, refetch=("2020-01-01", DAY))
    assert archive.stamps() == before


def test_backfills_keep_the_stored_basis(yahoo, archive):
    splits = {"2019-03-01": 3, "2020-01-01": 2, DAY: 7}
    listing = yahoo.add("AAA", stock(splits=splits, dividends={"2019-10-01": 0.3, EVE: 0.2}))
    archive.update(EVE)
    for start, night in (("2019-07-01", DAY), ("2019-01-01", NEXT), ("2019-01-01", "2020-07-01")):
        before = archive.rows()
        assert archive.update(night, start=start) == {}
        assert_identical(archive.rows().loc[before.index], before)
        assert_true_to(archive.rows(), traded(listing, night, start))


def test_a_flat_price_has_a_return_of_exactly_zero_after_a_backfill(yahoo, archive):
    rows = stock(dividends={"2019-10-01": 0.37, "2020-03-02": 0.29})
    rows.loc[EVE:, "close"] = 97.13
    yahoo.add("AAA", rows)
    archive.update(EVE)
    for night in (DAY, NEXT):
        archive.update(night, start="2019-01-01")
    assert archive.rows().loc[EVE:, "adj_close"].nunique() == 1


def test_a_backfill_that_disagrees_does_not_hold_up_new_prices(yahoo, archive):
    listing = yahoo.add("AAA", stock())
    archive.update(EVE)
    expected = traded(listing, DAY).copy()
    listing.rows.loc[:"2020-02-03", PRICES] /= 2
    assert "AAA" in archive.update(DAY, start="2019-01-01")
    assert_true_to(archive.rows(), expected)


def test_weeks_that_fill_in_take_their_events_back(yahoo, archive):
    events = {"splits": {"2020-05-12": 2}, "dividends": {"2020-05-14": 0.5}}
    listing = yahoo.add("AAA", stock(**events), absent=set(pd.date_range("2020-05-11", EVE)))
    archive.update(NEXT)
    assert archive.rows().loc[DAY, ["dividend", "split"]].tolist() == [0.5, 2]
    listing.absent.clear()
    assert archive.update(NEXT) == {}
    assert_true_to(archive.rows(), traded(listing, NEXT))
