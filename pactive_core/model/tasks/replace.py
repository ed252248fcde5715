"""Says what a task lost when its name was scheduled again."""

from collections.abc import Iterator

from pactive_core.model.events.tasks import TaskSpec, Tests
from pactive_core.model.text.quoting import quoted
from pactive_core.model.time.durations import typed

_PROMPT_CHARACTERS = 200


def replaced_parts(old: TaskSpec, new: TaskSpec) -> tuple[str, ...]:
    """Return each part of the old definition that the new one lacks, as it would be typed."""
    parts = []
    if old.prompt != new.prompt:
        cut = "…" if old.prompt[_PROMPT_CHARACTERS:] else ""
        parts.append(f"the prompt {quoted(old.prompt[:_PROMPT_CHARACTERS] + cut)}")
    if old.rule != new.rule:
        parts.append(f"--when {quoted(old.when)}")
    kept = set(_options(new))
    return (*parts, *(option[0] for option in _options(old) if option not in kept))


def _options(spec: TaskSpec) -> Iterator[tuple[str, str]]:
    """Each option that is set: how it is shown, and what tells two values of it apart."""
    lengths = {
        "--grace": spec.grace_seconds,
        "--timeout": spec.timeout_seconds,
        "--expect": spec.expect_seconds,
    }
    values = {
        "--tz": spec.timezone,
        "--until": spec.until and spec.until.at.isoformat(timespec="minutes"),
        "--times": spec.times,
        "--priority": spec.priority,
        "--retries": spec.retries,
        **{flag: seconds and typed(seconds) for flag, seconds in lengths.items()},
    }
    yield from ((f"{flag} {value}", "") for flag, value in values.items() if value)
    # A command is never shown, since the reader may be a model.
    tests = spec.tests or Tests()
    unshown = {
        "--check": tests.check and tests.check.argv,
        "--done": tests.done and tests.done.argv,
        "--urgent": spec.urgent,
        "--outbound": spec.outbound,
    }
    yield from ((flag, repr(value)) for flag, value in unshown.items() if value)
