"""The `fleet` commands."""

import sys
from collections.abc import Sequence

import click

from pactive_adapters.herdr.fleet import DEFAULT_HOST, Fleet, Member
from pactive_cli import output
from pactive_cli.formatting import dates
from pactive_cli.library import library
from pactive_cli.options import TakesHostArgs, only_assistant


@click.group()
def fleet() -> None:
    """Keep each assistant in a herdr pane, where you can watch it.

    \b
    pactive fleet up --host claude
    pactive fleet ls
    """


@fleet.command(cls=TakesHostArgs)
@click.argument("args", nargs=-1, metavar="[-- HOST ARGS]")
@only_assistant
@click.option("--host", metavar="HOST", help=f"The agent (default: as before, or {DEFAULT_HOST}).")
@click.option(
    "--tab",
    is_flag=False,
    flag_value="",
    metavar="[LABEL]",
    help="Give each pane a tab, or put all in the tab LABEL.",
)
@click.option("--dry-run", is_flag=True, help="Print the herdr commands, and change nothing.")
def up(
    args: tuple[str, ...], assistant: str | None, host: str | None, tab: str | None, dry_run: bool
) -> None:
    """Give a pane to each assistant that has no other target.

    It is safe to repeat: an agent that is already running is kept.
    """
    tabs = tab or tab is not None
    members = Fleet(library()).up(assistant, host=host, tab=tabs, args=args, dry_run=dry_run)
    if not output.wants_json():
        for command in (command for member in members for command in member.commands):
            output.answer(command)
    _report(members, "There are no assistants. Add one with: pactive assistant add")
    refused = ("failed", "skipped") if assistant else ("failed",)
    sys.exit(any(member.status in refused for member in members))


@fleet.command()
@only_assistant
def ls(assistant: str | None) -> None:
    """List the panes, as herdr shows them now."""
    members = Fleet(library()).list(assistant)
    output.listing(
        members,
        empty="No panes. Make them with: pactive fleet up",
        ASSISTANT=lambda member: member.assistant,
        PANE=lambda member: member.binding.pane_id if member.binding else "-",
        AGENT=lambda member: member.binding.agent_name if member.binding else "-",
        STATUS=lambda member: member.status,
        LAST_DELIVERY=lambda member: dates().in_list(member.last_delivery_at),
    )
    if not output.wants_json():
        output.warn({member.detail for member in members if member.detail})


@fleet.command("open")
@click.argument("name", required=False)
@only_assistant
def open_pane(name: str | None, assistant: str | None) -> None:
    """Move herdr's view to an assistant's pane."""
    member = Fleet(library()).open(name or assistant)
    output.receipt(member, f"herdr now shows {member.assistant}.")


@fleet.command()
@only_assistant
def down(assistant: str | None) -> None:
    """Close the panes. Assistants, tasks and history stay."""
    members = Fleet(library()).down(assistant)
    _report(members, "There are no panes.")
    sys.exit(any(member.status == "failed" for member in members))


def _report(members: Sequence[Member], empty: str) -> None:
    output.receipt(members, "\n".join(each.line for each in members) or empty)
