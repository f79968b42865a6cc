"""Resampling rules and calendar horizons, as users spell them."""

import re
from datetime import timedelta

import pandas as pd
from pandas.tseries.frequencies import to_offset

from label_pipeline.errors import ConfigError

SESSION_RULE = "D"

_OLD_SPELLINGS = {
    "M": "ME", "BM": "BME", "SM": "SME", "CBM": "CBME", "Q": "QE", "BQ": "BQE",
    "Y": "YE", "A": "YE", "BY": "BYE", "BA": "BYE", "AS": "YS", "BAS": "BYS",
    "H": "h", "BH": "bh", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns",
    "d": "D", "w": "W", "b": "B",
}  # fmt: skip


def modern_rule(rule: str) -> str:
    """The pandas 3 spelling of `rule`: `"3M"` gives `"3ME"`, and `"1W"` gives `"W"`."""
    if not isinstance(rule, str):
        raise ConfigError(f"resample_by must be a pandas rule such as 'W', not {rule!r}")
    units, dash, anchor = rule.replace(" ", "").partition("-")
    units = re.sub(r"[A-Za-z]+", lambda unit: _OLD_SPELLINGS.get(unit[0], unit[0]), units)
    modern = re.sub(r"^1(?=[A-Za-z]+$)", "", units) + dash + anchor
    try:
        usable = to_offset(modern).n > 0
    except (ValueError, OverflowError):
        usable = False
    if not usable:
        raise ConfigError(f"resample_by={rule!r} is not a pandas rule; try 'W', 'M' or '5min'")
    return modern


def intraday_step(rule: str) -> timedelta | None:
    """The length of a bar under a rule in hours, minutes or seconds; None for longer rules."""
    offset = to_offset(rule)
    return pd.Timedelta(offset).to_pytimedelta() if isinstance(offset, pd.offsets.Tick) else None


def calendar_span(horizon: str) -> timedelta:
    """The length of a calendar horizon such as `"91D"`, `"13W"` or `"30min"`."""
    units = {"D": "days", "W": "weeks", "h": "hours", "min": "minutes", "s": "seconds"}
    match = re.fullmatch(r"\s*([1-9]\d{0,4})\s*([A-Za-z]+)\s*", horizon)
    unit = units.get(_OLD_SPELLINGS.get(match[2], match[2])) if match else None
    if match is None or unit is None:
        raise ConfigError(
            f"horizon={horizon!r} is neither a count of bars nor a fixed length of time; "
            "write 63, '91D', '13W' or '30min'"
        )
    return timedelta(**{unit: int(match[1])})
