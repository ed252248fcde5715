"""The `tick` and `run` commands, which send prompts."""

import signal
import sys
from collections.abc import Callable

import click

from pactive_cli import output
from pactive_cli.options import library, only_assistant
from pactive_core.features.notices.events import NotifyFailed
from pactive_core.model.events.base import Event
from pactive_core.model.events.runs import Answered, Outcome, Released, RunEvent, Unreachable
from pactive_core.model.text.limits import counted
from pactive_core.pactive import Pactive
from pactive_core.runtime.context import actor_of_process

ensure_fleet_option = click.option(
    "--ensure-fleet", is_flag=True, help="Also restart the fleet's missing panes."
)


@click.command()
@only_assistant
@click.option("--dry-run", is_flag=True, help="Show what it would do, and do nothing.")
@ensure_fleet_option
def tick(assistant: str | None, dry_run: bool, ensure_fleet: bool) -> None:
    """Send the prompts that are due, and wait for the answers.

    It exits 0 whatever the runs' outcomes, and reports answers and failures on stderr.
    `pactive service install` has cron run it once a minute.
    """
    is_person = actor_of_process().kind == "person"
    pactive = reporting_library() if is_person else library()
    if ensure_fleet:
        pactive.require_person("start the fleet")
    on_stop_signal(_unwind)
    if ensure_fleet and not dry_run:
        from pactive_adapters.herdr.fleet import Fleet

        result = Fleet(pactive).tick(assistant, warn=output.warn)
    else:
        result = pactive.tick(assistant, dry_run=dry_run)
    if output.wants_json():
        output.answer_json(result)
    elif is_person and (dry_run or sys.stderr.isatty()):
        _sum_up(pactive, result.events, dry_run)


@click.command()
@click.argument("task")
def run(task: str) -> None:
    """Run a task now, wait, and print the answer.

    Only a pause or a limit can delay the run. The command exits 1 unless the run went well.
    A recurring task keeps its schedule; a one-off goes now instead of later.
    """
    from pactive_cli import formatting

    on_stop_signal(_unwind)
    result = library().tasks.run(task)
    if output.wants_json():
        output.answer_json(result)
    elif result.status == "ok":
        output.answer(result.answer or "")
    if result.status is None:
        output.tell(f"{result.id} is {formatting.run_result(result)}: {result.detail}")
    elif result.status != "ok":
        detail = f": {result.detail}" if result.detail else ""
        output.tell(f"{result.id} closed as {formatting.run_result(result)}{detail}")
    sys.exit(0 if result.status in ("ok", "noop", "ended") else 1)


def reporting_library() -> Pactive:
    """Open the library so that answers and failures are reported on stderr as they come."""

    def report(event: Event) -> None:
        if isinstance(event, NotifyFailed):
            output.warn([f"a notification failed: {event.detail}"])
        if isinstance(event, RunEvent) and (line := _report_of(event)):
            output.tell(f"{pactive.name_of(event.assistant_id)} {event.run_id} {line}")

    pactive = library(report)
    return pactive


def _report_of(event: RunEvent) -> str | None:
    if isinstance(event, Answered) and not event.silent:
        rest = f"… (all of it: pactive runs show {event.run_id})" if event.file else ""
        return f"answered: {event.text}{rest}"
    if isinstance(event, Outcome) and event.status not in ("ok", "noop", "ended"):
        detail = f": {event.detail}" if event.detail else ""
        return f"{event.status} ({event.reason}){detail}"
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
    parts = [f"{counted(closed, 'run')} closed" if closed else "Nothing was sent"]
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


def _unwind(number: int) -> None:
    """Exit by an exception, so that the library stops its turns and records that."""
    raise SystemExit(128 + number)
