"""Parsing for the commands that pass their last words on to a host."""

import click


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
