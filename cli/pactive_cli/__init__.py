"""The `pactive` command: parse, call the library, print. It holds no rules."""

import sys
import time

from pactive_core.audience import show_commands


def main() -> None:
    """Run the command line. What a service or a host starts does without click."""
    show_commands()
    args = sys.argv[1:]
    if args == ["tick"] and not (sys.stderr and sys.stderr.isatty()):
        if not _skips_tick():
            _run(args, is_bare=True)
    elif args == ["bridge"]:
        from pactive_adapters.bridge.serve import serve

        serve()
    elif args == ["mcp"]:
        from pactive_adapters.mcp import server

        server.serve()
    elif args and _starts_a_host(args[0]):
        from pactive_cli.launcher import launch

        launch(args)
    else:
        _run(args, is_bare=args == ["daemon"])


def _run(args: list[str], is_bare: bool) -> None:
    from pactive_cli import interpreter

    with interpreter.tuned():
        from pactive_cli.output import reporting_errors

        with reporting_errors(args):
            if is_bare and args == ["daemon"]:
                from pactive_cli.daemon import run_daemon

                interpreter.imports_done()
                run_daemon()
            elif is_bare:
                from pactive_cli.sending import tick

                interpreter.imports_done()
                tick()
            else:
                interpreter.skip_translations()
                from pactive_cli.program import run

                run(args)


def _skips_tick() -> bool:
    from pactive_core.ledger import cache
    from pactive_core.ledger.root import Root

    try:
        return cache.skip_tick(Root(), time.time())
    except OSError:
        return False  # The full tick meets the same fault, and names it.


def _starts_a_host(first: str) -> bool:
    from pactive_cli.commands import MODULES

    if first.startswith("-"):
        return first.partition("=")[0] in ("--assistant", "--print-plan")
    return first not in MODULES
