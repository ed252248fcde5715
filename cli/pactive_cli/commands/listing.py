"""The `tasks` and `when` commands, which show what is to come."""

from typing import Any

import click

from pactive_cli import formatting, output
from pactive_cli.formatting import Dates
from pactive_cli.library import library
from pactive_cli.options import TAKES_TEXT, only_assistant, own_assistant
from pactive_core.model.explain.views import TaskView
from pactive_core.model.text.limits import counted, shell_word
from pactive_core.model.time.zones import zone_named


@click.group(invoke_without_command=True)
@only_assistant
@click.pass_context
def tasks(ctx: click.Context, /, assistant: str | None) -> None:
    """List the live tasks, or show one."""
    if ctx.invoked_subcommand:
        return
    found = library().tasks.list(assistant)
    output.listing(
        found,
        empty=formatting.NO_TASKS,
        spare=_spare_columns(found) if output.terminal_width() else "",
        TASK=lambda task: task.id,
        NAME=lambda task: task.name or "-",
        ASSISTANT=lambda task: task.assistant,
        WHEN=lambda task: task.when,
        NEXT=lambda task: formatting.task_timing(task, in_list=True),
        LAST=lambda task: task.last_status or "-",
        PROMPT=lambda task: formatting.preview(formatting.task_text(task)),
    )


def _spare_columns(found: list[TaskView]) -> str:
    """Return the columns that a narrow terminal can do without. Namesakes need their assistant."""
    if len({task.assistant for task in found}) == 1:
        return "ASSISTANT WHEN"
    names = [task.name for task in found if task.name]
    return "WHEN ASSISTANT" if len(set(names)) == len(names) else "WHEN LAST"


@tasks.command()
@click.argument("task")
def show(task: str) -> None:
    """Show all of one task, also if it has ended, and its latest runs.

    TASK is a name, ASSISTANT/NAME, an id or its start, or `last` for the one made last.
    """
    found = library().tasks.report(task)
    if output.printed_json(found):
        return
    options = (
        flag if value is True else f"{flag} {shell_word(str(value))}"
        for flag, value in found.flags.items()
        if flag not in ("--name", "--tz")
    )
    times = [formatting.dates().in_list(run.due_at) for run in found.runs]
    runs = (
        f"{run.id}  {due:<{max(map(len, times))}}  {formatting.run_result(run)}"
        for run, due in zip(found.runs, times, strict=True)
    )
    output.fields(
        ("task", formatting.task_label(found)),
        ("assistant", found.assistant),
        ("when", found.when),
        ("which is", output.prose(found.understood) if found.understood != found.when else None),
        ("next", formatting.task_timing(found)),
        ("made by", "an agent" if found.by_agent else found.declared_in),
        ("folder", found.folder),
        ("options", "\n".join(options)),
        ("sent", counted(found.handovers, "time")),
        ("runs", "\n".join(runs)),
        ("prompt", found.prompt),
    )


@click.command(context_settings=TAKES_TEXT)
@click.argument("expr")
@click.option("--from", "start", metavar="ISO", help="As if EXPR were scheduled at this time.")
@click.option("--count", default=5, metavar="N", help="How many to show (default: 5).")
@click.option("--tz", metavar="ZONE", help="The time zone in which to read EXPR.")
@own_assistant
def when(expr: str, **options: Any) -> None:
    """Show when a --when expression would fire.

    \b
    pactive when 'every other friday at 4pm' --tz Europe/Berlin
    pactive when '30 2 * * *' --from 2027-03-13T12:00Z --count 2
    """
    pactive = library()
    preview = pactive.preview(expr, **options)
    instants, zone = list(preview.occurrences), preview.timezone
    if output.printed_json(instants):
        return
    output.tell(f"Understood as: {preview.understood}")
    dates = Dates(pactive.now(), zone)
    days = [f"{instant.astimezone(zone_named(zone)):%a}" for instant in instants]
    output.table([days, [dates.show(instant) for instant in instants]])
