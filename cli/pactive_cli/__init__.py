"""The `pactive` command: parse, call the library, print. It holds no rules."""

import gc
import sys
import time


def main() -> None:
    """Run the command line. Cron's tick, a host's launch and the bridge skip importing click."""
    args = sys.argv[1:]
    if args == ["tick"] and not (sys.stderr and sys.stderr.isatty()):
        if not _skips_tick():
            _run(args, is_bare_tick=True)
    elif args == ["bridge"]:
        from pactive_adapters.bridge.serve import serve

        serve()
    elif args and _starts_a_host(args[0]):
        from pactive_cli.launcher import launch

        launch(args)
    else:
        _run(args, is_bare_tick=False)


def imports_done() -> None:
    """Turn the garbage collector on again. Imports make many objects and no garbage."""
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


def _run(args: list[str], is_bare_tick: bool) -> None:
    gc.disable()
    from pactive_cli.output import reporting_errors

    try:
        with reporting_errors(args):
            if is_bare_tick:
                from pactive_cli.sending import tick

                imports_done()
                tick()
            else:
                from pactive_cli.program import run

                run(args)
    finally:
        gc.freeze()  # What is left ends with the process, and needs no last collection.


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
