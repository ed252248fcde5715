"""The `tick` and `run` commands, which send prompts."""

import click

from pactive_cli import sending
from pactive_cli.library import library
from pactive_cli.options import only_assistant

ensure_fleet_option = click.option(
    "--ensure-fleet", is_flag=True, help="Also restart the fleet's missing panes."
)


@click.command()
@only_assistant
@click.option("--dry-run", is_flag=True, help="Show what it would do, and do nothing.")
@ensure_fleet_option
def tick(assistant: str | None, dry_run: bool, ensure_fleet: bool) -> None:
    """Send the prompts that are due, and wait for the answers.

    It exits 0 whatever the runs' outcomes, and reports answers and failures on stderr.
    `pactive service install` has cron run it once a minute.
    """
    sending.tick(assistant, dry_run, ensure_fleet)


@click.command()
@click.argument("task")
def run(task: str) -> None:
    """Run a task now, wait, and print the answer.

    Only a pause or a limit can delay the run. The command exits 1 unless the run went well.
    A recurring task keeps its schedule; a one-off goes now instead of later.
    """
    from pactive_cli import approvals, formatting

    sending.on_stop_signal(sending.unwind)
    with approvals.telling_of_requests():
        ended = library().tasks.run(task)
    formatting.exit_with_answer(ended)
