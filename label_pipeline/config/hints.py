"""Hints that settle how an ambiguous file is read."""

from datetime import UTC, datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, StringConstraints

from label_pipeline.config.base import Settings


def _checked_format(date_format: str) -> str:
    moment = datetime(2001, 2, 3, tzinfo=UTC)
    try:
        usable = datetime.strptime(moment.strftime(date_format), date_format).year == moment.year
    except Exception:  # A repeated directive raises re.error, an unknown one ValueError.
        usable = False
    if not usable or date_format.count("%M") > date_format.count("%H") + date_format.count("%I"):
        raise ValueError(f"{date_format!r} is not a date format such as '%d/%m/%Y'")
    return date_format


def _checked_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as 'America/New_York'") from None
    return name


DateFormat = Annotated[str, AfterValidator(_checked_format)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Hints(Settings):
    """The same names serve as arguments of `read_prices` and as keys under `[source]`."""

    date_format: DateFormat | None = None
    decimal: Literal[".", ","] | None = None
    columns: dict[str, str] | list[str] | None = None
    symbol: Name | None = None
    timezone: Annotated[str, AfterValidator(_checked_zone)] | None = None
    sheet: str | Annotated[int, Field(strict=True, ge=0)] | None = None
    unadjusted: Annotated[bool, Field(strict=True)] = False
