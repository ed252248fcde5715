"""One hook call: `hook VARIANT HOST_PID`, with the host's event on stdin.

A hook never fails or stalls its host, and hands over a prompt only once its claim is in the ledger.
"""

import gc
import os
import signal
import sys

_SECONDS = 2.0


def _end_with(reply: bytes) -> None:
    try:
        signal.setitimer(signal.ITIMER_REAL, 0)
        sys.stdout.buffer.write(reply)
        sys.stdout.buffer.flush()
    finally:
        os._exit(0)


def _on_timeout(reply: bytes) -> None:
    """Set the reply for when time runs out. Like `kill -9`, that is safe for the ledger."""
    signal.signal(signal.SIGALRM, lambda number, frame: _end_with(reply))


def main() -> None:
    gc.disable()
    _on_timeout(b"")
    signal.setitimer(signal.ITIMER_REAL, _SECONDS)
    try:
        from pactive_adapters.hooks.events import reply_to
        from pactive_adapters.hooks.variants import VARIANTS
        from pactive_core.adapter import show_commands

        show_commands()
        variant, pid = VARIANTS[sys.argv[1]], int(sys.argv[2])
        _end_with(reply_to(variant, pid, sys.stdin.buffer.read(), _on_timeout))
    except Exception as error:  # noqa: BLE001 - exit 2 would block the person's prompt
        sys.stderr.write(f"pactive: {type(error).__name__}: {error}\n")
        sys.stderr.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
