"""Only finished sessions are stored, each under its exchange's own date."""

from datetime import date

import pandas as pd
import pytest

from tests.fake_yahoo import random_walk
from tests.yahoo.archives import assert_true_to

EVE, DAY = "2020-06-09", "2020-06-10"
EXCHANGES = {
    "America/New_York": ("09:30:00", "16:00:00"),
    "Pacific/Auckland": ("10:00:00", "16:45:00"),
    "Asia/Tokyo": ("09:00:00", "15:00:00"),
    "UTC": ("00:00:00", "23:59:00"),
}


def add(yahoo, symbol, zone):
    opens, closes = EXCHANGES[zone]
    rows = random_walk("2019-12-01", "2020-12-31", splits={DAY: 2}, dividends={EVE: 1.0})
    return yahoo.add(symbol, rows, zone=zone, opens=opens, closes=closes)


def last_dates(archive):
    return set(archive.frame().groupby("symbol")["date"].max().dt.strftime("%F"))


@pytest.mark.parametrize("zone", EXCHANGES)
def test_without_a_calendar_a_bar_waits_for_its_close_to_settle(yahoo, archive, zone):
    listing = add(yahoo, "AAA", zone)
    for minutes, last in ((-60, EVE), (5, EVE), (25, DAY), (12 * 60, DAY)):
        yahoo.set_time(DAY, pd.Timedelta(listing.closes) + pd.Timedelta(minutes=minutes), zone)
        archive.update()
        assert_true_to(archive.rows(), listing.rows.loc["2020-01-01":last])


@pytest.mark.parametrize("answered", [DAY, "2020-06-11"])
def test_a_close_during_the_run_does_not_count(yahoo, archive, answered):
    add(yahoo, "AAA", "America/New_York")
    yahoo.set_time(DAY, "15:59:00")
    began = yahoo.now
    yahoo.set_time(answered, "17:00:00")
    archive.update(now=began)
    assert last_dates(archive) == {EVE}


def test_without_a_calendar_a_date_waits_for_every_exchange(yahoo, archive):
    add(yahoo, "AAA", "America/New_York")
    add(yahoo, "7203.T", "Asia/Tokyo")
    for clock, last in (("08:00:00", EVE), ("17:00:00", DAY)):
        yahoo.set_time(DAY, clock)
        archive.update()
        assert last_dates(archive) == {last}


def test_a_symbol_that_trades_past_the_calendars_close_waits(yahoo, archive):
    add(yahoo, "AAA", "America/New_York")
    add(yahoo, "BTC-USD", "UTC")
    yahoo.set_time(DAY, "17:00:00")
    archive.update(last_session=date(2020, 6, 10))
    assert archive.rows("AAA").index[-1] == pd.Timestamp(DAY)
    assert archive.rows("BTC-USD").index[-1] == pd.Timestamp(EVE)


@pytest.mark.parametrize(("began", "answered"), [("09:29:00", "09:35:00"), ("16:01:00",) * 2])
def test_a_symbol_with_later_hours_than_the_calendar_waits(yahoo, archive, began, answered):
    add(yahoo, "AAA", "America/New_York")
    yahoo.set_time(DAY, began)
    now = yahoo.now
    yahoo.set_time(DAY, answered)
    archive.update(now=now, last_session=date(2020, 6, 10))  # Tokyo's, say.
    assert last_dates(archive) == {EVE}
