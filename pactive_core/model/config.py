"""The one table of config keys: each key's type, range, default and help."""

import re
from collections.abc import Callable
from typing import Generic, TypeVar, cast

from pactive_core.errors import InvalidValue, UnknownKey
from pactive_core.model.events.assistants import Assistant, ConfigValue
from pactive_core.model.literals import ConfigKey
from pactive_core.model.state import State
from pactive_core.model.text.limits import checked_number, checked_text, did_you_mean, tidy
from pactive_core.model.time.durations import whole_seconds
from pactive_core.model.time.zones import checked_zone

T = TypeVar("T", covariant=True)
Parser = Callable[[object, str], T]
KEYS: "dict[str, Key[ConfigValue]]" = {}

LONGEST_WAIT = 7 * 86400
_ON, _OFF = ("true", "on", "yes", "1"), ("false", "off", "no", "0")


class Key(Generic[T]):
    """A config key. Making one adds it to `KEYS`."""

    def __init__(self, name: ConfigKey, parser: Parser[T], default: T, help: str) -> None:
        self.name: ConfigKey = name
        self.help = help
        self._parser = parser
        self._default = default
        KEYS[name] = cast("Key[ConfigValue]", self)

    @property
    def per_assistant(self) -> bool:
        return self.name.startswith("policy.") or self is TIMEZONE or self is CALENDAR

    def parse(self, value: object) -> T:
        return self._parser(value, self.name)

    def default(self, state: State) -> T:
        return cast(T, state.machine_zone) if self is TIMEZONE else self._default

    def of(self, state: State, assistant: Assistant | None = None) -> T:
        """Return the assistant's own value, else the state root's, else the default."""
        own = assistant.config if assistant and self.name in assistant.config else state.config
        if self.name in own:
            return cast(T, own[self.name])
        return self.default(state) if self is TIMEZONE else self._default


def key_named(name: str, *, per_assistant: bool = False) -> Key[ConfigValue]:
    """Return the key with this name, in any case, or raise `UnknownKey`."""
    key = next((k for k in KEYS.values() if k.name.lower() == tidy(name).lower()), None)
    if key is None:
        raise UnknownKey(
            f"unknown config key {name!r}",
            did_you_mean(name, KEYS) or "`pactive config get` lists the keys.",
        )
    if per_assistant and not key.per_assistant:
        raise InvalidValue(
            f"{key.name} holds for the whole state root; only timezone, calendar and policy.* keys"
            " are per assistant",
            "Leave out --assistant.",
        )
    return key


def _word(value: object) -> str:
    return tidy(str(value)).lower()


def _number(low: int, high: int) -> Parser[int]:
    return lambda value, name: checked_number(value, name, low, high)


def _seconds(low: int, high: int) -> Parser[int]:
    def parse(value: object, name: str) -> int:
        if isinstance(value, str) and value.strip()[:1].isdigit() and value.strip()[-1].isalpha():
            value = whole_seconds(value, name, low=0)
        return checked_number(value, name, low, high)

    return parse


def _or_none(parser: Parser[T]) -> Parser[T | None]:
    return lambda value, name: None if _word(value) in ("none", "null") else parser(value, name)


def _money(value: object, name: str) -> float:
    if not re.fullmatch(r"\$?\d{1,9}(\.\d+)?(e-\d+)?", _word(value)):
        raise InvalidValue(f"{name} takes an amount such as 2.50, or none; not {value!r}")
    return float(_word(value).lstrip("$"))


def _switch(value: object, name: str) -> bool:
    if _word(value) not in _ON + _OFF:
        raise InvalidValue(f"{name} takes true or false, not {value!r}")
    return _word(value) in _ON


def _one_of(*choices: str) -> Parser[str]:
    def parse(value: object, name: str) -> str:
        if _word(value) not in choices:
            raise InvalidValue(f"{name} cannot be {value!r}", f"Choose from {', '.join(choices)}.")
        return _word(value)

    return parse


def _text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise InvalidValue(f"{name} takes text, not {value!r}")
    return checked_text(value, name)


def _zone(value: object, name: str) -> str:
    return checked_zone(_text(value, name))


def _calendar(value: object, name: str) -> str:
    from pactive_core.model.time.calendars import checked_calendar

    return checked_calendar(_text(value, name))


