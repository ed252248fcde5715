"""The `pause` and `resume` commands."""

import click

from pactive_cli import formatting, output
from pactive_cli.options import library

_task = click.argument("task", required=False)
_assistant = click.option("--assistant", metavar="NAME", help="All of this assistant's work.")
_all = click.option("--all", "everything", is_flag=True, help="Every assistant and task.")


@click.command()
@_task
@_assistant
@_all
def pause(task: str | None, assistant: str | None, everything: bool) -> None:
    """Pause a task, an assistant, or everything.

    What is paused neither fires nor is sent. A turn in flight finishes.
    """
    _require_one(task, assistant, everything)
    pactive = library()
    if task is not None:
        paused = pactive.tasks.pause(task)
        output.receipt(paused, f"Paused {formatting.task_label(paused)}.")
    elif assistant is not None:
        owner = pactive.assistants.pause(assistant)
        output.receipt(owner, f"Paused {owner.name}.")
    else:
        pactive.pause()
        output.receipt({"paused": True}, "Paused everything.")


@click.command()
@_task
@_assistant
@_all
def resume(task: str | None, assistant: str | None, everything: bool) -> None:
    """Lift a pause, and end any cooldown.

    Recurring tasks go on from their next occurrence. One-offs and waiting runs go out late.
    """
    _require_one(task, assistant, everything)
    pactive = library()
    if task is not None:
        resumed = pactive.tasks.resume(task)
        timing = formatting.task_timing(resumed)
        output.receipt(resumed, f"Resumed {formatting.task_label(resumed)}: {timing}")
    elif assistant is not None:
        owner = pactive.assistants.resume(assistant)
        output.receipt(owner, f"Resumed {owner.name}.")
    else:
        pactive.resume()
        text = "Resumed. Tasks and assistants that were paused one by one stay paused."
        output.receipt({"paused": False}, text)


def _require_one(task: str | None, assistant: str | None, everything: bool) -> None:
    if (task is not None) + (assistant is not None) + everything != 1:
        raise click.UsageError("Give exactly one of TASK, --assistant NAME and --all.")
