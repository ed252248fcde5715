"""Runs a tick, and reports on prompts as they are sent. Cron's tick loads this without click."""

import signal
import sys
from collections.abc import Callable

from pactive_cli import output
from pactive_cli.library import library
from pactive_core.features.notices.events import NotifyFailed
from pactive_core.features.service.api.marker import lost_root
from pactive_core.model.events.base import Event
from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.logins import Deferred
from pactive_core.model.events.runs import SUCCESSES, Answered, Claimed, RunEvent
from pactive_core.model.events.waiting import Released, Unreachable
from pactive_core.model.text.limits import counted
from pactive_core.model.time.durations import spoken
from pactive_core.pactive import Pactive
from pactive_core.runtime.context import actor_of_process


def tick(assistant: str | None = None, dry_run: bool = False, ensure_fleet: bool = False) -> None:
    is_person = actor_of_process().kind == "person"
    pactive = reporting_library() if is_person else library()
    if fault := lost_root(pactive.state_dir):
        raise fault
    if ensure_fleet:
        pactive.require_person("start the fleet")
    on_stop_signal(unwind)
    if ensure_fleet and not dry_run:
        from pactive_adapters.herdr.fleet import Fleet

        result = Fleet(pactive).tick(assistant, warn=output.warn)
    else:
        result = pactive.tick(assistant, dry_run=dry_run)
    if output.wants_json():
        output.answer_json(result)
    elif is_person and (dry_run or sys.stderr.isatty()):
        _sum_up(pactive, result.events, dry_run)
    output.warn(result.warnings)


def reporting_library() -> Pactive:
    """Open the library so that answers and failures are reported on stderr as they come."""
    # By run id, from its claim on, since the name of a task that has ended takes longer to find.
    names: dict[str, str | None] = {}

    def task_of(step: RunEvent) -> str | None:
        if step.run_id in names or not step.task_id:
            return names.get(step.run_id)
        return pactive.tasks.name_of(step.task_id)

    def report(event: Event) -> None:
        if isinstance(event, Claimed):
            names[event.run_id] = task_of(event)
        if isinstance(event, NotifyFailed):
            output.warn([f"a notification failed: {event.detail}"])
        if isinstance(event, RunEvent) and (line := _report_of(event)):
            task = task_of(event)
            who = pactive.name_of(event.assistant_id) + (f"/{task}" if task else "")
            output.tell(f"{who} {event.run_id} {line}")
        if isinstance(event, Outcome):
            names.pop(event.run_id, None)

    pactive = library(report)
    return pactive


def _report_of(event: RunEvent) -> str | None:
    if isinstance(event, Answered) and not event.silent:
        rest = f"… (all of it: pactive runs show {event.run_id})" if event.file else ""
        return f"answered: {event.text}{rest}"
    if isinstance(event, Outcome) and event.status not in SUCCESSES:
        detail = f": {event.detail}" if event.detail else ""
        return f"{event.status} ({event.reason}){detail}"
    if isinstance(event, Deferred):
        left = spoken((event.retry_at - event.at).total_seconds())
        return f"waits for {left} ({event.reason})" + (f": {event.detail}" if event.detail else "")
    if isinstance(event, Unreachable | Released):
        return f"waits, since its target is unreachable: {event.detail}"
    return None


def _sum_up(pactive: Pactive, events: tuple[Event, ...], dry_run: bool) -> None:
    from pactive_cli import formatting
    from pactive_cli.formatting import dates

    if dry_run and events:
        output.table([[formatting.event_line(event) for event in events]])
        output.tell("This was a dry run: nothing was written or sent.")
        return
    closed = sum(isinstance(event, Outcome) for event in events)
    waiting = len(pactive.runs.list(status="waiting", limit=None))
    did_something = closed or any(isinstance(event, Claimed) for event in events)
    parts = [f"{counted(closed, 'run')} closed" if did_something else "Nothing was sent"]
    if waiting:
        parts.append(f"{waiting} waiting (pactive runs --status waiting)")
    elif wake := pactive.next_wake():
        parts.append(f"next: {dates().show(wake)}")
    output.tell("; ".join(parts))


def on_stop_signal(handler: Callable[[int], object]) -> None:
    """Call `handler` with the number of a signal to stop, unless the parent had it ignored."""
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, frame: handler(number))


def unwind(number: int) -> None:
    """Exit by an exception, so that the library stops its turns and records that."""
    raise SystemExit(128 + number)
