"""`Pactive.tools`: runs a model's tool calls, always with an agent's rights."""

import builtins
from collections.abc import Mapping
from typing import Any, NoReturn

from pactive_core.errors import InvalidValue, LedgerError, PactiveError, PersonRequired
from pactive_core.features.messages.rules import ANSWER_CHARACTERS
from pactive_core.ledger.root import Root, default_path
from pactive_core.model.config import key_named
from pactive_core.model.events.base import UNKNOWN_RUN, Actor
from pactive_core.model.explain.views import TaskView
from pactive_core.model.explain.why import where_in_words
from pactive_core.model.text.limits import shell_word, shortened
from pactive_core.model.text.quoting import quoted
from pactive_core.model.time.zones import Dates
from pactive_core.runtime.adapters.tools import Tool, ToolReply
from pactive_core.runtime.api.tasks import Tasks
from pactive_core.runtime.context import Context
from pactive_core.tools.arguments import resolved, usage
from pactive_core.tools.for_a_person import command_for
from pactive_core.tools.table import COMPACT_TOOLS, OTHERS, TOOLS
from pactive_core.tools.wording import (
    dates_for,
    for_its_user,
    in_tool_terms,
    listed,
    timing,
    warnings_of,
)

# A reply is paid for at every later turn of the conversation.
_TASKS_LISTED = 50
_CHARACTERS_SHOWN = 300


