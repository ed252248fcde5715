"""The `tasks` and `when` commands, which show what is to come."""

import click

from pactive_cli import formatting, output
from pactive_cli.formatting import Dates
from pactive_cli.library import library
from pactive_cli.options import TAKES_TEXT, only_assistant
from pactive_core.model.time.zones import checked_zone, zone_named


@click.command()
@only_assistant
def tasks(assistant: str | None) -> None:
    """List the live tasks."""
    output.listing(
        library().tasks.list(assistant),
        empty="No tasks. Make one with: pactive schedule 'Say hello' --when 10m",
        spare="WHEN",
        TASK=lambda task: task.id,
        NAME=lambda task: task.name or "-",
        ASSISTANT=lambda task: task.assistant,
        WHEN=lambda task: task.when,
        NEXT=lambda task: formatting.task_timing(task, in_list=True),
        PROMPT=lambda task: formatting.preview(task.prompt),
    )


@click.command(context_settings=TAKES_TEXT)
@click.argument("expr")
@click.option("--from", "start", metavar="ISO", help="As if EXPR were scheduled at this time.")
@click.option("--count", default=5, metavar="N", help="How many to show (default: 5).")
@click.option("--tz", metavar="ZONE", help="The time zone in which to read EXPR.")
def when(expr: str, start: str | None, count: int, tz: str | None) -> None:
    """Show when a --when expression would fire.

    \b
    pactive when 'every weekday at 9:00' --tz Europe/Berlin
    pactive when '30 2 * * *' --from 2027-03-13T12:00Z --count 2
    """
    pactive = library()
    instants = pactive.when(expr, start=start, count=count, tz=tz)
    if output.printed_json(instants):
        return
    zone = checked_zone(tz) if tz else pactive.timezone()
    dates = Dates(pactive.now(), zone)
    days = [f"{instant.astimezone(zone_named(zone)):%a}" for instant in instants]
    output.table([days, [dates.show(instant) for instant in instants]])
