"""The `runs`, `retry` and `why` commands."""

import click

from pactive_cli import formatting, output
from pactive_cli.formatting import dates
from pactive_cli.library import library
from pactive_cli.options import limit_option, only_assistant, since_option
from pactive_core.model.explain.views import RunFilter
from pactive_core.model.text.limits import checked_number


@click.group(invoke_without_command=True)
@only_assistant
@click.option("--task", metavar="TASK", help="Only this task, also if it has ended.")
@click.option(
    "--status", metavar="S,...", multiple=True, help="ok, noop, failed, ..., waiting or in-flight."
)
@since_option
@limit_option
@click.pass_context
def runs(
    ctx: click.Context, /, limit: int, status: tuple[RunFilter, ...], **filters: str | None
) -> None:
    """List the latest runs, newest first.

    \b
    pactive runs --status failed,unknown --since 7d
    pactive runs show RUN
    """
    if ctx.invoked_subcommand:
        return
    one_more = checked_number(limit, "--limit", 0, 10**9 - 1) + 1
    found = library().runs.list(limit=one_more, status=status or None, **filters)
    formatting.list_runs(found[:limit], "No runs." if limit else "")
    if found[limit:] and not output.wants_json():
        output.tell(f"There are more than these {limit}. Raise --limit, or narrow with --status.")


@runs.command()
@click.argument("run")
@click.option("--transcript", is_flag=True, help="Also print all that was said and done.")
def show(run: str, transcript: bool) -> None:
    """Show one run: what it did and cost, and its answer.

    RUN is an id or its start, `last`, or a task, for its latest run.
    """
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
    label = formatting.named(new.id, new.task_name)
    output.receipt(new, f"{label} repeats {new.retry_of}, and is {formatting.run_result(new)}.")


@click.command()
@click.argument("ref", metavar="ID")
def why(ref: str) -> None:
    """Explain why a task, a run or an assistant is waiting."""
    from pactive_cli import reports

    found = library().why(ref)
    if output.printed_json(found):
        return
    quiet = found.quiet_checks
    reasons = (
        ("now", output.prose(f"{found.reason}: {found.detail}" if found.reason else found.detail)),
        ("until", found.retry_at and dates().show(found.retry_at)),
        ("checks", f"{quiet} in a row found nothing to do" if quiet else None),
        ("next", found.next_action),
    )
    if found.kind == "run" and found.last_run:
        reports.show_run(found.last_run, *reasons)
        return
    name = found.name if found.kind == "task" else None  # An assistant's id holds its name.
    output.fields((found.kind, formatting.named(found.id, name)), *reasons)
    if found.last_run:
        output.answer("")
        reports.show_run(found.last_run, title="last run")