def _window(value: object, name: str) -> str:
    from pactive_core.model.time.when import time_of_day

    ends = re.split("[-~–—]| to ", _word(value))
    if len(ends) != 2:
        raise InvalidValue(f"{name} takes two times, as in 22:00-07:00, or none; not {value!r}")
    start, end = (time_of_day(each.replace("24:00", "00:00")) for each in ends)
    if start == end:
        raise InvalidValue(f"{name} cannot start and end at the same time", "Use `pactive pause`.")
    return f"{start:%H:%M}-{end:%H:%M}"


_limit = _or_none(_number(0, 10**12))

TIMEZONE: Key[str] = Key("timezone", _zone, "UTC", "zone of new tasks and of quiet hours")
CALENDAR: Key[str | None] = Key(
    "calendar", _or_none(_calendar), None, "country whose working days and holidays new tasks use"
)
GLOBAL_LIMIT: Key[int | None] = Key(
    "globalGuard.hourlyLimit", _limit, 24, "prompts sent in any hour, all assistants together"
)
HOURLY_LIMIT: Key[int | None] = Key("policy.hourlyLimit", _limit, 15, "prompts sent in any hour")
OWNER_LIMIT: Key[int | None] = Key(
    "policy.hourlyOwnerLimit", _limit, 120, "turns for the owner's messages in any hour"
)
DEBOUNCE = Key(
    "policy.debounceSeconds", _seconds(0, 60), 1, "wait for more of an owner's chat message"
)
MIN_INTERVAL = Key(
    "policy.minIntervalSeconds", _seconds(0, LONGEST_WAIT), 30, "gap between two prompts"
)
COOLDOWN = Key(
    "policy.cooldownSeconds", _seconds(0, LONGEST_WAIT), 60, "wait after a run that failed"
)
QUIET_HOURS = Key("policy.quietHours", _or_none(_window), None, "a daily span with no prompts")
TOKEN_LIMIT: Key[int | None] = Key(
    "policy.dailyTokenLimit", _limit, None, "reported tokens in any 24 hours"
)
COST_LIMIT: Key[float | None] = Key(
    "policy.dailyCostLimit", _or_none(_money), None, "reported cost in any 24 hours"
)
RESERVE = Key(
    "policy.reservePercent", _number(0, 100), 0, "how much of a subscription's window is kept"
)
CHECK_TIMEOUT = Key(
    "policy.checkTimeoutSeconds",
    _seconds(1, 3600),
    60,
    "how long a check, a done test or a decider may last",
)
TIMEOUT = Key("policy.timeoutSeconds", _seconds(1, LONGEST_WAIT), 1800, "how long a turn may last")
APPROVAL_TIMEOUT = Key(
    "policy.approvalSeconds", _seconds(1, LONGEST_WAIT), 600, "how long a tool waits for approval"
)
MAX_CHAIN_RUNS: Key[int | None] = Key(
    "policy.maxChainRuns", _limit, 10, "a run and all that agents schedule or send from it"
)
DECISION_LIMIT: Key[int | None] = Key(
    "policy.hourlyDecisionLimit", _limit, 240, "calls of a source's decider in any hour"
)
MEMORY_SIZE = Key(
    "policy.memoryCharacters", _number(0, 200_000), 12_000, "summaries and index in a prompt"
)
HISTORY_SIZE = Key(
    "policy.historyCharacters", _number(0, 200_000), 8_000, "a thread's last exchanges in a prompt"
)
REACH = Key(
    "policy.reach", _one_of("own", "send", "all"), "send", "what its agents see of other assistants"
)
IDLE_ENABLED = Key("idle.enabled", _switch, False, "let an idle session be woken")
IDLE_TARGETS = Key("policy.idleTargets", _switch, False, "let an idle target or pane be woken too")
IDLE_SECONDS = Key("policy.idleSeconds", _seconds(30, 86400), 300, "silence that counts as idle")
IDLE_PROMPT = Key(
    "policy.idlePrompt",
    _text,
    "The person has been quiet for a while. If there is a useful next step, say it briefly.",
    "what an idle session or target is asked",
)
MAX_PER_EPOCH: Key[int | None] = Key(
    "policy.maxPerEpoch", _limit, 1, "idle runs between a person's prompts, or a target's ok runs"
)
