"""Get an answer for every symbol, a few at a time, or say why not."""

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from threading import Event

from tenacity import (
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    stop_before_delay,
    wait_exponential,
    wait_random,
)

from label_pipeline.errors import OutageError
from label_pipeline.sources.yahoo.finished import last_finished_day
from label_pipeline.sources.yahoo.inbox import Inbox
from label_pipeline.sources.yahoo.reply import NoPrices, Reply, ServiceError, parse_reply

THREADS = 4
ATTEMPTS = 5
FIRST_WAIT = 1.0  # Seconds. Each wait doubles, and up to this much is added at random.
PATIENCE = 20.0  # No attempt starts more than this many seconds after a symbol's first.
# How many symbols that had prices until now must vanish to suggest a fault rather than mergers.
VANISHED_WITH_MAJORITY = 5
VANISHED_WITH_NO_ANSWER = 25


@dataclass
class Answers:
    """The replies themselves are in the inbox."""

    finished_day: dict[str, int] = field(default_factory=dict)  # Of each symbol with a reply.
    unknown: dict[str, str] = field(default_factory=dict)  # Yahoo's reason, for the others.


@dataclass
class Download:
    inbox: Inbox
    first_days: Mapping[str, int]  # The symbols to ask for, and from when.
    trading: Collection[str]  # Those with recent stored prices.
    total: int  # Also counts the symbols that need no request.
    progress: Callable[[int, int], None]
    _answers: Answers = field(default_factory=Answers, init=False)
    _vanished: int = field(default=0, init=False)

    def run(self) -> Answers:
        for symbol, first_day in self.first_days.items():
            if reply := self.inbox.find(symbol, first_day):
                self._record(symbol, reply)
        self.progress(self._done, self.total)
        received = self._answers.finished_day
        # Carry on where the last run stopped, lest unknown symbols use up a rate limit each time.
        reached = max(received, default="")
        waiting = sorted(self.first_days.keys() - received, key=lambda s: (s < reached, s))
        if waiting:
            self._ask_for(waiting)
        return self._answers

    @property
    def _done(self) -> int:
        answered = len(self._answers.finished_day) + len(self._answers.unknown)
        return self.total - len(self.first_days) + answered

    def _ask_for(self, symbols: list[str]) -> None:
        from label_pipeline.sources.yahoo.client import ChartClient

        stopped = Event()
        retrying = Retrying(
            retry=retry_if_exception_type(ServiceError),
            wait=wait_exponential(FIRST_WAIT) + wait_random(0, FIRST_WAIT),
            stop=stop_after_attempt(ATTEMPTS) | stop_before_delay(PATIENCE),
            sleep=lambda seconds: _sleep_unless(stopped, seconds),
            reraise=True,
        )

        def ask(symbol: str) -> Reply | NoPrices:
            status, body = client.get(symbol, self.first_days[symbol], self.inbox.now)
            answer = parse_reply(status, body, self.first_days[symbol])
            if isinstance(answer, Reply):
                self.inbox.put(symbol, answer, body)
            return answer

        waiting = iter(symbols)
        running: dict[Future[Reply | NoPrices], str] = {}
        failure = None
        with (
            closing(ChartClient(self.inbox.base_url)) as client,
            ThreadPoolExecutor(THREADS) as pool,
        ):
            try:
                while True:
                    for symbol in islice(waiting, 0 if failure else THREADS - len(running)):
                        running[pool.submit(retrying.copy(), ask, symbol)] = symbol
                    if not running:
                        break
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        symbol = running.pop(future)
                        try:
                            self._record(symbol, future.result())
                        except ServiceError as error:
                            failure = failure or f"failed on {symbol} ({error})"
                            stopped.set()
                        else:
                            self._refuse_mass_delisting()
                            self.progress(self._done, self.total)
            finally:
                stopped.set()
        if failure:
            raise self._outage(failure, self._done)

    def _record(self, symbol: str, answer: Reply | NoPrices) -> None:
        if isinstance(answer, Reply):
            day = last_finished_day(answer, self.inbox.now, self.inbox.last_session)
            self._answers.finished_day[symbol] = day
        else:
            self._answers.unknown[symbol] = answer.reason
            self._vanished += symbol in self.trading

    def _refuse_mass_delisting(self) -> None:
        unknown = self._answers.unknown
        if not (
            len(unknown) == self.total
            or self._vanished >= max(VANISHED_WITH_MAJORITY, len(self.trading) // 2 + 1)
            or (self._vanished >= VANISHED_WITH_NO_ANSWER and not self._answers.finished_day)
        ):
            return
        example, asked = min(unknown), len(unknown) + len(self._answers.finished_day)
        raise self._outage(
            f"has no prices for {len(unknown)} of the {asked} symbols asked "
            f"({example}: {unknown[example]}), which is taken for an outage",
            self._done - len(unknown),
            " If they are misspelt or really delisted, take them out of source.symbols; "
            "their stored prices stay.",
        )

    def _outage(self, cause: str, done: int, advice: str = "") -> OutageError:
        base_url = self.inbox.base_url
        service = f"Yahoo (source.base_url = {base_url})" if base_url else "Yahoo"
        return OutageError(
            f"{service} {cause}. {done} of {self.total} symbols are done, and nothing was "
            f"published. Running again resumes from there.{advice}"
        )


def _sleep_unless(stopped: Event, seconds: float) -> None:
    if stopped.wait(seconds):
        raise ServiceError("the run has stopped")
