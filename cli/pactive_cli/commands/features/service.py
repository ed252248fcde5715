"""The `daemon` and `service` commands, which keep a state root ticking."""

import click

from pactive_cli import output
from pactive_cli.commands.tick import ensure_fleet_option
from pactive_cli.daemon import run_daemon
from pactive_cli.library import library
from pactive_cli.options import confirm_option, stacked


@click.command()
@ensure_fleet_option
def daemon(ensure_fleet: bool) -> None:
    """Stay running, and send each prompt the moment it is due.

    A state root can have one daemon, which is safe beside cron and live sessions. On SIGTERM or
    Ctrl-C it gives running turns ten seconds, records the rest, and exits 0. After an
    upgrade it lets its turns end, and restarts. With --json it prints each event that it appends.
    """
    run_daemon(ensure_fleet)


@click.group()
def service() -> None:
    """Have cron, systemd or launchd keep pactive running.

    \b
    pactive service install --print
    pactive service install --confirm
    """


_KINDS = {
    "cron": "A crontab line that ticks each minute (the default, but on macOS).",
    "systemd": "A user unit that runs the daemon.",
    "launchd": "A launch agent that runs the daemon (the default on macOS).",
}
_kinds = stacked(*(click.option(f"--{kind}", is_flag=True, help=_KINDS[kind]) for kind in _KINDS))


def _chosen(kinds: dict[str, bool]) -> str | None:
    chosen = [kind for kind, given in kinds.items() if given]
    if len(chosen) > 1:
        raise click.UsageError("Give only one of --cron, --systemd and --launchd.")
    return chosen[0] if chosen else None


@service.command()
@_kinds
@ensure_fleet_option
@click.option("--print", "only_print", is_flag=True, help="Print the entry, and change nothing.")
@confirm_option
def install(ensure_fleet: bool, only_print: bool, confirm: bool, **kinds: bool) -> None:
    """Install the service for this state root. Other services and cron jobs stay as they are."""
    pactive, kind = library(), _chosen(kinds)
    if only_print:
        shown = pactive.service.show(kind, ensure_fleet=ensure_fleet)
        if not output.printed_json(shown):
            output.answer(shown.text.rstrip("\n"))
        output.warn(shown.warnings)
        return
    done = pactive.service.install(kind, ensure_fleet=ensure_fleet, confirm=confirm)
    verb = "Installed" if done.changed else "Already installed"
    output.receipt(done, f"{verb} in {done.where}. `pactive status` shows when it ticks.")


@service.command()
@_kinds
@click.option("--confirm", is_flag=True, hidden=True, expose_value=False)
def uninstall(**kinds: bool) -> None:
    """Remove the service for this state root."""
    removed = library().service.uninstall(_chosen(kinds))
    text = "\n".join(f"Removed from {each.where}." for each in removed)
    output.receipt(removed, text or "Nothing was installed.")
