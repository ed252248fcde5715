"""Writes a task as it would be typed, from the table of options."""

from collections.abc import Mapping
from typing import Any

from pactive_core.model.access.permissions import agent_in
from pactive_core.model.change import Change
from pactive_core.model.config import TIMEZONE
from pactive_core.model.events.following import After
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.lookup import LAST
from pactive_core.model.state import State
from pactive_core.model.tasks.options import OPTIONS, Option, commands_of
from pactive_core.model.tasks.wording import portable_when, typed_value
from pactive_core.model.text.limits import command_line, shell_word
from pactive_core.model.time.zones import unambiguous_zone

_LONGEST_ARGUMENT = 100_000
"""In bytes. Linux passes a program no argument over 128 KiB."""


def typed_options(state: State, spec: TaskSpec) -> dict[Option, Any]:
    """Return the options that a task has, each with a value that would set it so."""
    values = {o: typed_value(state, o, v, spec) for o in OPTIONS if (v := o.value_in(spec))}
    return {
        option: value
        for option, value in values.items()
        if not (option.type == "folder" and value == spec.settings.workdir)
    }


def restore_command(change: Change, task: Task) -> str | None:
    """Return the shell command that makes a recurring task again, before it is cancelled.

    There is none for what no person asked for, and an agent is not sent commands or metadata.
    """
    spec = task.spec
    is_unasked = spec.proposed or spec.chain or spec.room
    is_secret = agent_in(change) and (commands_of(spec) or spec.metadata)
    is_stranded = isinstance(spec.rule, After) and spec.rule.task_id not in change.state.tasks
    if not spec.recurs or task.out_of_times or is_unasked or is_secret or is_stranded:
        return None
    if spec.declarer:
        return command_line("apply", spec.declarer.file, "--confirm")
    owner = change.state.assistants[task.assistant_id]
    values = {option.name: value for option, value in typed_options(change.state, spec).items()}
    if not change.state.posts_answer(spec.to):
        values.pop("to", None)
    values["tz"] = unambiguous_zone(spec.timezone)
    if spec.timezone == TIMEZONE.of(change.state, owner):
        del values["tz"]
    if spec.times:
        values["times"] = spec.times - task.handovers
    # One call gives all its commands the same folder and env file.
    commands = commands_of(spec)
    place = _place_of(spec.script) if spec.script else next(map(_place_of, commands.values()), {})
    values |= place if spec.script else {}
    edits = [
        command_line("edit", LAST, *_flags({name: values.pop(name), **_place_of(command)}))
        for name, command in commands.items()
        if _place_of(command) != place
    ]
    words = (
        "--when",
        portable_when(change.state, task),
        "--assistant",
        owner.name,
        *_flags(values),
    )
    end = change.state.pause_ends.get(task.id)
    until = ("--until", end.isoformat()) if end else ()
    pause = [command_line("pause", LAST, *until)] if task.paused else []
    return " && ".join([_schedule(spec.prompt, words), *edits, *pause])


def _place_of(command: StoredCommand) -> dict[str, str | None]:
    return {"cwd": command.cwd, "env_file": command.env_file}


def _flags(values: Mapping[str, Any]) -> list[str]:
    given = [option for option in OPTIONS if values.get(option.name)]
    words = []
    for option in given:
        value = values[option.name]
        words += [option.flag] if value is True else [option.flag, str(value)]
    return words + ["--confirm"] * any(option.set_by == "confirmation" for option in given)


def _schedule(prompt: str, words: tuple[str, ...]) -> str:
    """Return the `schedule` command. A prompt that would not do as an argument is piped in."""
    if prompt.startswith("-") or len(prompt.encode()) > _LONGEST_ARGUMENT:
        return f"printf %s {shell_word(prompt)} | {command_line('schedule', '-', *words)}"
    return command_line("schedule", *filter(None, [prompt]), *words)
