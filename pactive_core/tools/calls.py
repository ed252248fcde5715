"""`Pactive.tools`: runs a model's tool calls, always with an agent's rights."""

import builtins
from collections.abc import Mapping
from typing import Any

from pactive_core.errors import PactiveError, PersonRequired
from pactive_core.features.messages.rules import ANSWER_CHARACTERS
from pactive_core.ledger.root import Root, default_path
from pactive_core.model.config import TIMEZONE
from pactive_core.model.events.base import UNKNOWN_RUN, Actor
from pactive_core.model.explain.views import TaskView
from pactive_core.model.explain.why import where_in_words
from pactive_core.model.lookup import DEFAULT_ASSISTANT, find_assistant, task_named
from pactive_core.model.text.limits import command_line, shell_word, shortened
from pactive_core.model.text.quoting import quoted
from pactive_core.model.time.zones import Dates
from pactive_core.runtime.adapters.tools import Tool, ToolReply
from pactive_core.runtime.api.tasks import Tasks
from pactive_core.runtime.context import Context, usual_assistant
from pactive_core.tools.table import TOOLS, checked_arguments, listed

# A reply is paid for at every later turn of the conversation.
_TASKS_LISTED = 50
_CHARACTERS_SHOWN = 300


class Tools:
    """The tools that a model can call. `pactive_VERB` runs `_VERB` here, or in `FeatureTools`."""

    def __init__(self, context: Context) -> None:
        if context.actor.kind == "person":
            # Nothing says who started the turn, so it counts as one that pactive started.
            context = context.acting_as(Actor("agent", usual_assistant(), UNKNOWN_RUN))
        self._context = context
        self._tasks = Tasks(context)

    def list(self) -> builtins.list[Tool]:
        return [Tool(*each) for each in TOOLS]

    def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> ToolReply:
        """Run one tool call. An error comes back as a reply, for the model to read."""
        try:
            checked = checked_arguments(name, arguments)
            verb = name.removeprefix("pactive_")
            if not hasattr(self, f"_{verb}"):
                from pactive_core.tools.feature_calls import FeatureTools

                return ToolReply(getattr(FeatureTools(self._context), verb)(**checked))
            try:
                return ToolReply(getattr(self, f"_{verb}")(**checked))
            except PersonRequired as refusal:
                command = self._for_a_person(_command(verb, self._from_anywhere(checked)))
                text = f"{refusal.cause}. The person can run this in another terminal: {command}"
                if verb == "schedule" and "name" in checked:
                    text = f"that name is taken by a task that you may not edit: {text}"
                return ToolReply(f"{refusal.code}: {text}", is_error=True)
        except PactiveError as error:
            return ToolReply.of(error)

    def _schedule(self, **arguments: Any) -> str:
        task = self._tasks.schedule(**arguments)
        verb = "Replaced" if task.replaced else "Proposed" if task.proposed else "Scheduled"
        return self._about(task, verb)

    def _edit(self, **arguments: Any) -> str:
        return self._about(self._tasks.edit(**arguments), "Edited")

    def _cancel(self, task: str) -> str:
        return f"Cancelled {self._tasks.cancel(task).id}. It will not run again."

    def _list(self) -> str:
        own, dates = self._own(), self._dates()
        tasks = self._tasks.list(own) if own else []
        lines = [f"{_timing(t, dates)}: {shortened(t.prompt, _CHARACTERS_SHOWN)!r}" for t in tasks]
        return listed(lines, _TASKS_LISTED) or "There are no live tasks."

    def _why(self, id: str) -> str:
        from pactive_core.runtime.api.why import why

        found, dates = why(self._context, id), self._dates()
        lines = [f"{found.kind} {found.id}: {found.reason or 'closed'}: {found.detail}."]
        if found.retry_at:
            lines.append(f"Until {dates.show(found.retry_at)}.")
        if found.next_action:
            lines.append(f"The person can run: {self._for_a_person(found.next_action)}")
        if run := found.last_run:
            result = " ".join(filter(None, (run.status or run.state, run.reason)))
            most = ANSWER_CHARACTERS if run.sender else _CHARACTERS_SHOWN
            said = f": {shortened(text, most)!r}" if (text := run.answer or run.detail) else ""
            lines.append(f"Last run {run.id}, due {dates.show(run.due_at)}: {result}{said}")
        return "\n".join(lines)

    def _status(self) -> str:
        from pactive_core.admin.status import status
        from pactive_core.runtime.api.sessions import Sessions

        health, now = status(self._context), self._context.store.now()
        lines = [
            Sessions(self._context).idleness(self._context.actor.session_id).line,
            f"It is {self._dates().exact(now)}.",
            f"Infrastructure healthy: {health.infrastructure_healthy}. Ready: {health.user_ready}.",
            *(f"{finding.reason}: {finding.detail}" for finding in health.findings),
        ]
        if health.next_action:
            lines.append(f"The person can run: {self._for_a_person(health.next_action)}")
        return "\n".join(lines)

    def _config(self, key: str | None = None) -> str:
        from pactive_core.runtime.api.config import Config

        config, own = Config(self._context), self._own()
        settings = [config.get(key, assistant=own)] if key else config.list(assistant=own)
        return "\n".join(f"{each.key} = {each.value} ({each.help})" for each in settings)

    def _about(self, task: TaskView, verb: str) -> str:
        with self._context.store.read() as (state, _):
            live = state.tasks.get(task.id)
            where = where_in_words(state, live) if live else ""
        lines = [f"{verb} {_timing(task, self._dates(), task.understood)}.", where]
        lines += [f"It no longer has: {', '.join(task.replaced)}."] if task.replaced else []
        lines += (f"Warning: {warning}" for warning in task.warnings)
        return "\n".join(filter(None, lines))

    def _from_anywhere(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments for use in another terminal, which has no session's assistant."""
        with self._context.store.read() as (state, _):
            own = self._own()
            if "task" in arguments:
                reach = self._context.reach(state).to_refuse()
                return {**arguments, "task": task_named(state, arguments["task"], own, reach).id}
            return {**arguments, "assistant": state.name_of(own)} if own else arguments

    def _own(self) -> str | None:
        """Return the id of the caller's assistant, or None if that does not exist yet."""
        with self._context.store.read() as (state, _):
            own = find_assistant(
                state, self._context.actor_in(state).assistant or DEFAULT_ASSISTANT
            )
            return own.id if own else None

    def _dates(self) -> Dates:
        own = self._own()
        with self._context.store.read() as (state, now):
            return Dates(now, TIMEZONE.of(state, state.assistants.get(own or "")))

    def _for_a_person(self, command: str) -> str:
        root = self._context.store.root.path
        is_usual = root == Root(default_path()).path or not command.startswith("pactive")
        return command if is_usual else f"PACTIVE_STATE_DIR={shell_word(root)} {command}"


def _command(verb: str, arguments: dict[str, Any]) -> str:
    """Return the command line that does what the tool call asked."""
    options = dict(arguments)
    subject = options.pop("task") if "task" in options else options.pop("prompt")
    words = (word for key, value in options.items() for word in (f"--{key}", str(value)))
    return command_line(verb, subject, *words)


def _timing(task: TaskView, dates: Dates, words: str | None = None) -> str:
    parts = [f"{task.id} {quoted(task.name)}" if task.name else task.id]
    if words or task.kind != "once":
        parts.append(words or task.when)
    if task.state == "proposed":
        parts.append("waiting for a person's approval")
    elif task.held:
        parts.append(task.held)
    elif task.next_due_at:
        parts.append(f"due {dates.show(task.next_due_at)}")
    elif task.kind not in ("after", "manual"):
        parts.append("in flight")
    if task.until:
        parts.append(f"until {dates.show(task.until)}")
    if task.times:
        parts.append(f"{task.handovers} of {task.times} runs done")
    return ", ".join(parts)
