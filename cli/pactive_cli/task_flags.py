"""Makes flags from the table of a task's options, for `schedule`, `edit` and `assistant bind`."""

import shlex
from collections.abc import Iterable, Sequence
from typing import Any

import click

from pactive_cli.options import Decorator, stacked
from pactive_core.model.tasks.options import OPTIONS, Option

_METAVARS = {
    "name": "KEY",
    "zone": "ZONE",
    "time": "WHEN",
    "duration": "D",
    **dict.fromkeys(("count", "integer", "tokens"), "N"),
    "command": "COMMAND",
    **dict.fromkeys(("folder", "path"), "DIR"),
    **dict.fromkeys(("file", "prompt-file"), "FILE"),
    "notify": "always|trouble|never",
    "room": "SOURCE/ROOM",
    "access": "read|ask|write",
    "model": "NAME",
    "dollars": "USD",
    "revision": "REF",
    "json": "JSON",
}
_CLEARABLE = {o.name for o in OPTIONS if o.type not in ("zone", "folder", "file")}
_PLACES = {option.flag: option.name for option in OPTIONS if option.type == "place"}


def flags_for(options: Sequence[Option]) -> Decorator:
    """Return a decorator that adds a flag for each option. One that is not given is None."""
    flags = (
        click.option(
            f"{option.flag}/--no-{option.flag[2:]}" if option.type == "switch" else option.flag,
            type=int if option.type == "integer" else None,
            is_flag=option.type == "place" or None,
            default=None,
            metavar=_METAVARS.get(option.type),
            help=option.help,
        )
        for option in options
    )
    return stacked(*flags)


def given_values(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that were given, with None for those that `none` clears."""
    given = {
        name: None if name in _CLEARABLE and is_none(value) else value
        for name, value in options.items()
        if value is not None
    }
    if (typed := given.get("metadata")) is not None:
        from pactive_core.model.metadata import parsed

        given["metadata"] = parsed(typed, "--metadata")
    return given


def typed_settings(values: Iterable[tuple[Option, Any]]) -> str:
    """Return the settings that have a value, as they would be typed."""
    words = []
    for option, value in values:
        if value is True:
            words.append(option.flag)
        elif value:
            words += option.flag, shlex.join(value.argv) if option.type == "command" else str(value)
    return shlex.join(words)


class ClearsFlags(click.Command):
    """A command in which `none` may follow `--worktree` or `--in-place`, which take no value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = range(1, args.index("--") if "--" in args else len(args))
        at = [i for i in own if args[i - 1] in _PLACES and is_none(args[i])]
        rest = super().parse_args(ctx, [word for i, word in enumerate(args) if i not in at])
        ctx.params.update({_PLACES[args[i - 1]]: args[i] for i in at})
        return rest


def is_none(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() == "none"
