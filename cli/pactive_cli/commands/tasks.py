"""The commands that change tasks, from `schedule` and `edit` to `pause` and `resume`."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from pactive_cli import approvals, formatting, output
from pactive_cli.library import library
from pactive_cli.options import TAKES_TEXT, confirm_option, own_assistant, text_or_stdin
from pactive_cli.task_flags import ClearsFlags, flags_for, given_values, typed_settings
from pactive_core.errors import NotFound
from pactive_core.model.explain.views import TaskView
from pactive_core.model.lookup import is_id_prefix
from pactive_core.model.tasks.options import OPTIONS, SETTINGS
from pactive_core.model.text.limits import TEXT_BYTES, is_run_id

if TYPE_CHECKING:
    from pactive_core.features.approvals.api import ApprovalView

_confirm_option = click.option(
    "--confirm",
    is_flag=True,
    default=None,
    help="Needed for a command, --prompt-file, --retries and --access.",
)


@click.command(context_settings=TAKES_TEXT)
@click.argument("prompt", required=False)
@click.option("--when", required=True, metavar="WHEN", help="One of the forms above.")
@own_assistant
@flags_for(OPTIONS)
@_confirm_option
def schedule(prompt: str | None, **options: Any) -> None:
    """Schedule a prompt, once or repeatedly.

    A PROMPT of - is read from stdin, and a --prompt-file or a --script takes its place. With the
    --name of a live task, that task is replaced.

    \b
    WHEN is everyday English or Chinese, a cron rule or an RRULE:
      now | 10m | in 2 hours | 18:30 | friday 5pm | 2027-07-01T09:00[+08:00]
      every 1h | weekdays at 9am | every other friday at 16:00 | 0 9 * * 1-5
      明天早上九点 | 每个工作日9点 | 每月最后一天18点
      after TASK | manual

    \b
    pactive schedule 'Check the deploy' --when 10m
    pactive schedule - --when 'every weekday at 9:00' --name report < report.md
    """
    task = library().tasks.schedule(
        prompt and text_or_stdin(prompt, "prompt", TEXT_BYTES), **given_values(options)
    )
    verb = "Replaced" if task.replaced else "Proposed" if task.proposed else "Scheduled"
    _report(task, verb)


@click.command(cls=ClearsFlags)
@click.argument("task")
@click.option("--prompt", metavar="TEXT", help="The new prompt; - reads stdin.")
@click.option("--when", metavar="WHEN", help="The new time or rule, as for schedule.")
@flags_for(OPTIONS)
@_confirm_option
def edit(task: str, **options: Any) -> None:
    """Change a task; what is not given stays as it is.

    The value none clears an option, also after --worktree or --in-place.

    \b
    pactive edit report --when 'every weekday at 8:30' --grace none
    """
    given = given_values(options)
    if not given:
        raise click.UsageError("Give at least one option to change.")
    if "prompt" in given:
        given["prompt"] = text_or_stdin(given["prompt"], "prompt", TEXT_BYTES)
    _report(library().tasks.edit(task, **given), "Edited")


@click.command()
@click.argument("task")
@click.argument("when", nargs=-1)
def snooze(task: str, when: tuple[str, ...]) -> None:
    """Put a task off, or have one that has just come again.

    WHEN is a time or a delay, by default 10m. A delay counts from now if the task has just come,
    and otherwise from when it is due. A recurring task then goes on as before.

    \b
    pactive snooze report tomorrow 9am
    """
    snoozed = library().tasks.snooze(task, *([" ".join(when)] if when else []))
    until = formatting.dates().show(snoozed.next_due_at)
    output.receipt(snoozed, f"Snoozed {formatting.task_label(snoozed)} until {until}.")


@click.command()
@click.argument("ref", metavar="ID")
def cancel(ref: str) -> None:
    """End a task, or stop one run.

    A task's run that is already in flight finishes; give that run's id to stop it too.
    For a recurring task, this prints the command that brings it back.
    """
    pactive = library()
    try:
        task = None if is_run_id(ref) else pactive.tasks.cancel(ref)
    except NotFound:
        if not is_id_prefix(ref, "r"):  # That is tried second, since a task's name wins.
            raise
        task = None
    if task is None:
        run = pactive.runs.cancel(ref)
        fate = f"closed as {run.status}." if run.status else f"is told to stop: {run.detail}"
        output.receipt(run, f"{formatting.named(run.id, run.task_name)} {fate}")
        return
    run_id = task.open_run_id
    rest = f" Its run is in flight, and will finish unless you run: pactive cancel {run_id}"
    back = f"\nTo bring it back:\n  {task.restore_command}" if task.restore_command else ""
    output.receipt(task, f"Cancelled {formatting.task_label(task)}.{rest if run_id else ''}{back}")


@click.command()
@click.argument("task", metavar="[ID]", required=False)
@confirm_option
@click.option("--deny", is_flag=True, help="Refuse the request.")
def approve(task: str | None, confirm: bool, deny: bool) -> None:
    """Approve a tool that a turn waits for, or a proposed task.

    With no flag it shows the request, and with no ID all that wait. An answer holds for that one
    call.

    \b
    pactive approve 48213 --confirm
    """
    if confirm and deny:
        raise click.UsageError("Give --confirm or --deny, not both.")
    if task is None and (confirm or deny):
        raise click.UsageError("Give the ID. `pactive approve` lists the requests that wait.")
    if task is None:
        _show_requests(library().approvals.list())
    elif deny or _is_request(task):
        _answer_request(task, confirm, deny)
    else:
        _report(library().tasks.approve(task, confirm=confirm), "Approved")


def _is_request(ref: str) -> bool:
    """A request wins, even one that has ended, since an agent can give a task any name."""
    try:
        return ref.strip().isdigit() and bool(library().approvals.get(ref))
    except NotFound:
        return False


def _show_requests(requests: "list[ApprovalView]") -> None:
    if output.printed_json(requests):
        return
    if requests:
        output.answer("\n\n".join(map(approvals.in_words, requests)))
    else:
        output.tell("No request waits. `pactive board` also lists proposed tasks.")


def _answer_request(ref: str, confirm: bool, deny: bool) -> None:
    calls = library().approvals
    if confirm or deny:
        request = calls.deny(ref) if deny else calls.approve(ref, confirm=True)
        verb = "Denied" if deny else "Approved"
        output.receipt(request, f"{verb} {request.tool} for {request.run_id}, this once.")
    elif not output.printed_json(request := calls.get(ref)):
        output.answer(approvals.in_words(request))


def _report(task: TaskView, verb: str) -> None:
    if not output.printed_json(task):
        timing = formatting.task_timing(task)
        rule = f"{task.understood or task.when}, "
        if task.next_due_at and not task.held:
            rule += "due " if task.kind == "once" else "next "
        elif not (task.held or task.kind == "once"):
            rule = ""  # The timing of a task with no times is its rule.
        output.tell(f"{verb} {formatting.task_label(task)} for {task.assistant}: {rule}{timing}")
        if settings := typed_settings((each, getattr(task, each.name)) for each in SETTINGS):
            output.tell(f"It has: {settings}")
        if task.replaced:
            output.tell(f"It no longer has: {', '.join(task.replaced)}")
    output.warn(task.warnings)


_task = click.argument("task", required=False)
_assistant = click.option("--assistant", metavar="NAME", help="All of this assistant's work.")
_all = click.option("--all", "everything", is_flag=True, help="Every assistant and task.")


@click.command()
@_task
@_assistant
@_all
@click.option("--until", metavar="WHEN", help="Resume by itself then, as in 2h or 'monday 9am'.")
def pause(task: str | None, assistant: str | None, everything: bool, until: str | None) -> None:
    """Pause a task, an assistant, or everything.

    What is paused neither fires nor is sent. A turn in flight finishes.
    """
    _require_one(task, assistant, everything)
    pactive = library()
    if task is not None:
        paused = pactive.tasks.pause(task, until=until)
        output.receipt(paused, _paused(formatting.task_label(paused), paused.paused_until))
    elif assistant is not None:
        owner = pactive.assistants.pause(assistant, until=until)
        output.receipt(owner, _paused(owner.name, owner.paused_until))
    else:
        end = pactive.pause(until=until)
        output.receipt({"paused": True, "pausedUntil": end}, _paused("everything", end))


def _paused(what: str, end: datetime | None) -> str:
    return f"Paused {what} until {formatting.dates().show(end)}." if end else f"Paused {what}."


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
        output.receipt({"paused": False, "pausedUntil": None}, text)


def _require_one(task: str | None, assistant: str | None, everything: bool) -> None:
    if (task is not None) + (assistant is not None) + everything != 1:
        raise click.UsageError("Give exactly one of TASK, --assistant NAME and --all.")
