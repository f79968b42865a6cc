"""Dagster's SQLite event log, without a new engine and a disk sync for every event.

Only the instance that `label-pipeline` creates uses it. It overrides the private `_connect`;
a test fails if Dagster changes that method.
"""

import os
import sqlite3
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import sqlalchemy
from dagster._core.storage.event_log.sqlite.sqlite_event_log import SqliteEventLogStorage
from sqlalchemy.engine import Connection, Engine

OPEN_SHARDS = 8  # There is a shard for each run, and the webserver visits many.
BUSY_SECONDS = 60


class PooledEventLog(SqliteEventLogStorage):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._engines: OrderedDict[tuple[int, str], Engine] = OrderedDict()
        self._tables: set[str] = set()
        super().__init__(*args, **kwargs)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data=inst_data, **config_value)

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._tables and super().has_table(table_name):
            self._tables.add(table_name)
        return table_name in self._tables

    def dispose(self) -> None:
        while self._engines:
            self._engines.popitem()[1].dispose()
        super().dispose()

    @contextmanager
    def _connect(self, shard: str) -> Iterator[Connection]:
        with self._db_lock, self._engine(shard).begin() as connection:
            yield connection

    def _engine(self, shard: str) -> Engine:
        key = os.getpid(), shard  # A connection must not cross a fork.
        if key not in self._engines or not os.path.exists(self.path_for_shard(shard)):
            engine = sqlalchemy.create_engine(
                self.conn_string_for_shard(shard),
                poolclass=sqlalchemy.StaticPool,
                connect_args={"timeout": BUSY_SECONDS, "check_same_thread": False},
            )
            sqlalchemy.event.listen(engine, "connect", _sync_at_checkpoints)
            self._initdb(engine)
            self._engines[key] = engine
        self._engines.move_to_end(key)
        if len(self._engines) > OPEN_SHARDS:
            self._engines.popitem(last=False)[1].dispose()
        return self._engines[key]


def _sync_at_checkpoints(connection: sqlite3.Connection, _: object) -> None:
    """A power cut can then lose the last events, but cannot corrupt the log."""
    connection.execute("PRAGMA synchronous=NORMAL")
