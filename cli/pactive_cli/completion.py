"""Shell completion of parameters' values. click itself completes commands and options."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from zoneinfo import available_timezones

import click
from click.shell_completion import CompletionItem

from pactive_core.errors import PactiveError
from pactive_core.model.config import KEYS
from pactive_core.pactive import Pactive
from pactive_core.runtime.adapters import install


def _word_for(name: str | None, id: str) -> str:
    """Return the name if it needs no quoting, else the id. bash does not quote completions."""
    return name if name and re.fullmatch(r"\w[\w.-]*", name) else id


def _assistants() -> list[str]:
    return [each.name for each in Pactive().assistants.list() if _word_for(each.name, "")]


def _sources() -> list[str]:
    return [each.name for each in Pactive().sources.list() if _word_for(each.name, "")]


def _tasks() -> list[str]:
    return [_word_for(task.name, task.id) for task in Pactive().tasks.list()]


def _runs() -> list[str]:
    return [run.id for run in Pactive().runs.list()]


class _OneOf(click.types.StringParamType):
    def __init__(self, *sources: Callable[[], Iterable[str]]) -> None:
        self._sources = sources

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem[str]]:
        try:
            words = {word for source in self._sources for word in source()}
        except (PactiveError, OSError):  # The command itself will name the fault.
            return []
        return [CompletionItem(word) for word in sorted(words) if word.startswith(incomplete)]


# An option goes by its flag, and an argument by its name, or by its command and its name.
_VALUES: dict[str, click.ParamType[object]] = {
    **dict.fromkeys(("--assistant", "to", "assistant name", "fleet name"), _OneOf(_assistants)),
    **dict.fromkeys(("source", "source name"), _OneOf(_sources)),
    **dict.fromkeys(("--task", "task"), _OneOf(_tasks)),
    "--host": _OneOf(install.host_names),
    "host": _OneOf(lambda: install.hosts_by_kind()[0]),
    **dict.fromkeys(("--env-file", "file"), click.Path()),
    "--cwd": click.Path(file_okay=False),
    "--tz": _OneOf(available_timezones),
    "key": _OneOf(KEYS.keys),
    **dict.fromkeys(("cancel ref", "why ref"), _OneOf(_tasks, _runs)),
    **dict.fromkeys(("--run", "run"), _OneOf(_runs)),
}


def with_values(command: click.Command, top: str) -> click.Command:
    """Add completions to a command's parameters. Only a shell's request pays for this."""
    for param in command.params:
        name = param.opts[0]
        param.type = _VALUES.get(f"{top} {name}") or _VALUES.get(name) or param.type
    if isinstance(command, click.Group):
        for each in command.commands.values():
            with_values(each, top)
    return command


def launcher(name: str) -> click.Command | None:
    """Return a stand-in for a host's command, after which only files are offered."""
    if name not in install.host_names():
        return None
    return click.Command(
        name,
        params=[click.Argument(["args"], nargs=-1, type=click.Path())],
        help=f"Start {name} with pactive in it.",
        add_help_option=False,
        context_settings={"ignore_unknown_options": True},
    )
