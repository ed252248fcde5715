"""The `outbox` commands, for a script that delivers prompts itself."""

from collections.abc import Callable
from typing import get_args

import click
import msgspec

from pactive_cli import formatting, output
from pactive_cli.formatting import dates
from pactive_cli.library import library
from pactive_cli.options import TAKES_TEXT, only_assistant, text_or_stdin
from pactive_core.errors import InvalidValue
from pactive_core.model.events.runs import LimitReason
from pactive_core.model.explain.views import RunView
from pactive_core.runtime.process.runner import OUTPUT_BYTES

_usage = click.option("--usage", metavar="JSON", help='Such as {"totalTokens": 900, "cost": 0.01}.')


@click.group()
def outbox() -> None:
    """Take and answer the runs of assistants with no target.

    \b
    pactive outbox take --json
    pactive outbox answer RUN 'The build is green'
    """


@outbox.command()
@only_assistant
def ls(assistant: str | None) -> None:
    """List the runs that were taken, and those that wait."""
    formatting.list_runs(library().outbox.list(assistant), "The outbox is empty.")


@outbox.command()
@only_assistant
def take(assistant: str | None) -> None:
    """Claim the next run, and print its prompt.

    Due tasks fire first, and the limits apply. A run is given out only once.
    """
    delivery = library().outbox.take(assistant)
    if output.wants_json():
        output.answer_json(delivery)
    elif delivery is None:
        output.tell("Nothing to take.")
    else:
        output.answer(delivery.prompt)
        by = dates().show(delivery.deadline)
        output.tell(f"Took {delivery.id}. By {by}, run: pactive outbox answer {delivery.id} TEXT")


@outbox.command(context_settings=TAKES_TEXT)
@click.argument("run")
@click.argument("text")
@_usage
def answer(run: str, text: str, usage: str | None) -> None:
    """Close a taken run with its answer; - reads stdin."""
    _close(library().outbox.answer, run, text, usage)


@outbox.command(context_settings=TAKES_TEXT)
@click.argument("run")
@click.argument("text")
@_usage
def fail(run: str, text: str, usage: str | None) -> None:
    """Close a taken run as failed, with what went wrong."""
    _close(library().outbox.fail, run, text, usage)


@outbox.command(context_settings=TAKES_TEXT)
@click.argument("run")
@click.argument("text")
@_usage
def unknown(run: str, text: str, usage: str | None) -> None:
    """Close a taken run that may or may not have been sent."""
    _close(library().outbox.unknown, run, text, usage)


@outbox.command()
@click.argument("run")
@click.option(
    "--reason",
    type=click.Choice(get_args(LimitReason)),
    default="usage-limit",
    metavar="KIND",
    help="usage-limit (the default), overloaded, offline or login.",
)
@click.option("--resets-at", metavar="WHEN", help="When the limit ends, if that is known.")
@click.option("--no-work", is_flag=True, help="The model had said nothing and called no tool.")
@click.option("--detail", metavar="TEXT", help="The service's own words.")
@_usage
def limited(
    run: str,
    reason: LimitReason,
    resets_at: str | None,
    no_work: bool,
    detail: str | None,
    usage: str | None,
) -> None:
    """Report that the model's service ended a taken run's turn.

    The assistant's runs then wait. This one is given out again only with --no-work, and else fails.
    """
    view = library().outbox.limited(
        run, reason, has_worked=not no_work, resets_at=resets_at, detail=detail, usage=_read(usage)
    )
    _report(view, f"waits ({view.reason}): {dates().show(view.retry_at)}")


@outbox.command()
@click.argument("run")
@click.option("--claim", type=int, metavar="N", help="The `claim` that `take --json` printed.")
def release(run: str, claim: int | None) -> None:
    """Give back a taken run that was not sent.

    It is handed out again at once. A run that was handed out more than once needs --claim.
    """
    _report(library().outbox.release(run, claim=claim))


def _report(run: RunView, waits: str = "waits in the outbox again") -> None:
    fate = f"closed as {formatting.run_result(run)}" if run.state == "closed" else waits
    output.receipt(run, f"{run.id} {fate}.")


def _read(usage: str | None) -> dict[str, float | None] | None:
    try:
        return msgspec.json.decode(usage, type=dict) if usage else None
    except msgspec.DecodeError as error:
        raise InvalidValue(f"--usage takes a JSON object: {error}") from None


def _close(call: Callable[..., RunView], run: str, text: str, usage: str | None) -> None:
    numbers = _read(usage)
    closed = call(run, text_or_stdin(text, "answer", OUTPUT_BYTES, "replace"), usage=numbers)
    _report(closed)
    if closed.steps[-1].type == "late":
        output.warn(["the run had already closed, so this is recorded but changes nothing"])
