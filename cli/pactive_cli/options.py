"""What the commands share: common options, and reading stdin."""

import sys
from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from pactive_cli import progress
from pactive_core.errors import InvalidValue
from pactive_core.model.text.limits import too_long

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

confirm_option = click.option("--confirm", is_flag=True, help="Confirm the change.")
only_assistant = click.option("--assistant", metavar="NAME", help="Only this assistant.")
own_assistant = click.option(
    "--assistant", metavar="NAME", help="By default $PACTIVE_ASSISTANT, or the one named default."
)
limit_option = click.option("--limit", default=20, metavar="N", help="How many (default: 20).")
since_option = click.option("--since", metavar="WHEN", help="A duration such as 2h, or a time.")
# For commands that take free text, which may well start with a dash.
TAKES_TEXT = {"ignore_unknown_options": True}


def stacked(*decorators: Decorator) -> Decorator:
    """Return one decorator that does what these do, written one above the other."""
    return lambda command: reduce(lambda inner, each: each(inner), reversed(decorators), command)


def adapter_options(help: str) -> Decorator:
    """Return `--option KEY=VALUE`, which can be repeated, and gives a dict named `options`."""

    def as_dict(_context: object, _option: object, pairs: tuple[str, ...]) -> dict[str, str]:
        if not all("=" in pair for pair in pairs):
            raise click.UsageError("--option takes KEY=VALUE.")
        return dict(pair.split("=", 1) for pair in pairs)

    return click.option(
        "--option", "options", multiple=True, metavar="KEY=VALUE", callback=as_dict, help=help
    )


class TakesHostArgs(click.Command):
    """A command whose `args` must follow `--`.

    A host takes a stray word for a prompt, which would be stored and paid for at each start.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        after_dashes = len(args) - args.index("--") - 1 if "--" in args else 0
        rest = super().parse_args(ctx, args)
        if not ctx.resilient_parsing and len(words := ctx.params["args"]) > after_dashes:
            ctx.fail(f"Got an unexpected argument ({words[0]}). A host's arguments follow `--`.")
        return rest


def text_or_stdin(argument: str, what: str, limit: int, errors: str = "strict") -> str:
    """Return the argument, or for `-`, stdin. Little more than `limit` bytes are read."""
    if argument != "-":
        return argument
    with progress.aside(0):
        content = sys.stdin.buffer.read(limit + 4) if sys.stdin else b""
    if len(content) > limit + 3:
        raise too_long(what, limit)
    try:
        return content.decode("utf-8-sig", errors)
    except UnicodeDecodeError as error:
        raise InvalidValue(f"the {what} on stdin is not valid UTF-8 (byte {error.start})") from None
