"""The commands for hosts: `install`, `uninstall`, `sessions`, `bridge` and `mcp`."""

import click

from pactive_cli import output
from pactive_cli.formatting import dates
from pactive_cli.library import library
from pactive_cli.options import only_assistant
from pactive_core.ledger.opening import open_storage
from pactive_core.model.text.limits import counted
from pactive_core.runtime import passfile
from pactive_core.runtime.adapters import install as hosts


@click.command()
@click.argument("host")
def install(host: str) -> None:
    """Install pactive's plugin, so that a host always loads it.

    It changes none of the host's settings. Run it again after you upgrade or move pactive.
    """
    found = hosts.named(host)
    done = hosts.install(found)
    what = f"wrote {counted(len(done.changed), 'file')}" if done.changed else "nothing to change"
    text = f"Installed for {host} ({what}): {found.present()[0]}\nStart it with: {found.start}"
    output.receipt(done._asdict(), text)
    output.warn(filter(None, [found.lacks(), *passfile.warnings(open_storage())]))


@click.command()
@click.argument("host")
def uninstall(host: str) -> None:
    """Remove pactive's plugin from a host.

    It exits 1 if any of the plugin's files is left. Tasks and the ledger stay.
    """
    done = hosts.uninstall(hosts.named(host))
    text = f"Uninstalled from {host}." if done.changed else f"Nothing was installed for {host}."
    output.receipt(done._asdict(), text)
    output.warn(f"{path} is kept, since it holds your own settings" for path in done.kept)


@click.command()
@only_assistant
def sessions(assistant: str | None) -> None:
    """List the open sessions, and whether each is idle."""
    output.listing(
        library().sessions.list(assistant),
        empty="No session is open. Start one with: pactive pi",
        spare="HOST",
        SESSION=lambda each: each.id,
        HOST=lambda each: each.host,
        ASSISTANT=lambda each: each.assistant,
        IDLE=lambda each: dates().in_list(each.idle_at) if each.idle_at else each.reason or "now",
        FOLDER=lambda each: each.folder,
    )


@click.command()
def bridge() -> None:
    """Serve a host's plugin, in JSON lines on stdin and stdout."""
    from pactive_adapters.bridge.serve import serve

    serve()


@click.command()
@click.option("--assistant", metavar="NAME", help="Act as this one (default: $PACTIVE_ASSISTANT).")
def mcp(assistant: str | None) -> None:
    """Serve the model's tools to an MCP client, on stdio."""
    from pactive_adapters.mcp.server import serve

    serve(assistant)
