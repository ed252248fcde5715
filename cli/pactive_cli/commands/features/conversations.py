"""The `watch`, `reply` and `open` commands."""

import signal
import sys

import click

from pactive_cli import approvals, formatting, output, progress, sending
from pactive_cli.library import library
from pactive_cli.options import TAKES_TEXT, text_or_stdin
from pactive_core.model.explain.views import RunView
from pactive_core.model.text.limits import TEXT_BYTES


@click.command()
@click.argument("run", required=False)
def watch(run: str | None) -> None:
    """Follow a run's turn live, until the run closes.

    Without RUN, it is the one that was sent last of those in flight. Ctrl-C ends only the watching.
    """
    from pactive_cli import reports

    sending.on_stop_signal(sending.unwind)
    with approvals.telling_of_requests():
        for item in library().runs.watch(run):
            if output.printed_json(item):
                continue
            if isinstance(item, RunView):
                reports.tell_progress(item)
            else:
                reports.show_entry(item)
    if isinstance(item, RunView) and item.state != "closed":
        output.warn([f"the process that sent {item.id} has died; the next tick closes the run"])
        sys.exit(1)


@click.command(context_settings=TAKES_TEXT)
@click.argument("run")
@click.argument("text")
@click.option("--no-wait", is_flag=True, help="Leave it to the next tick.")
def reply(run: str, text: str, no_wait: bool) -> None:
    """Go on with a run's conversation, and print the answer.

    The reply is a new run on the same branch, with the same model, access and caps, and with no
    check or done test. It exits 1 unless that run went well. A TEXT of - is read from stdin.

    \b
    pactive reply r-6d2qjkvad6 'Add a test for that, too'
    """
    text = text_or_stdin(text, "reply", TEXT_BYTES)
    sending.on_stop_signal(sending.unwind)
    with approvals.telling_of_requests():
        new = library().runs.reply(run, text, wait=not no_wait)
    if no_wait:
        output.receipt(
            new, f"{new.id} replies to {new.reply_to}, and is {formatting.run_result(new)}."
        )
    else:
        formatting.exit_with_answer(new)


@click.command()
@click.argument("run")
def open(run: str) -> None:
    """Open a run's conversation in its host's own terminal.

    If the run had a branch, you work on that, and what you leave is committed to it.
    """
    sending.on_stop_signal(sending.unwind)
    for number in signal.SIGINT, signal.SIGQUIT:  # The terminal sends these to the host as well.
        signal.signal(number, lambda number, frame: None)
    with progress.aside(0):
        visit = library().runs.open(run)
    if not output.printed_json(visit) and visit.workspace and visit.workspace.summary:
        output.tell(visit.workspace.summary)
    sys.exit(visit.exit_code)
