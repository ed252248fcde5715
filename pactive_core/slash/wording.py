"""Words what a person reads in a session: on one screen line, with the commands typed there."""

import re
from collections.abc import Sequence

from pactive_core.model.explain.views import TaskView
from pactive_core.model.runs.destination import WaitReason
from pactive_core.model.runs.prompt import REMINDER
from pactive_core.model.text.limits import harmless, shortened
from pactive_core.model.time.zones import Dates

_TITLE_CHARACTERS = 48
_ID_CHARACTERS = len("t-1234")
_GUARDS = {
    "pacing": "the hourly limits, which spread frequent tasks out",
    "min-interval": "the gap between two prompts",
    "cooldown": "the wait after a failure",
    "global-limit": "the hourly limit of all assistants",
    "assistant-disabled": "a disabled assistant",
}
_IN_SESSION_TERMS = {
    r"pactive (approve|resume|retry) ([tr]-[0-9a-z]{10})( --confirm)?": r"/pactive \1 \2",
    r"pactive resume --all": "/pactive resume all",
    r"`pactive tasks`": "/pactive list",
    r"`pactive runs`": "In a terminal, `pactive runs`",
}


def in_session_terms(text: str) -> str:
    """Return a message with `/pactive` commands in place of the CLI's, where there are such."""
    for pattern, replacement in _IN_SESSION_TERMS.items():
        text = re.sub(rf"(?<![/\w]){pattern}", replacement, text)
    return text


def held_in_words(wait: WaitReason, dates: Dates) -> str:
    until = f" until {dates.briefly(wait.retry_at)}" if wait.retry_at else ""
    return f"held{until} by {_GUARDS.get(wait.reason, wait.reason.replace('-', ' '))}"


def title(name: str | None, prompt: str, most: int = _TITLE_CHARACTERS) -> str:
    """Return what a person knows a task by: its name, or else the start of its prompt."""
    words = name or " ".join(prompt.removeprefix(REMINDER)[: 4 * most].split())
    return harmless(shortened(words, most))


def label(task: TaskView) -> str:
    return f'"{title(task.name, task.prompt)}"' if task.name or task.prompt else task.id


def when_it_runs(task: TaskView, dates: Dates) -> str:
    """Say when a task is next due or what holds it, and its rule if it recurs."""
    rule = task.when if task.kind != "once" else "snoozed" if task.repeats else None
    if task.state == "proposed":
        now = "needs your approval"
    elif task.state == "in-flight":
        now = "running"
    else:
        now = task.held or (dates.briefly(task.next_due_at) if task.next_due_at else "")
    return ", ".join(filter(None, (now, rule)))


def table(tasks: Sequence[TaskView], dates: Dates, with_folders: bool) -> list[str]:
    """Return one line for each task, with the start of its id, which the commands take."""
    rows = [(_short_id(task, tasks), when_it_runs(task, dates), task) for task in tasks]
    width = max((len(when) for _, when, _ in rows), default=0)
    return [
        f"{task.id if with_folders else short}  {when:{width}}  {title(task.name, task.prompt)}"
        + (f"  ({task.folder})" if with_folders and task.folder else "")
        for short, when, task in rows
    ]


def _short_id(task: TaskView, among: Sequence[TaskView]) -> str:
    start = task.id[:_ID_CHARACTERS]
    return start if sum(each.id.startswith(start) for each in among) == 1 else task.id
