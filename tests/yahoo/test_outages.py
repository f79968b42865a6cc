"""An outage is never taken for an absence of prices, and costs no finished work."""

import pytest

from label_pipeline.errors import OutageError, StaleError
from label_pipeline.sources.yahoo import client, download
from tests import fake_yahoo
from tests.fake_yahoo import NOT_FOUND, RATE_LIMIT, SERVER_ERROR, Answer, chart_error, random_walk
from tests.yahoo.archives import assert_identical

THURSDAY, FRIDAY, MONDAY = "2020-02-06", "2020-02-07", "2020-02-10"
FAILURES = {
    "429": RATE_LIMIT,
    "500": SERVER_ERROR,
    "503 that says not found": chart_error(503, "Not Found", "No data found"),
    "422": chart_error(422, "Unprocessable Entity", "Invalid input"),
    "401": Answer(401, {"finance": {"error": {"code": "Unauthorized"}}}),
    "404 from another server": Answer(404, "<html>Not Found</html>"),
    "maintenance page": Answer(200, "<html>Will be right back</html>"),
    "cut short": Answer(200, '{"chart": {"result": [{"meta"'),
    "no result": Answer(200, {"chart": {"result": None, "error": None}}),
    "dropped": fake_yahoo.DROPPED,
}


def add_stocks(yahoo, count):
    rows = random_walk("2020-01-01", "2020-02-28")
    for number in range(count):
        yahoo.add(f"S{number:02}", rows)
    return list(yahoo.listings)


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_one_failing_symbol_fails_the_update_and_changes_no_file(yahoo, archive, failure):
    add_stocks(yahoo, 3)
    archive.update(THURSDAY)
    before = archive.stamps()
    yahoo.script(failure, symbol="S01")
    with pytest.raises(OutageError, match=r"failed on S01 .* of 3 symbols are done.*again resumes"):
        archive.update(FRIDAY)
    assert archive.stamps() == before


@pytest.mark.parametrize("failure", [RATE_LIMIT, SERVER_ERROR, fake_yahoo.DROPPED])
def test_a_passing_failure_is_retried(yahoo, archive, failure):
    add_stocks(yahoo, 1)
    yahoo.script(failure, times=3)
    assert archive.update(FRIDAY) == {}
    assert len(archive.frame()) == 28


def test_waits_double_with_jitter_and_stay_short(yahoo, archive, monkeypatch):
    waits = []
    monkeypatch.setattr(download, "FIRST_WAIT", 1.0)
    monkeypatch.setattr(download, "_sleep_unless", lambda _, seconds: waits.append(seconds))
    add_stocks(yahoo, 1)
    yahoo.script(SERVER_ERROR)
    with pytest.raises(OutageError, match="HTTP 500"):
        archive.update(FRIDAY)
    assert [int(wait) for wait in waits] == [1, 2, 4, 8]
    assert len({wait % 1 for wait in waits}) == 4


def test_a_server_that_never_answers(yahoo, archive, monkeypatch):
    monkeypatch.setattr(client, "CHART_TIMEOUT", 0.02)
    monkeypatch.setattr(client, "HANDSHAKE_TIMEOUT", 0.02)
    add_stocks(yahoo, 2)
    yahoo.script(fake_yahoo.SILENCE, path="/")
    with pytest.raises(OutageError, match="no answer"):
        archive.update(FRIDAY)
    assert sum(request.path == "/" for request in yahoo.requests) <= 1


def test_a_dead_service_is_not_tried_for_every_symbol(yahoo, archive):
    add_stocks(yahoo, 50)
    yahoo.script(SERVER_ERROR)
    with pytest.raises(OutageError, match="0 of 50"):
        archive.update(FRIDAY)
    assert len(set(yahoo.charts)) <= download.THREADS


def interrupt(yahoo, archive, *day):
    """Fail an update of 12 symbols, and give those that it did not finish."""
    symbols = add_stocks(yahoo, 12)
    for symbol in symbols[7:]:
        yahoo.script(SERVER_ERROR, symbol=symbol)
    with pytest.raises(OutageError, match="7 of 12"):
        archive.update(*day)
    yahoo.recover()
    return symbols[7:]


