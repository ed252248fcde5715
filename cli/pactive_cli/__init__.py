"""The `pactive` command: parse, call the library, print. It holds no rules."""

import gc
import sys
import time


def main() -> None:
    """Run the command line. An idle tick, a host's launch and the bridge skip importing click."""
    args = sys.argv[1:]
    if args == ["tick"] and not (sys.stderr and sys.stderr.isatty()):
        from pactive_core.ledger import cache
        from pactive_core.ledger.root import Root

        try:
            if cache.skip_tick(Root(), time.time()):
                return
        except OSError:
            pass  # The full tick meets the same fault, and names it.
    if args == ["bridge"]:
        from pactive_adapters.bridge.serve import serve

        serve()
    elif args and _starts_a_host(args[0]):
        from pactive_cli.launcher import launch

        launch(args)
    else:
        gc.disable()  # Imports make many objects and no garbage. `program` turns it on again.
        from pactive_cli.program import run

        run(args)


def _starts_a_host(first: str) -> bool:
    from pactive_cli.commands import MODULES

    if first.startswith("-"):
        return first.partition("=")[0] in ("--assistant", "--print-plan")
    return first not in MODULES
