"""The `status` and `doctor` commands."""

import sys
from collections.abc import Callable
from datetime import UTC, datetime

import click

from pactive_cli import output
from pactive_cli.formatting import Dates, dates
from pactive_cli.library import library
from pactive_core.admin.findings import Health, MachineView
from pactive_core.errors import LedgerError
from pactive_core.model.text.limits import visible

_THINGS_SHOWN = 3


@click.command()
def status() -> None:
    """Say whether all is working, and what to do next.

    It exits 1 when the infrastructure is not healthy.
    """
    _show(library().status())


@click.command()
def doctor() -> None:
    """Run status, and check permissions, the ledger and targets too.

    It exits 1 on a FAIL.
    """
    _show(library().doctor())


def _in_words(machine: MachineView, show: Callable[[datetime], str]) -> str:
    last = machine.last_round_at
    parts = (
        "this one" if machine.current else "away" if machine.away else None,
        "daemon running" if machine.daemon_running else None,
        f"last round {show(last)}" if last else "no round yet",
        *machine.owns[:_THINGS_SHOWN],
        f"{more} more" if (more := len(machine.owns[_THINGS_SHOWN:])) else None,
    )
    return visible(f"{machine.id}: {', '.join(filter(None, parts))}")


def _show(health: Health) -> None:
    if not output.printed_json(health):
        try:
            show = dates().show
        except LedgerError:
            show = Dates(datetime.now(UTC), "UTC").show
        output.fields(
            ("state root", health.state_dir),
            ("infrastructure", "healthy" if health.infrastructure_healthy else "NOT healthy"),
            ("ready for you", "yes" if health.user_ready else "no"),
            ("last tick", show(health.last_tick_at) if health.last_tick_at else "never"),
            ("service", ", ".join(health.services) or "none installed"),
            ("daemon", "running" if health.daemon_running else None),
            *(("machine", _in_words(each, show)) for each in health.machines),
        )
        if health.findings:
            output.answer("")
            column = max(len(each.reason) for each in health.findings)
            rows = [
                (f"{f.level.upper():<4}  {f.reason:<{column}}  ", visible(f.detail))
                for f in health.findings
            ]
            output.answer(output.Prose(*rows).fitted(0))
        if health.next_action:
            output.answer(f"\nNext: {health.next_action}")
    sys.exit(0 if health.infrastructure_healthy else 1)
