"""Sums up a session's work, for its footer and for the notice at its start."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from pactive_core.model.access import projects
from pactive_core.model.config import TIMEZONE
from pactive_core.model.events.runs import Run
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.events.tasks import Task
from pactive_core.model.past import Past
from pactive_core.model.records import View
from pactive_core.model.runs.destination import destination_of
from pactive_core.model.runs.guards import GuardInput, first_wait_reason
from pactive_core.model.runs.occurrences import LATE
from pactive_core.model.state import State
from pactive_core.model.text.limits import counted
from pactive_core.model.time.durations import spoken
from pactive_core.model.time.zones import Dates
from pactive_core.slash.missed import missed
from pactive_core.slash.wording import held_in_words, title

_FOOTER_TITLE_CHARACTERS = 24
_NAMED_IN_A_NOTICE = 5


class Overview(View, frozen=True):
    """What a host shows of its session's work. Each is None if there is nothing to say."""

    footer: str | None
    """One line: how many tasks there are, which is next, and how many are held."""
    notice: str | None
    """What was missed, or is overdue or held, to be shown as the session starts."""


def overview(state: State, session: SessionState, now: datetime, past: Past | None) -> Overview:
    """Sum up the tasks of the session's assistant, but for those of other projects."""
    dates = Dates(now, TIMEZONE.of(state, state.assistants.get(session.assistant_id)))
    tasks = projects.tasks_here(session, state.tasks_of(session.assistant_id))
    tasks = [t for t in tasks if not (t.spent and t.run_id in state.in_flight)]
    may_be_held = (
        t for t in tasks if not state.can_fire(t) or (t.next_due_at and t.next_due_at <= now)
    )
    troubles = [(t, *found) for t in may_be_held if (found := _trouble(state, t, now, dates))]
    lines = [f"{title(t.spec.name, t.spec.prompt) or t.id}: {words}" for t, _, words in troubles]
    away = _under("While you were away", [*missed(state, past, session, dates)] if past else [])
    notice = "\n".join((*away, *_under("Overdue or held", lines))) or None
    held = Counter(kind for _, kind, _ in troubles)
    parts = [*_coming(state, tasks, dates, now), *(f"{n} {kind}" for kind, n in held.items())]
    if answers := _answers_waiting(state, session):
        parts.append(f"{counted(answers, 'answer')} waiting")
    if retries := waiting_retries(state, session):
        parts.append(f"{len(retries)} to come again")
    return Overview(f"pactive: {' · '.join(parts)}" if parts else None, notice)


def _under(heading: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield f"[pactive] {heading}:"
    yield from (f"  {line}" for line in lines[:_NAMED_IN_A_NOTICE])
    if more := len(lines[_NAMED_IN_A_NOTICE:]):
        yield f"  and {more} more"


def _coming(state: State, tasks: list[Task], dates: Dates, now: datetime) -> Iterator[str]:
    """Yield the number of tasks, and the one that is next."""
    if tasks:
        yield counted(len(tasks), "task")
    timed = (t for t in tasks if t.next_due_at and t.next_due_at > now and not t.spec.proposed)
    coming = (t for t in timed if not (state.is_paused(t) or t.out_of_times))
    first = min(coming, key=lambda t: t.next_due_at or now, default=None)
    if first and first.next_due_at:
        what = title(first.spec.name, first.spec.prompt, _FOOTER_TITLE_CHARACTERS)
        yield f"next {dates.briefly(first.next_due_at)} {what}".strip()


def waiting_retries(state: State, session: SessionState) -> list[Run]:
    """Return the project's waiting retries of ended tasks, which no list of tasks shows."""
    runs = (run for run in state.runs_of(session.assistant_id) if run.is_unsent and run.task_id)
    own = (run for run in runs if run.trigger.retry_of and not state.task_of(run))
    return [run for run in own if projects.is_here(session, run.trigger.origin)]


def _answers_waiting(state: State, session: SessionState) -> int:
    notes = state.notes.get(session.assistant_id, {}).values()
    return sum(bool(note.wake_id and note.session_id == session.id) for note in notes)


def _trouble(state: State, task: Task, now: datetime, dates: Dates) -> tuple[str, str] | None:
    """Return what keeps a task from its time: in a word for the footer, and for the notice."""
    if task.spec.proposed:
        return "to approve", f"needs your approval (/pactive approve {task.id})"
    if state.is_paused(task):
        end = state.paused_until(task.assistant_id, task)
        return "paused", f"paused until {dates.briefly(end)}" if end else "paused"
    run = state.runs.get(task.run_id or "")
    if run and run.phase != "waiting":
        return None
    due = run.due_at if run else task.next_due_at or now
    if wait := first_wait_reason(GuardInput.for_task(state, task, now)):
        return "held", held_in_words(wait, dates)
    if now - due > LATE:
        return "overdue", f"{spoken((now - due).total_seconds())} overdue"
    return ("due", "due now") if isinstance(destination_of(state, task), SessionState) else None