def test_the_next_update_asks_only_for_the_rest(yahoo, archive):
    rest = interrupt(yahoo, archive, FRIDAY)
    archive.update(FRIDAY)
    assert yahoo.charts == rest
    assert_identical(archive.frame(), archive.fresh(FRIDAY).frame())
    assert not list(archive.root.rglob("*.reply"))


def test_a_newer_session_is_asked_for_again(yahoo, archive):
    interrupt(yahoo, archive, FRIDAY)
    archive.update(MONDAY)
    assert yahoo.charts == list(yahoo.listings)
    assert_identical(archive.frame(), archive.fresh(MONDAY).frame())


def test_an_earlier_start_is_asked_for_again(yahoo, archive):
    interrupt(yahoo, archive, FRIDAY)
    archive.update(FRIDAY, start="2019-01-01")
    assert yahoo.charts == list(yahoo.listings)


def test_without_a_calendar_a_close_in_between_is_noticed(yahoo, archive):
    yahoo.set_time(FRIDAY, "15:00:00")
    interrupt(yahoo, archive)
    yahoo.set_time(FRIDAY, "17:00:00")
    archive.update()
    assert (archive.frame()["date"] == FRIDAY).sum() == 12


def test_without_a_calendar_a_weekend_is_no_new_session(yahoo, archive):
    yahoo.set_time(FRIDAY)
    rest = interrupt(yahoo, archive)
    yahoo.set_time("2020-02-09")
    archive.update()
    assert yahoo.charts == rest


def test_a_damaged_waiting_reply_is_asked_for_again(yahoo, archive):
    rest = interrupt(yahoo, archive, FRIDAY)
    [reply] = archive.root.rglob("S03*.reply")
    reply.write_bytes(reply.read_bytes()[:-9])
    archive.update(FRIDAY)
    assert yahoo.charts == ["S03", *rest]


def test_a_failed_write_is_finished_by_the_next_update(yahoo, archive, monkeypatch):
    add_stocks(yahoo, 3)
    archive.update(THURSDAY)
    write = archive.folder.write

    def fill_disk(name, content, *, durable=False):
        if durable and "S01" in name:
            raise OSError("No space left on device")
        return write(name, content)

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(archive.folder, "write", fill_disk)
        archive.update(FRIDAY)
    with pytest.raises(StaleError, match="interrupted"):
        archive.frame()
    archive.update(FRIDAY)
    assert_identical(archive.frame(), archive.fresh(FRIDAY).frame())


@pytest.mark.parametrize("stored", [False, True])
def test_every_symbol_unknown_is_an_outage(yahoo, archive, stored):
    symbols = add_stocks(yahoo, 3)
    if stored:
        archive.update(THURSDAY)
    yahoo.script(NOT_FOUND)
    with pytest.raises(OutageError, match=r"base_url.*no prices for 3 of the 3 .*0 of 3"):
        archive.update(FRIDAY)
    yahoo.recover()
    assert archive.update(FRIDAY) == {}
    assert yahoo.charts == symbols


def test_most_symbols_vanishing_part_way_is_an_outage(yahoo, archive):
    add_stocks(yahoo, 12)
    archive.update(THURSDAY)
    yahoo.script(NOT_FOUND, after=3)
    with pytest.raises(OutageError, match="taken for an outage"):
        archive.update(FRIDAY)


def test_a_large_universe_that_vanishes_is_not_asked_to_the_end(yahoo, archive, monkeypatch):
    monkeypatch.setattr(download, "VANISHED_WITH_NO_ANSWER", 3)
    add_stocks(yahoo, 20)
    archive.update(THURSDAY)
    yahoo.recover()
    yahoo.script(NOT_FOUND)
    with pytest.raises(OutageError):
        archive.update(FRIDAY)
    assert len(yahoo.charts) <= 3 + download.THREADS


def test_symbols_delisted_long_ago_do_not_look_like_an_outage(yahoo, archive):
    symbols = add_stocks(yahoo, 8)
    for symbol in symbols[1:]:
        yahoo.add(symbol, random_walk("2020-01-01", "2020-01-10"))
    assert archive.update(THURSDAY)["S01"] == "Yahoo's prices end on 2020-01-10"
    for symbol in symbols[1:]:
        del yahoo.listings[symbol]
    yahoo.recover()
    assert list(archive.update(FRIDAY, symbols=symbols)) == symbols[1:]
    assert yahoo.charts == symbols
