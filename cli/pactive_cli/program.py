"""The top of the command tree, and the one place where an error is printed."""

import gc
import io
import os
import sys
from importlib import import_module

import click

from pactive_cli import output
from pactive_core import __version__
from pactive_core.errors import ConfirmationRequired, InvalidValue, PactiveError, PersonRequired

# Each command's module under `commands/`, by purpose. Only the one that is asked for is imported.
_SECTIONS = {
    "Schedule prompts": {
        "schedule": "tasks",
        "tasks": "listing",
        "edit": "tasks",
        "cancel": "tasks",
        "approve": "tasks",
        "pause": "pausing",
        "resume": "pausing",
        "when": "listing",
    },
    "Deliver them": {"tick": "tick", "run": "tick", "retry": "runs", "outbox": "outbox"},
    "See what happened": {
        "runs": "runs",
        "why": "runs",
        "log": "ledger",
        "status": "health",
        "doctor": "health",
    },
    "Set up": {"assistant": "assistant", "config": "config", "ledger": "ledger"},
}
_MODULES = {name: module for section in _SECTIONS.values() for name, module in section.items()}
_EXAMPLES = """\
pactive assistant bind default --command 'claude -p' --confirm
pactive schedule 'Review new commits' --when 'every weekday at 9:00'
pactive schedule 'Check the deploy' --when 10m
pactive tick          # cron runs this once a minute
pactive runs"""


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = getattr(
            import_module(f"pactive_cli.commands.{_MODULES[cmd_name]}"), cmd_name
        )
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            from pactive_core.model.text import did_you_mean

            ctx.fail(f"No such command {args[0]!r}. {did_you_mean(args[0], _MODULES) or ''}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for title, section in _SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in section}
            with formatter.section(title):
                formatter.write_dl(
                    [(n.ljust(width), c.get_short_help_str(66)) for n, c in commands.items() if c]
                )
        with formatter.section("Examples"):
            formatter.write("".join(f"  {line}\n" for line in _EXAMPLES.splitlines()))


@click.group(cls=_Program, epilog="Every command takes --json, and has a --help of its own.")
@click.version_option(__version__, message="pactive %(version)s")
def pactive() -> None:
    """Decide when a coding agent should speak unasked, hand it the prompt, and record the rest."""
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


def run(args: list[str]) -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        _require_utf8(args)
        pactive.main(args, prog_name="pactive", standalone_mode="--json" not in args)
    except click.UsageError as misuse:
        command = misuse.ctx.command_path if misuse.ctx else "pactive"
        _print(InvalidValue(misuse.format_message(), f"{command} --help"), args)
        sys.exit(misuse.exit_code)
    except click.Abort:
        sys.exit(1)
    except PactiveError as error:
        _print(error, args)
        sys.exit(error.exit_code)
    finally:
        gc.freeze()  # What is left ends with the process, and needs no last collection.


def _require_utf8(args: list[str]) -> None:
    for number, argument in enumerate(args, 1):
        try:
            argument.encode()
        except UnicodeEncodeError:
            raise InvalidValue(f"argument {number} is not valid UTF-8") from None


def _print(error: PactiveError, args: list[str]) -> None:
    next_step, command = error.next_step, None
    if isinstance(error, ConfirmationRequired):
        command = _command_for_a_person(error, args)
        where = "A person can run this in another terminal"
        next_step = f"{where if isinstance(error, PersonRequired) else 'To go ahead'}:\n  {command}"
    if "--json" in args:
        fields = {"code": error.code, "message": error.cause, "nextAction": command or next_step}
        output.tell(output.as_json({"error": fields}))
        return
    code = f"{error.code}: " if command else ""
    output.tell(f"error: {code}{error.cause}", colour="red")
    if next_step:
        output.tell(next_step)


def _command_for_a_person(error: ConfirmationRequired, args: list[str]) -> str:
    from pactive_core.ledger.root import Root
    from pactive_core.model.text import command_line, shell_word

    words = list(args)
    if error.needs_confirm and "--confirm" not in words:
        words.insert(words.index("--") if "--" in words else len(words), "--confirm")
    if not isinstance(error, PersonRequired):
        return command_line(*words)
    # The person's terminal has neither an agent's environment nor its folder.
    before = []
    if args[:2] == ["assistant", "bind"]:
        before.append(f"cd {shell_word(os.getcwd())} &&")
    if os.environ.get("PACTIVE_STATE_DIR"):
        before.append(f"PACTIVE_STATE_DIR={shell_word(Root().path)}")
    if assistant := os.environ.get("PACTIVE_ASSISTANT"):
        before.append(f"PACTIVE_ASSISTANT={shell_word(assistant)}")
    return " ".join([*before, command_line(*words)])
