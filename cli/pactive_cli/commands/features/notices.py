"""The `notify` commands."""

import shlex

import click

from pactive_cli import output
from pactive_cli.library import library
from pactive_cli.options import confirm_option

_assistant = click.option("--assistant", metavar="NAME", help="For this assistant alone.")


@click.group()
def notify() -> None:
    """Get notified of unseen answers and of failures.

    \b
    pactive notify set --command apprise --env-file ~/notify.env --confirm
    pactive notify set --to phone --confirm
    pactive notify test
    """


@notify.command("set")
@click.option("--command", metavar="COMMAND", help="Gets each notice on stdin.")
@click.option("--to", metavar="SOURCE/ROOM", help="Post each notice in this room.")
@_assistant
@click.option("--cwd", metavar="DIR", help="Where the command runs (default: here).")
@click.option("--env-file", metavar="FILE", help="NAME=value lines. Tokens belong here.")
@confirm_option
def set_command(command: str | None, confirm: bool, **where: str | None) -> None:
    """Send notices to a command or a room.

    With both, the command gets what cannot be posted in the room.
    """
    stored = library().notify.set(command, confirm=confirm, **where)
    posted = f" Notices are posted in {stored.to}." if stored.to else ""
    output.receipt(stored, f"Stored.{posted} Try it with: pactive notify test")


@notify.command()
@_assistant
@confirm_option
def unset(assistant: str | None, confirm: bool) -> None:
    """Remove the command and the room that get notices."""
    removed = library().notify.unset(assistant=assistant, confirm=confirm)
    output.receipt(removed, "Removed.")


@notify.command()
def ls() -> None:
    """List the commands and rooms, and how many notices wait for each."""
    output.listing(
        library().notify.list(),
        empty="No notify command is set.",
        ASSISTANT=lambda each: each.assistant or "(all)",
        WAITING=lambda each: str(each.waiting),
        TO=lambda each: each.to or "-",
        COMMAND=lambda each: shlex.join(each.command.argv) if each.command else "-",
    )


@notify.command()
@_assistant
def test(assistant: str | None) -> None:
    """Send a notice now, and exit 1 if that fails."""
    library().notify.test(assistant=assistant)
    output.receipt({"sent": True}, "The notice was sent.")
