"""The `status` and `doctor` commands."""

import sys

import click

from pactive_cli import output
from pactive_cli.dates import Dates
from pactive_cli.options import library
from pactive_core.admin.findings import Health
from pactive_core.errors import LedgerError
from pactive_core.pactive import Pactive


@click.command()
def status() -> None:
    """Say whether all is working, and what to do next.

    It exits 1 when the infrastructure is not healthy.
    """
    pactive = library()
    _show(pactive, pactive.status())


@click.command()
def doctor() -> None:
    """Run status, and check permissions, the ledger and targets too.

    It exits 1 on a FAIL.
    """
    pactive = library()
    _show(pactive, pactive.doctor())


def _show(pactive: Pactive, health: Health) -> None:
    if not output.printed_json(health):
        try:
            dates = Dates.of(pactive)
        except LedgerError:
            dates = Dates(pactive.now(), "UTC")
        output.fields(
            ("state root", health.state_dir),
            ("infrastructure", "healthy" if health.infrastructure_healthy else "NOT healthy"),
            ("ready for you", "yes" if health.user_ready else "no"),
            ("last tick", dates.show(health.last_tick_at) if health.last_tick_at else "never"),
            ("service", ", ".join(health.services) or "none installed"),
            ("daemon", "running" if health.daemon_running else None),
        )
        if health.findings:
            output.answer("")
        output.table((), [(f.level.upper(), f.reason, f.detail) for f in health.findings])
        if health.next_action:
            output.answer(f"\nNext: {health.next_action}")
    sys.exit(0 if health.infrastructure_healthy else 1)
