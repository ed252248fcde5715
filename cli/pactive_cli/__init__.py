"""The `pactive` command: parse, call the library, print. It holds no rules."""

import gc
import sys
import time


def main() -> None:
    """Cron's usual tick has nothing to do, and ends here, before anything costly is imported."""
    if sys.argv[1:] == ["tick"] and not (sys.stderr and sys.stderr.isatty()):
        from pactive_core.ledger import hint
        from pactive_core.ledger.root import Root

        if hint.skip_tick(Root(), time.time()):
            return
    gc.disable()  # Imports make many objects and no garbage. `program` turns it on again.
    from pactive_cli.program import run

    run(sys.argv[1:])
