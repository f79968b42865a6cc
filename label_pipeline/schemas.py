"""Each stored table, described once for Parquet, the schema check and the Dagster UI."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Literal, NamedTuple

FORMAT_VERSION = 1


class Status(IntEnum):
    """Why a row has its label, or none. The first that applies wins."""

    ineligible = 0
    pending = 1
    missing_price = 2
    warmup = 3
    zero_volatility = 4
    small_group = 5
    early_exit = 6
    ok = 7


class Column(NamedTuple):
    name: str
    type: Literal["timestamp", "string", "float64", "int8"]
    description: str
    nullable: bool = True


KEYS = (
    Column("date", "timestamp", "The bar's date; for intraday bars, its time.", nullable=False),
    Column("symbol", "string", "The symbol, as the source spells it.", nullable=False),
)

PRICE_VALUES = (
    Column("adj_close", "float64", "The adjusted close, used for every return.", nullable=False),
    Column("open", "float64", "The first price, on the basis of `close`."),
    Column("high", "float64", "The highest price, on the basis of `close`."),
    Column("low", "float64", "The lowest price, on the basis of `close`."),
    Column("close", "float64", "The close: as traded from Yahoo, as written from files."),
    Column("volume", "float64", "Shares traded."),
    Column("dividend", "float64", "From Yahoo: cash per share going ex on this date, as paid."),
    Column("split", "float64", "From Yahoo: new shares per old share on this date, else 1."),
)
BAR_VALUES = PRICE_VALUES[:6]

VOLATILITY_VALUES = (
    Column("volatility", "float64", "Of one-bar log returns up to this bar; null in warm-up."),
)

LABEL_VALUES = (
    Column("label", "int8", "-1, 0 or 1; null unless `status` is ok or early_exit."),
    Column("status", "string", f"One of {', '.join(Status.__members__)}.", nullable=False),
    Column("forward_return", "float64", "Exit price over entry price, minus 1. Not a feature."),
    Column("score", "float64", "What was compared with the threshold or ranked. Not a feature."),
    Column("label_end", "timestamp", "The scheduled exit bar's date; null while pending."),
)
THRESHOLD = Column("threshold", "float64", "The threshold in force, where it varies by date.")


def present(columns: Iterable[Column], names: Iterable[str]) -> tuple[Column, ...]:
    """Those of `columns` that are named, in schema order."""
    wanted = set(names)
    return tuple(column for column in columns if column.name in wanted)
