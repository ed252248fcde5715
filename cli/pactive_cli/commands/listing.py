"""The `tasks` and `when` commands, which show what is to come."""

import click

from pactive_cli import formatting, output
from pactive_cli.dates import Dates
from pactive_cli.options import TAKES_TEXT, library, only_assistant
from pactive_core.model.time.zones import checked_zone, zone_named


@click.command()
@only_assistant
def tasks(assistant: str | None) -> None:
    """List the live tasks."""
    pactive = library()
    found = pactive.tasks.list(assistant)
    if output.printed_json(found):
        return
    dates = Dates.of(pactive)
    rows = [
        (
            task.id,
            task.name or "-",
            task.assistant,
            task.when,
            formatting.task_timing(task, dates, in_list=True),
            formatting.preview(task.prompt),
        )
        for task in found
    ]
    header = ("TASK", "NAME", "ASSISTANT", "WHEN", "NEXT", "PROMPT")
    empty = "No tasks. Make one with: pactive schedule 'Say hello' --when 10m"
    output.table(header, rows, empty, spare="WHEN")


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
    days = (f"{instant.astimezone(zone_named(zone)):%a}" for instant in instants)
    output.table((), list(zip(days, map(dates.show, instants), strict=True)))
