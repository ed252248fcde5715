"""Values of the right type that pactive would never have written, such as an unknown zone."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import Any

from msgspec import Struct

from pactive_core.errors import InvalidValue
from pactive_core.model import config
from pactive_core.model.durations import LONGEST_SECONDS
from pactive_core.model.slices.root import ConfigSet
from pactive_core.model.walltime import iana_name
from pactive_core.model.when import cron_rule, written

# Wide enough for any clock, and narrow enough that sums of times cannot overflow.
_FIRST, _LAST = datetime(1900, 1, 1, tzinfo=UTC), datetime(4000, 1, 1, tzinfo=UTC)


def implausible(record: Struct) -> str | None:
    """What is wrong with a value in this event, or in a part of one."""
    for field, key, is_sound in _checks_of(type(record)):
        value = getattr(record, field)
        if isinstance(value, Struct):
            if fault := implausible(value):
                return fault
        elif value is not None and not is_sound(value):
            return f"its {key} cannot be {str(value)!r:.80}"
    if isinstance(record, ConfigSet) and not _is_setting(record.key, record.value):
        return f"{record.key} cannot be {record.value!r:.80}"
    return None


def _is_instant(value: datetime | dict[str, datetime | None]) -> bool:
    if isinstance(value, dict):
        return all(map(_is_instant, filter(None, value.values())))
    return _FIRST <= value <= _LAST


def _is_setting(name: str, value: object) -> bool:
    if name == config.TIMEZONE.name:
        return isinstance(value, str) and iana_name(value) == value
    try:
        return name not in config.KEYS or config.KEYS[name].parse(value) == value
    except InvalidValue:
        return False


def _is_cron(expression: str) -> bool:
    try:
        return cron_rule(written(expression).lower()).expression == expression
    except InvalidValue:
        return False


_CHECKS: dict[str, Callable[[Any], object]] = {
    r"(\w+_)?at|anchor|before|deadline": _is_instant,
    r"(\w+_)?seconds": lambda seconds: 1 <= seconds <= LONGEST_SECONDS,
    "timezone": lambda zone: _is_setting(config.TIMEZONE.name, zone),
    "expression": _is_cron,
    "run_id|holder": re.compile(r"[\w.-]{1,64}", re.ASCII).fullmatch,  # They name files.
    "task|rule|until": implausible,
}
"""By the name of the field."""


@cache
def _checks_of(kind: type[Struct]) -> list[tuple[str, str, Callable[[Any], object]]]:
    return [
        (field, key, check)
        for field, key in zip(kind.__struct_fields__, kind.__struct_encode_fields__, strict=True)
        for names, check in _CHECKS.items()
        if re.fullmatch(names, field)
    ]
