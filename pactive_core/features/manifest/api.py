"""`Pactive.plan`, `apply` and `export`, and the reading of a manifest from disk."""

import os
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from msgspec.structs import asdict, replace

from pactive_core.errors import InvalidValue, LimitExceeded, WrongState
from pactive_core.features import ownership
from pactive_core.features.inbox.api.sources import warnings_of
from pactive_core.features.inbox.events import ChannelSpec
from pactive_core.features.inbox.rules.sources import source_called
from pactive_core.features.manifest.events import Item
from pactive_core.features.manifest.rules import schema
from pactive_core.features.manifest.rules.bounds import require_bounded
from pactive_core.features.manifest.rules.export import document_of
from pactive_core.features.manifest.rules.plan import FilePlan, reconcile
from pactive_core.features.manifest.rules.steps import Commands
from pactive_core.features.manifest.rules.tables import at_key, key_path
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.settings import NO_SETTINGS, StoredCommand
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.model.tasks.options import BINDING_SETTINGS, COMMANDS
from pactive_core.model.tasks.rooms import parse_room
from pactive_core.model.text.mask import Mask
from pactive_core.runtime.adapters import install
from pactive_core.runtime.adapters.settings import check_task, with_given_settings
from pactive_core.runtime.adapters.targets import in_pane, make_binding
from pactive_core.runtime.api.arguments import Path
from pactive_core.runtime.api.room_warnings import room_warnings
from pactive_core.runtime.context import Context
from pactive_core.runtime.process import stored_command

LARGEST_BYTES = 32 * 1024 * 1024


class Export(View, frozen=True):
    """The current set-up as a `pactive.toml`, with warnings of what such a file cannot hold."""

    text: str
    warnings: tuple[str, ...]


def plan(context: Context, file: Path) -> FilePlan:
    permissions.require_person(context.actor, "see stored commands")
    return context.store.dry_run(applier(context, file))


def apply(context: Context, file: Path, plan_id: str | None, confirm: bool) -> FilePlan:
    permissions.require_person(context.actor, "apply a file", needs_confirm=True)
    apply_file = applier(context, file)

    def decide(change: Change) -> FilePlan:
        done = apply_file(change)
        if plan_id is not None and plan_id.strip().lower() != done.plan_id:
            raise InvalidValue(
                f"the plan is no longer {plan_id}: the file or the set-up has changed since",
                "Nothing was applied. Look at it again with `pactive plan`.",
            )
        if done.problems:
            cause = "; ".join(each.detail for each in done.problems)
            raise InvalidValue(cause, "Nothing was applied.")
        return done

    done = context.confirmed(decide, confirm, "apply a file")
    context.store.forget()
    if left := context.store.dry_run(apply_file).changes:
        what = " ".join(filter(None, (left[0].kind, left[0].assistant, left[0].name)))
        raise WrongState(f"it was applied, but {what} reads back otherwise", "Run: pactive plan")
    return done


def export(context: Context) -> Export:
    import tomli_w  # Only an export needs it.

    permissions.require_person(context.actor, "see stored commands")
    with context.store.read() as (state, _):
        hosts, mask = install.host_names(), context.store.secrets.mask()
        document, left_out = document_of(state, hosts, partial(in_pane, context), mask)
    # A multi-line string would lose its carriage returns.
    text = tomli_w.dumps(document, multiline_strings="\\r" not in repr(document))
    return Export(text, tuple(left_out))


def applier(context: Context, file: Path) -> Callable[[Change], FilePlan]:
    """Read a manifest, and return the decision that applies it."""
    path = os.path.realpath(os.path.expanduser(file))
    with at_key(os.fspath(file)):
        declaration = schema.declaration_in(_document(path))
        commands = _CommandResolver(context, os.path.dirname(path)).resolve(declaration)

    def decide(change: Change) -> FilePlan:
        elsewhere = ownership.elsewhere(change.state)
        done = reconcile(change, path, declaration, commands)
        moved = ownership.moves(elsewhere, change.state)
        with at_key(os.fspath(file)):
            held = [*_check_settings(context, change.state, declaration)]
        of_sources = _source_warnings(context, change.state, done)
        of_rooms = _room_warnings(context, change, done)
        return replace(done, warnings=(*done.warnings, *moved, *held, *of_sources, *of_rooms))

    return decide


