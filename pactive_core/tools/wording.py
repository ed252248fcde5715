"""Words the tools' replies: short, with whole dates, and in the tools' terms, not the CLI's."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from pactive_core.model.config import TIMEZONE
from pactive_core.model.explain.views import TaskView
from pactive_core.model.text.quoting import quoted
from pactive_core.model.time.zones import Dates
from pactive_core.runtime.context import Context

_IN_TOOL_TERMS = {
    "`pactive assistant ls` and `pactive sessions` list": "pactive_peers lists",
    "pactive_edit or `pactive edit`": "pactive_edit",
    "`pactive config get`": "pactive_config",
    "`pactive memory ls --all`": "pactive_memory with the action ls",
    "`pactive runs` lists the latest": "pactive_why with a task gives its latest",
    "`pactive tasks`, `pactive runs` and `pactive assistant ls` list them": "Try pactive_list",
    ", or with --run RUN": "",
    "`pactive tasks`": "pactive_list",
    "`pactive source ls` lists them": "Only the person can list them",
    "pactive why": "pactive_why",
    "Give --assistant": "You may use only your own, and not that of",
    "--check-every": "check_every",
    "--after": "after",
    "--limit": "limit",
    "--if-rev": "if_rev",
    "--into": "slug",
    "--tz": "timezone",
    **{f"--{name}": name for name in ("prompt", "when", "until", "times", "grace", "name", "text")},
}
_CLI_TERM = rf"({'|'.join(map(re.escape, _IN_TOOL_TERMS))})(?![\w-])"


def in_tool_terms(context: Context, text: str) -> str:
    """Name arguments and tools in place of flags and commands, up to a command for the person."""
    own, next_step, command = text.partition("Next: ")
    own = re.sub(_CLI_TERM, lambda found: _IN_TOOL_TERMS[found[1]], own)
    return for_its_user(context, own + next_step + command)


def for_its_user(context: Context, text: str) -> str:
    """Leave commands and the server's paths out for a program's user, who has no shell there."""
    if not context.is_a_programs_model:
        return text
    from pactive_core.model.explain.for_programs import without_commands

    text = without_commands(text)
    places = {context.store.root.path: "STATE_ROOT"}
    with suppress(OSError):  # The folder may have been deleted.
        places[os.getcwd()] = "."
    for path, stand_in in places.items():
        text = re.sub(rf"(?<![\w./-]){re.escape(path)}(?![\w-])", stand_in, text)
    return text


def dates_for(context: Context) -> Dates:
    """Return the formatter of dates, in the time zone of the caller's assistant."""
    with context.store.read() as (state, now):
        return Dates(now, TIMEZONE.of(state, context.own_assistant(state)))


def warnings_of(context: Context, warnings: Iterable[str]) -> list[str]:
    worded = (in_tool_terms(context, each) for each in warnings)
    return [f"Warning: {each}" for each in worded if each]


def timing(task: TaskView, dates: Dates, words: str | None = None) -> str:
    """Say which task it is, and when it runs or what holds it."""
    parts = [f"{task.id} {quoted(task.name)}" if task.name else task.id]
    if words or task.kind != "once":
        parts.append(words or task.when)
    if task.state == "proposed":
        parts.append("waiting for a person's approval")
    elif task.held:
        parts.append(task.held)
    elif task.next_due_at:
        parts.append(f"due {dates.in_full(task.next_due_at)}")
    elif task.kind not in ("after", "manual"):
        parts.append("in flight")
    if task.until:
        parts.append(f"until {dates.in_full(task.until)}")
    if task.times:
        parts.append(f"{task.handovers} of {task.times} runs done")
    return ", ".join(parts)


def listed(lines: Sequence[str], most: int = 100) -> str:
    """Join the first lines and count the rest, since a reply is paid for at every later turn."""
    more = [f"... and {len(lines) - most} more."] if lines[most:] else []
    return "\n".join([*lines[:most], *more])
