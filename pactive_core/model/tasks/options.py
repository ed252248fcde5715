"""A task's options, from what was given to what is stored."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from pactive_core.errors import InvalidValue
from pactive_core.model import config
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Declarer, StoredCommand
from pactive_core.model.events.tasks import TaskSpec, Tests
from pactive_core.model.text.limits import checked_name, checked_number
from pactive_core.model.time.durations import Duration, whole_seconds
from pactive_core.model.time.when import When, parse_once

Given = TypeVar("Given")
Parsed = TypeVar("Parsed")


class Options(Struct):
    """A task's options as given. UNSET keeps what the task has, and None clears it."""

    name: str | UnsetType | None
    grace: Duration | UnsetType | None
    until: When | UnsetType | None
    times: int | str | UnsetType | None
    timeout: Duration | UnsetType | None
    priority: int | UnsetType
    urgent: bool | UnsetType
    check: StoredCommand | UnsetType | None = UNSET
    done: StoredCommand | UnsetType | None = UNSET
    retries: int | str | UnsetType | None = UNSET
    expect: Duration | UnsetType | None = UNSET
    outbound: bool | UnsetType = UNSET
    declarer: Declarer | UnsetType = UNSET
    confirm: bool = False


def with_options(change: Change, spec: TaskSpec, given: Options) -> TaskSpec:
    if given.priority or given.urgent:
        permissions.require_person(change.actor, "use --priority or --urgent")
    if isinstance(given.name, str) and given.name != spec.name:
        change.mask.refuse_secret(given.name, "name")
    now, zone = change.now, spec.timezone
    spec = replace(
        spec,
        name=_option(given.name, spec.name, checked_name),
        grace_seconds=_option(given.grace, spec.grace_seconds, lambda d: whole_seconds(d, "grace")),
        until=_option(given.until, spec.until, lambda w: parse_once(w, now, zone, "--until")),
        times=_option(given.times, spec.times, lambda n: checked_number(n, "--times", 1, 10**9)),
        timeout_seconds=_option(given.timeout, spec.timeout_seconds, _timeout),
        priority=_option(given.priority, spec.priority, _priority) or 0,
        urgent=bool(spec.urgent if given.urgent is UNSET else given.urgent),
    )
    spec = _with_standing_orders(change, spec, given)
    if spec.recurs:
        # Each of its runs starts a chain of its own, unless it is a follow-up.
        return spec if spec.awaits else replace(spec, chain_id=None)
    if given.until or given.times:
        raise InvalidValue(f"--until and --times end a recurring task; {spec.when!r} is a one-off")
    return replace(spec, until=None, times=None, proposed=False)


def _with_standing_orders(change: Change, spec: TaskSpec, given: Options) -> TaskSpec:
    """Commands that will run, and runs that will be repeated, with no one there to ask."""
    old = spec.tests or Tests()
    check, done = (
        _option(*pair, lambda c: c) for pair in ((given.check, old.check), (given.done, old.done))
    )
    tests = Tests(check, done) if check or done else None
    retries = (
        _option(given.retries, spec.retries, lambda n: checked_number(n, "--retries", 0, 100)) or 0
    )
    if (tests, retries) != (spec.tests, spec.retries):
        permissions.require_confirmation(
            change.actor, given.confirm, "change --check, --done or --retries"
        )
    return replace(
        spec,
        tests=tests,
        retries=retries,
        expect_seconds=_option(
            given.expect, spec.expect_seconds, lambda d: whole_seconds(d, "--expect")
        ),
        outbound=bool(spec.outbound if given.outbound is UNSET else given.outbound),
        declarer=spec.declarer if isinstance(given.declarer, UnsetType) else given.declarer,
    )


def _option(
    given: Given | UnsetType | None, kept: Parsed | None, parse: Callable[[Given], Parsed]
) -> Parsed | None:
    if isinstance(given, UnsetType):
        return kept
    return None if given is None else parse(given)


def _timeout(duration: Duration) -> int:
    seconds = whole_seconds(duration, "--timeout")
    return checked_number(seconds, "--timeout, in seconds,", 1, config.LONGEST_WAIT)


def _priority(value: int) -> int:
    return checked_number(value, "--priority", -1000, 1000)