def _source_warnings(context: Context, state: State, done: FilePlan) -> Iterator[str]:
    for step in done.changes:
        if step.kind == "source" and (source := source_called(state, step.name or "")):
            found = warnings_of(context, state, source)
            yield from (f"the source {source.name}: {each}" for each in found)


def _room_warnings(context: Context, change: Change, done: FilePlan) -> Iterator[str]:
    for to in dict.fromkeys(filter(None, (step.after.get("to") for step in done.changes))):
        yield from room_warnings(context.store, change.state, parse_room(change, to))


def _check_settings(context: Context, state: State, declared: schema.Declaration) -> Iterator[str]:
    """Refuse a declared task whose settings its target cannot apply, and warn of any other."""
    for task in state.tasks.values():
        owner, name = state.name_of(task.assistant_id), task.spec.name or task.id
        if task.spec.settings != NO_SETTINGS and (entry := declared.assistants.get(owner)):
            with at_key(key_path("assistants", owner, "tasks", name)):
                yield from check_task(context, state, task, entry.tasks.get(name, {}))


def _document(path: str) -> dict[str, object]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(LARGEST_BYTES + 1)  # A pipe or a device has no size to ask for.
        if len(text.encode()) > LARGEST_BYTES:
            raise LimitExceeded(f"it is over the limit of {LARGEST_BYTES >> 20} MiB")
        require_bounded(text)
        return tomllib.loads(text)
    except OSError as error:
        cause = error.strerror or str(error)
        raise InvalidValue(cause, "`pactive export` prints such a file.") from None
    except UnicodeDecodeError:
        raise InvalidValue(
            "it is not saved as UTF-8, as TOML must be", "Save it as UTF-8."
        ) from None
    except (ValueError, RecursionError) as error:  # tomllib lets int() refuse a long number.
        raise InvalidValue(f"it is not valid TOML: {error}") from None


def _command_tables(
    declaration: schema.Declaration,
) -> Iterator[tuple[Item, str, str, schema.CommandTable]]:
    """Yield the commands of notify tables and sources, each with its item, key and path."""
    if declaration.notify and declaration.notify.command:
        yield ("notify", "", ""), "command", "notify", declaration.notify.command
    for name, assistant in declaration.assistants.items():
        if assistant.notify and assistant.notify.command:
            path = key_path("assistants", name, "notify")
            yield ("notify", name, ""), "command", path, assistant.notify.command
    for name, source in declaration.sources.items():
        for key, table in source.commands.items():
            yield ("source", "", name), key, key_path("sources", name), table


class _Hosts:
    """The names of the hosts. Only an adapter that might be one is looked up, as that is slow."""

    def __contains__(self, name: object) -> bool:
        return name not in ("command", "acp") and install.find_host(str(name)) is not None


