"""`Pactive.board`, which reads the index's sums, and of the runs only those that it names."""

from collections.abc import Sequence
from datetime import date, datetime, time

from pactive_core.admin.board import branches, needs
from pactive_core.admin.board.needs import BoardItem
from pactive_core.admin.board.rows import BoardRow, row_of
from pactive_core.errors import LimitExceeded
from pactive_core.model.config import TIMEZONE
from pactive_core.model.events.results import Result
from pactive_core.model.events.tasks import Task
from pactive_core.model.explain.views import task_view
from pactive_core.model.records import View
from pactive_core.model.runs.totals import Totals
from pactive_core.model.state import State
from pactive_core.model.time.durations import DAY
from pactive_core.model.time.when import When, parse_since
from pactive_core.model.time.zones import reached_at, wall_at, zone_named
from pactive_core.runtime.api.wait_reasons import wait_reasons
from pactive_core.runtime.context import Context

_MOST_DAYS = 366
_MOST_URGENT_FIRST = ("request", "problem", "failure", "hold", "proposal", "branch")


class Board(View, frozen=True, kw_only=True):
    """What is running, what needs a person, and how each task has fared."""

    since: datetime
    """The start of the first day."""
    days: tuple[date, ...]
    """In the state root's time zone, up to today."""
    running: tuple[BoardItem, ...]
    needs: tuple[BoardItem, ...]
    rows: tuple[BoardRow, ...]
    """The live tasks, then the runs that have no task, then the ended tasks, latest first."""


def board(context: Context, since: When) -> Board:
    context.require_unconfined("see the board")
    found = [*needs.problems_and_holds(context)]
    with context.store.read() as (whole, now):
        state, zone = context.reach(whole).readable_part(whole), TIMEZONE.of(whole)
        days = _days(min(now, parse_since(since, now, zone)), now, zone)
        start = reached_at(datetime.combine(days[0], time()), zone_named(zone))[0]
        rows = _rows(context, whole, now, start, days)
        running = (*needs.running(context, state),)
        found += needs.requests(context, state, now)
        found += *needs.failures(context, state, rows), *needs.proposals(rows)
        found += branches.to_review(context, state, branches.left_since(context, whole, start))
    found.sort(key=lambda each: _MOST_URGENT_FIRST.index(each.kind))
    return Board(since=start, days=days, running=running, needs=(*found,), rows=(*rows,))


def _days(start: datetime, now: datetime, zone: str) -> tuple[date, ...]:
    if now - start > _MOST_DAYS * DAY:
        raise LimitExceeded(f"the board covers at most {_MOST_DAYS} days")
    first, today = (wall_at(each, zone_named(zone)).date() for each in (start, now))
    return tuple(first + number * DAY for number in range((today - first).days + 1))


def _rows(
    context: Context, state: State, now: datetime, start: datetime, days: Sequence[date]
) -> list[BoardRow]:
    history, reach = context.store.history, context.reach(state)
    outcomes, totals = history.outcomes(start), history.totals(start)
    tasks = dict(state.tasks)
    past = sorted(outcomes, key=lambda user: outcomes[user][-1], reverse=True)
    past += (user for user in totals if user not in outcomes)
    ended = history.last_definitions(key for _, key in past if key and key not in tasks)
    open_runs = {run.task_id: run.id for run in state.runs.values()}
    for task_id, last in ended.items():
        tasks[task_id] = task = Task(task_id, last.assistant_id, last.task, None)
        task.run_id = open_runs.get(task_id)
        for at, status in outcomes.get((last.assistant_id, task_id), ()):
            task.last_result = Result(status, None, at)
    users = [
        *((task.assistant_id, task.id) for task in state.tasks.values()),
        *(user for user in past if user[1] is None),
        *(user for user in past if user[1] in ended),
    ]
    zone, why_waiting = zone_named(TIMEZONE.of(state)), wait_reasons(context.store, state, now)
    return [
        row_of(
            owner,
            state.name_of(owner),
            task_view(state, tasks[task_id], now, (), why_waiting) if task_id else None,
            outcomes.get((owner, task_id), ()),
            totals.get((owner, task_id), Totals()),
            days,
            zone,
        )
        for owner, task_id in users
        if reach.reads(owner) and owner in state.assistants
    ]
