"""The `runs`, `retry` and `why` commands."""

import click

from pactive_cli import formatting, output
from pactive_cli.formatting import dates
from pactive_cli.library import library
from pactive_cli.options import limit_option, only_assistant, since_option


@click.group(invoke_without_command=True)
@only_assistant
@click.option("--task", metavar="TASK", help="Only this task, also if it has ended.")
@click.option("--status", metavar="S", help="ok, noop, failed, unknown, ..., waiting or in-flight.")
@since_option
@limit_option
@click.pass_context
def runs(ctx: click.Context, /, limit: int, **filters: str | None) -> None:
    """List the latest runs, newest first.

    \b
    pactive runs --status failed --since 7d
    pactive runs show RUN
    """
    if ctx.invoked_subcommand:
        return
    formatting.list_runs(library().runs.list(limit=limit, **filters), "No runs.")


@runs.command()
@click.argument("run")
@click.option("--transcript", is_flag=True, help="Also print all that was said and done.")
def show(run: str, transcript: bool) -> None:
    """Show one run: its time, model, tools, files and cost, its steps and its whole answer."""
    from pactive_cli import reports

    found = library().runs.report(run, transcript=transcript)
    if not output.printed_json(found):
        reports.show_report(found)


@click.command()
@click.argument("run")
def retry(run: str) -> None:
    """Send a closed run's prompt again, as a new run.

    The new run obeys the limits and waits for the next tick, like any other.
    """
    new = library().runs.retry(run)
    output.receipt(new, f"{new.id} repeats {run}, and is {formatting.run_result(new)}.")


@click.command()
@click.argument("ref", metavar="ID")
def why(ref: str) -> None:
    """Explain why a task, a run or an assistant is waiting."""
    found = library().why(ref)
    if output.printed_json(found):
        return
    quiet = found.quiet_checks
    output.fields(
        (found.kind, found.id),
        ("now", f"{found.reason}: {found.detail}" if found.reason else found.detail),
        ("until", found.retry_at and dates().show(found.retry_at)),
        ("checks", None if quiet is None else f"{quiet} in a row found nothing to do"),
        ("next", found.next_action),
    )
    if found.last_run:
        output.answer("")
        formatting.show_run(found.last_run)