class Tools:
    """The tools that a model can call. `pactive_VERB` runs `_VERB` here, or in `FeatureTools`."""

    def __init__(self, context: Context) -> None:
        if context.actor.kind == "person":
            # Nothing says who started the turn, so it counts as one that pactive started.
            context = context.acting_as(Actor("agent", context.usual_assistant, UNKNOWN_RUN))
        self._context = context.showing_commands()
        self._tasks = Tasks(self._context)

    def list(self, *, compact: bool = False) -> builtins.list[Tool]:
        """Return all tools, or with `compact` the everyday ones and one that reaches the rest."""
        return [Tool(*each) for each in (COMPACT_TOOLS if compact else TOOLS)]

    def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> ToolReply:
        """Run one tool call. An error comes back as a reply, which like any ends with the time."""
        try:
            reply = self._reply(*resolved(name, arguments))
        except PactiveError as error:
            reply = ToolReply(f"{error.code}: {self._in_words(error)}", is_error=True)
        try:
            dates = dates_for(self._context)
        except PactiveError:
            dates = Dates(self._context.store.now(), "UTC")
        return ToolReply(f"{reply.text}\nIt is {dates.dated()}.", reply.is_error)

    def _in_words(self, error: PactiveError) -> str:
        if isinstance(error, LedgerError) and self._context.is_a_programs_model:
            return "pactive's storage is out of order, and the call may not have been made"
        return in_tool_terms(self._context, str(error)) or "the call was refused"

    def _reply(self, name: str, arguments: dict[str, Any]) -> ToolReply:
        verb = name.removeprefix("pactive_")
        if not hasattr(self, f"_{verb}"):
            from pactive_core.tools.feature_calls import FeatureTools

            return ToolReply(getattr(FeatureTools(self._context), verb)(**arguments))
        try:
            return ToolReply(getattr(self, f"_{verb}")(**arguments))
        except PersonRequired as refusal:
            command = command_for(self._context, verb, arguments, self._own())
            step = self._for_a_person(command, "run this in another terminal")
            text = ". ".join([in_tool_terms(self._context, refusal.cause), *step])
            if verb == "schedule" and "name" in arguments:
                text = f"that name is taken by a task that you may not edit: {text}"
            return ToolReply(f"{refusal.code}: {text}", is_error=True)

    def _help(self) -> str:
        return "\n".join(map(usage, OTHERS))

    def _schedule(self, **arguments: Any) -> str:
        task = self._tasks.schedule(**_as_options(arguments))
        verb = "Replaced" if task.replaced else "Proposed" if task.proposed else "Scheduled"
        return self._about(task, verb)

    def _edit(self, **arguments: Any) -> str:
        return self._about(self._tasks.edit(**_as_options(arguments)), "Edited")

    def _cancel(self, task: str) -> str:
        return f"Cancelled {self._tasks.cancel(task).id}. It will not run again."

    def _list(self, all: bool = False) -> str:
        own, dates = self._own(), dates_for(self._context)
        tasks, here = self._tasks.list(own) if own else [], {t.id for t in self._tasks.list()}
        lines = [
            timing(task, dates)
            + ("" if task.id in here else f", in {quoted(self._shown(task.folder or ''))}")
            + f": {shortened(task.prompt, _CHARACTERS_SHOWN)!r}"
            for task in tasks
            if all or task.id in here
        ]
        text = listed(lines, _TASKS_LISTED) or "There are no live tasks."
        hidden = len(tasks) - len(lines)
        return f"{text}\nOther folders have {hidden} more, which `all` lists." if hidden else text

    def _why(self, id: str) -> str:
        from pactive_core.runtime.api.why import why

        found, dates = why(self._context, id), dates_for(self._context)
        lines = [
            f"{found.kind} {found.id}: {found.reason or 'closed'}: {self._shown(found.detail)}."
        ]
        if found.retry_at:
            lines.append(f"Until {dates.in_full(found.retry_at)}.")
        lines += self._for_a_person(found.next_action)
        if run := found.last_run:
            result = " ".join(filter(None, (run.status or run.state, run.reason)))
            most = ANSWER_CHARACTERS if run.sender else _CHARACTERS_SHOWN
            said = f": {shortened(text, most)!r}" if (text := run.answer or run.detail) else ""
            lines.append(f"Last run {run.id}, due {dates.in_full(run.due_at)}: {result}{said}")
        return "\n".join(lines)

    def _status(self) -> str:
        from pactive_core.admin.status import status
        from pactive_core.runtime.api.sessions import Sessions

        health = status(self._context)
        lines = [
            Sessions(self._context).idleness(self._context.actor.session_id).line,
            f"Infrastructure healthy: {health.infrastructure_healthy}. Ready: {health.user_ready}.",
            *(f"{finding.reason}: {self._shown(finding.detail)}" for finding in health.findings),
            *self._for_a_person(health.next_action),
        ]
        return "\n".join(lines)

    def _config(
        self, key: str | None = None, value: str | None = None, assistant: str | None = None
    ) -> str:
        from pactive_core.runtime.api.config import Config

        config, whose = Config(self._context), assistant or self._own()
        if value is not None:
            self._context.require_unconfined("change the config")
            if key is None:
                raise InvalidValue("a value needs its key")
            key_named(key, per_assistant=bool(assistant)).parse(value)
            config.set(key_named(key).name, value, assistant=assistant)  # It refuses an agent.
        settings = config.list(assistant=whose)
        settings = [each for each in settings if not key or each.key == key_named(key).name]
        return "\n".join(f"{each.key} = {each.value} ({each.help})" for each in settings)

    def _assistant(self, action: str, **_: str) -> NoReturn:
        self._context.require_unconfined("change an assistant")
        raise PersonRequired(f"an agent may not change an assistant ({action})")

    def _about(self, task: TaskView, verb: str) -> str:
        with self._context.store.read() as (state, _):
            live = state.tasks.get(task.id)
            where = self._shown(where_in_words(state, live)) if live else ""
        lines = [f"{verb} {timing(task, dates_for(self._context), task.understood)}.", where]
        lines += [f"It no longer has: {', '.join(task.replaced)}."] if task.replaced else []
        lines += warnings_of(self._context, task.warnings)
        if task.proposed and self._context.actor.session_id:
            lines.append(f"In this session, the person can type: /pactive approve {task.id}")
        return "\n".join(filter(None, lines))

    def _own(self) -> str | None:
        """Return the id of the caller's assistant, or None if that does not exist yet."""
        with self._context.store.read() as (state, _):
            own = self._context.own_assistant(state)
            return own.id if own else None

    def _shown(self, text: str) -> str:
        return for_its_user(self._context, text)

    def _for_a_person(self, command: str | None, do: str = "run") -> builtins.list[str]:
        """Return the line that gives the person a command, or none for a program's user."""
        if not command or self._context.is_a_programs_model:
            return []
        root = self._context.store.root.path
        is_usual = root == Root(default_path()).path or not command.startswith("pactive")
        variable = "" if is_usual else f"PACTIVE_STATE_DIR={shell_word(root)} "
        return [f"The person can {do}: {variable}{command}"]


def _as_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return a tool's arguments as the library takes them. The word `none` clears an option."""
    return {
        "tz" if key == "timezone" else key: None
        if key in ("until", "times", "grace") and str(value).strip().lower() == "none"
        else value
        for key, value in arguments.items()
    }
