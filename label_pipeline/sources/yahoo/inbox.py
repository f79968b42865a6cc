"""Replies wait here until every symbol has one.

So an outage or a kill leaves the archive as it was, and the next run need not ask for them again.
"""

import zlib
from dataclasses import dataclass
from datetime import date, datetime

import orjson

from label_pipeline.errors import StoreError
from label_pipeline.sources.yahoo.archive import ARCHIVE, file_stem
from label_pipeline.sources.yahoo.finished import last_trading_day
from label_pipeline.sources.yahoo.reply import Reply, ServiceError, parse_reply
from label_pipeline.store.folder import Folder

INBOX = f"{ARCHIVE}/inbox"


@dataclass(frozen=True)
class Inbox:
    folder: Folder
    base_url: str | None
    now: datetime
    last_session: date | None

    def put(self, symbol: str, reply: Reply, body: bytes) -> None:
        note = orjson.dumps([reply.first_day, self._validity(reply)])
        self.folder.write(_name(symbol), zlib.compress(note + b"\n" + body, level=1))

    def find(self, symbol: str, first_day: int) -> Reply | None:
        """A reply that reaches back to `first_day`, if no session has finished since it came."""
        try:
            note, _, body = zlib.decompress(self.folder.read(_name(symbol))).partition(b"\n")
            asked_from, validity = orjson.loads(note)
            reply = parse_reply(200, body, first_day)
        except (FileNotFoundError, zlib.error, ValueError, ServiceError):
            return None
        if isinstance(reply, Reply) and asked_from <= first_day:
            return reply if validity == self._validity(reply) else None
        return None

    def get(self, symbol: str, first_day: int) -> Reply:
        reply = self.find(symbol, first_day)
        if reply is None:
            where = self.folder.locate(INBOX)
            raise StoreError(f"The reply for {symbol} vanished from {where}. Run again.")
        return reply

    def clear(self) -> None:
        for name in self.folder.stamps(INBOX):
            self.folder.remove(name)

    def _validity(self, reply: Reply) -> list[str | int | None]:
        return [self.base_url, last_trading_day(reply, self.now, self.last_session)]


def _name(symbol: str) -> str:
    return f"{INBOX}/{file_stem(symbol)}.reply"
