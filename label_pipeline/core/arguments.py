"""Checks on the arguments of the library calls."""

from collections.abc import Collection
from numbers import Integral

import numpy as np

from label_pipeline.errors import ConfigError


def whole_number(name: str, value: object, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ConfigError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, Integral | np.bool_) or int(value) not in (0, 1):
        raise ConfigError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: object, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ConfigError(f"{name} must be {' or '.join(map(repr, options))}, not {value!r}")
    return value
