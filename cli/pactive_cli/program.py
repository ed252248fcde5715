"""The top of the command tree, and the conversion of errors to exit codes."""

import sys
from functools import cache
from importlib import import_module

import click

from pactive_cli import interpreter, output, progress
from pactive_cli.commands import MODULES, SECTIONS
from pactive_core import __version__
from pactive_core.errors import InvalidValue

_ALIASES = {"list": "ls", "remove": "rm"}
_EXAMPLES = """\
pactive assistant bind default --host claude --confirm
pactive schedule 'Review new commits' --when 'every weekday at 9:00'
pactive schedule 'Check the deploy' --when 10m
pactive tick          # cron runs this once a minute
pactive board
pactive pi            # then say: remind me in ten minutes to check the deploy"""


@cache
def _load(name: str) -> click.Command:
    """Import a command, and give it and its subcommands `--json`. See `output.wants_json`."""
    command: click.Command = getattr(import_module(f"pactive_cli.commands.{MODULES[name]}"), name)
    add_json = click.option(
        "--json", is_flag=True, expose_value=False, callback=_note_json, help="Print JSON."
    )
    for each in (command, *getattr(command, "commands", {}).values()):
        if not isinstance(each, click.Group) or each.invoke_without_command:
            add_json(each)
    return command


def _note_json(ctx: click.Context, param: click.Parameter, given: bool) -> None:
    if given:
        output.use_json()


class _Program(click.Group):
    """A group that imports only the command that is asked for, and lists them by section."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        if not ctx.resilient_parsing:  # It is set only when a shell asks for completions.
            return list(MODULES)
        from pactive_core.runtime.adapters.install import hosts_by_kind

        return [*MODULES, *hosts_by_kind()[0]]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = _load(cmd_name) if cmd_name in MODULES else None
        if not ctx.resilient_parsing:
            return command
        from pactive_cli import completion

        if command is None:
            return completion.launcher(cmd_name)
        return completion.with_values(command, cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, MODULES))
        for title, section in SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in section}
            with formatter.section(title):
                formatter.write_dl(
                    [(n.ljust(width), c.get_short_help_str(66)) for n, c in commands.items() if c]
                )
        with formatter.section("Start a host with pactive in it"):
            from pactive_core.runtime.adapters.install import hosts_by_kind

            live, headless = map("|".join, hosts_by_kind())
            formatter.write_text(f"pactive [--assistant NAME] [--print-plan] {live} [ARGS]")
            if headless:
                formatter.write_text(f"Headless only, for `assistant bind --host`: {headless}")
        with formatter.section("Examples"):
            formatter.write("".join(f"  {line}\n" for line in _EXAMPLES.splitlines()))


@click.group(
    cls=_Program,
    epilog="Every command takes --json, and has a --help of its own.",
    context_settings={"token_normalize_func": lambda word: _ALIASES.get(word, word)},
)
@click.version_option(__version__, message="pactive %(version)s")
@click.pass_context
def pactive(ctx: click.Context) -> None:
    """Schedule prompts for coding agents, deliver them, and record every step."""
    interpreter.imports_done()
    ctx.with_resource(progress.shown(ctx.invoked_subcommand or ""))


def run(args: list[str]) -> None:
    """Parse the arguments, and run their command."""
    _require_utf8(args)
    try:
        pactive.main(args, prog_name="pactive", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as bare:
        bare.show()
        sys.exit(bare.exit_code)
    except click.UsageError as misuse:
        command = misuse.ctx.command_path if misuse.ctx else "pactive"
        raise InvalidValue(misuse.format_message(), f"See: {command} --help") from None
    except click.Abort:
        sys.exit(1)


def _require_utf8(args: list[str]) -> None:
    for number, argument in enumerate(args, 1):
        try:
            argument.encode()
        except UnicodeEncodeError:
            raise InvalidValue(f"argument {number} is not valid UTF-8") from None
