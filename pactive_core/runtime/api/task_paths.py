"""Turns a task's commands and paths into their stored form, for the machine that will use them."""

import os
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from pactive_core.errors import InvalidValue
from pactive_core.ledger.store import Store
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.lookup import find_task
from pactive_core.model.tasks.options import COMMANDS, DEFAULTS, Options
from pactive_core.model.text.limits import checked_text
from pactive_core.runtime.api.arguments import Path, TaskRef
from pactive_core.runtime.api.task_options import TaskOptions
from pactive_core.runtime.context import Context

_WITH_PATHS = (*COMMANDS, "workdir", "prompt_file")


def as_stored(
    context: Context,
    options: TaskOptions,
    confirm: bool,
    assistant: str | None = None,
    task: TaskRef | None = None,
) -> tuple[Options, Sequence[str]]:
    """Return the options of an assistant's new task, or of `task`, as stored, and warnings."""
    if not options:
        return Options({}, confirm), ()
    values: dict[str, Any] = dict(options)
    if unknown := values.keys() - DEFAULTS:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    cwd, env_file = options.get("cwd"), options.get("env_file")
    commands = [name for name in COMMANDS if values.get(name) is not None]
    if (cwd or env_file) and not commands:
        raise InvalidValue(
            "--cwd and --env-file go with --check or --done, or another of its commands",
            "To choose where the turn itself runs, use --workdir." if cwd else None,
        )
    if all(values.get(name) is None for name in _WITH_PATHS):
        return Options(values, confirm), ()
    if target := _target_elsewhere(context, assistant, task):
        warnings = _store_for(target, context.store, values, commands)
    else:
        warnings = _store_for_here(context.store, values, commands)
    return Options(values, confirm), [*dict.fromkeys(warnings)]


def _store_for_here(store: Store, values: dict[str, Any], commands: list[str]) -> list[str]:
    from pactive_core.runtime.dispatch.inputs import prompt_path
    from pactive_core.runtime.process import stored_command

    cwd, env_file = values.get("cwd") or values.get("workdir"), values.get("env_file")
    here = store.machine()
    if values.get("workdir") is not None:
        values["workdir"] = stored_command.folder(values["workdir"], "--workdir")
    if values.get("prompt_file") is not None:
        values["prompt_file"] = prompt_path(values["prompt_file"], store.secrets.mask())
    for name in commands:
        values[name] = stored_command.store(values[name], cwd, env_file, (), store.secrets, here)
    return stored_command.warnings(*(values[name] for name in commands))


def _store_for(
    target: StoredCommand, store: Store, values: dict[str, Any], commands: list[str]
) -> list[str]:
    """Take the paths as those of the target's machine, where they cannot be looked at from here."""
    from pactive_core.runtime.process import stored_command

    mask = store.secrets.mask()
    paths = {
        name: _path_beside(target, values[name], f"--{name.replace('_', '-')}")
        for name in ("cwd", "workdir", "env_file", "prompt_file")
        if values.get(name) is not None
    }
    for path in paths.values():
        mask.refuse_secret(path, "path")
    cwd = paths.get("cwd") or paths.get("workdir") or target.cwd
    like = replace(target, cwd=cwd, env_file=paths.get("env_file"))
    values |= paths
    values |= {name: stored_command.with_words(like, values[name], mask) for name in commands}
    used = ", ".join(dict.fromkeys((cwd, *paths.values()) if commands else paths.values()))
    return [f"it runs on the machine {target.machine_id}, so these must exist there: {used}"]


def _path_beside(target: StoredCommand, given: Path, flag: str) -> str:
    """Return a path on the target's machine, from its home or else from its folder."""
    path, home = checked_text(os.fspath(given), f"path for {flag}"), target.env.get("HOME")
    if home and (path == "~" or path.startswith("~/")):
        path = home + path[1:]
    return os.path.normpath(os.path.join(target.cwd, path))


def _target_elsewhere(
    context: Context, assistant: str | None, ref: TaskRef | None
) -> StoredCommand | None:
    """Return the command of the target that the task goes to, if another machine has that."""
    with context.store.read() as (state, _):
        if state.machines.here is None:
            return None
        actor = context.actor_in(state)
        if ref is None:
            is_for_session = actor.session_id in state.sessions
            assistant_id = "" if is_for_session else context.assistant_id(state, assistant)
        else:
            ref = context.task_to_change(state, ref, assistant)
            task = find_task(state, ref, actor.assistant, context.reach(state))
            assistant_id = task.assistant_id if task and not task.spec.origin else ""
        target = found.target if (found := state.assistants.get(assistant_id)) else None
        if not (target and target.command) or state.machines.is_ours(target):
            return None
        return replace(target.command, machine_id=state.machines.owner(target))