class _CommandResolver:
    """Turns a manifest's commands into stored ones, with paths relative to its folder."""

    _mask: Mask
    """The secrets to mask, as of the last env file that was read."""

    def __init__(self, context: Context, folder: str) -> None:
        self._context, self._folder = context, folder
        self._templates: dict[tuple[str | None, str | None], StoredCommand] = {}
        self._warnings: dict[object, list[str]] = {}

    def resolve(self, declaration: schema.Declaration) -> Commands:
        """Return the manifest's commands, and make its other paths absolute."""
        targets, tables = {}, [*_command_tables(declaration)]
        stored: dict[Item, dict[str, StoredCommand]] = {}
        # These env files are read first, so that no command may hold one of their secrets.
        channels = {
            name: self._channel(source.channel, key_path("sources", name))
            for name, source in declaration.sources.items()
            if source.channel
        }
        templates = [self._template_at(path, each.cwd, each.env_file) for *_, path, each in tables]
        for name, assistant in declaration.assistants.items():
            at = key_path("assistants", name)
            if (scope := assistant.traits.get("scope")) and not scope.startswith("*"):
                with at_key(f"{at}.scope"):
                    assistant.traits["scope"] = os.path.realpath(self._path(scope))
            if assistant.target:
                with at_key(f"{at}.target"):
                    targets[name] = self._binding(assistant.target)
            for task_name, task in assistant.tasks.items():
                if task["workdir"] is not None:
                    with at_key(key_path(at, "tasks", task_name, "workdir")):
                        workdir = task["workdir"] and self._path(task["workdir"])
                        task["workdir"] = stored_command.folder(workdir, "it")
                if task["prompt_file"] is not None:
                    with at_key(key_path(at, "tasks", task_name, "promptFile")):
                        task["prompt_file"] = self._prompt_path(task["prompt_file"])
                if any(task[key] is not None for key in (*COMMANDS, "cwd", "env_file")):
                    path = key_path(at, "tasks", task_name)
                    stored["task", name, task_name] = self._task_commands(task, path)
        mask = self._context.store.secrets.mask()
        for (item, key, path, table), template in zip(tables, templates, strict=True):
            with at_key(f"{path}.{key}"):
                command = stored_command.with_words(template, table.command, mask)
            stored.setdefault(item, {})[key] = command
        return Commands(targets, stored, channels, _Hosts(), os.path.exists, self._warnings_of)

    def _path(self, given: str) -> str:
        if "\0" in given:
            raise InvalidValue("a path cannot hold a NUL")
        return os.path.join(self._folder, os.path.expanduser(given))

    def _channel(self, entry: schema.ChannelEntry, path: str) -> ChannelSpec:
        from pactive_core.features.inbox.api.channels import stored_channel  # Few files need it.

        self._template_at(path, None, entry.env_file)
        with at_key(f"{path}.channel"):
            env_file = self._path(entry.env_file)
            return stored_channel(self._context, entry.adapter, env_file, entry.options)

    def _prompt_path(self, given: str) -> str:
        from pactive_core.runtime.dispatch.inputs import prompt_path  # Few files need it.

        return prompt_path(self._path(given), self._context.store.secrets.mask())

    def _binding(self, entry: schema.TargetEntry) -> Binding:
        fields: dict[str, Any] = asdict(entry) | {"adapter": entry.adapter or "command"}
        if entry.command or entry.host or entry.acp or entry.cwd:
            fields["cwd"] = self._path(entry.cwd or ".")
        fields["env_file"] = entry.env_file and self._path(entry.env_file)
        settings = {option.name: fields.pop(option.name) for option in BINDING_SETTINGS}
        return with_given_settings(self._context, make_binding(self._context, **fields), settings)

    def _task_commands(self, task: schema.TaskEntry, path: str) -> dict[str, StoredCommand]:
        if all(task[key] is None for key in COMMANDS):
            raise InvalidValue(f"{path}: cwd and envFile are for its commands, and it has none")
        template = self._template_at(path, task["cwd"] or task["workdir"], task["env_file"])
        commands = {}
        for key in COMMANDS:
            if task[key] is not None:
                with at_key(f"{path}.{key}"):
                    commands[key] = stored_command.with_words(template, task[key], self._mask)
        return commands

    def _warnings_of(self, given: StoredCommand | Binding) -> list[str]:
        if isinstance(given, Binding):
            own = self._warnings_of(given.command) if given.command else []
            return [*own, *self._context.adapters[given.adapter].warnings(given)]
        key = *given.argv, given.cwd, given.env_file
        if key not in self._warnings:
            self._warnings[key] = stored_command.warnings(given)
        return self._warnings[key]

    def _template_at(self, path: str, cwd: str | None, env_file: str | None) -> StoredCommand:
        with at_key(f"{path}.cwd"):
            self._template(cwd, None)
        with at_key(f"{path}.envFile"):
            return self._template(cwd, env_file)

    def _template(self, cwd: str | None, env_file: str | None) -> StoredCommand:
        """Return a stand-in command with this folder and env file, which are slow to check."""
        if (cwd, env_file) not in self._templates:
            store = self._context.store
            paths = self._path(cwd or "."), env_file and self._path(env_file)
            self._templates[cwd, env_file] = stored_command.store(
                ["true"], *paths, (), store.secrets, store.machine()
            )
            self._mask = store.secrets.mask()
        return self._templates[cwd, env_file]
