"""Which of a reply's bars are complete. Yahoo sends today's like any other, unflagged."""

from datetime import date, datetime, time, timedelta

import numpy as np

from label_pipeline.core.sessions import day_number, weekdays_of
from label_pipeline.sources.yahoo.reply import Reply

# Many exchanges' quotes are delayed, and closing auctions end after the bell.
SETTLING = timedelta(minutes=20)


def last_finished_day(reply: Reply, now: datetime, last_session: date | None) -> int:
    """As of `now`, when the run began, however much later the reply arrived."""
    if last_session is None:
        return _by_trading_period(reply, now)
    if reply.trading_period:
        opens, closes = reply.trading_period
        # The symbol may keep other hours than the calendar, and open while the run is under way.
        if now < closes + SETTLING:
            return min(day_number(last_session), day_number(opens.date()) - 1)
    return day_number(last_session)


def last_trading_day(reply: Reply, now: datetime, last_session: date | None) -> int:
    """Like `last_finished_day`, but a weekend counts only for a symbol that trades on one."""
    day = last_finished_day(reply, now, last_session)
    if last_session is not None or (weekdays_of(reply.quotes.days) > 4).any():
        return day
    return day - max(int(weekdays_of(np.array([day]))[0]) - 4, 0)


def _by_trading_period(reply: Reply, now: datetime) -> int:
    midnight = datetime.combine((now - SETTLING).astimezone(reply.zone).date(), time(), reply.zone)
    closes_after = timedelta(days=1)
    if reply.trading_period:
        # The period may be yesterday's or tomorrow's, so only its hours are used.
        opens, closes = reply.trading_period
        closes_after = closes - datetime.combine(opens.date(), time(), reply.zone)
    while midnight + closes_after + SETTLING > now:
        midnight -= timedelta(days=1)
    return day_number(midnight.date())
