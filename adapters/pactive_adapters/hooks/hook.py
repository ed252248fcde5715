"""One hook call: `hook FLAVOUR HOST_PID`, with the host's event on stdin.

It never fails or stalls its host. It hands over a prompt only once its claim is in the ledger.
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


def _if_cut_off(reply: bytes) -> None:
    """Ending at any point is safe for the ledger, as it is for `kill -9`."""
    signal.signal(signal.SIGALRM, lambda number, frame: _end_with(reply))


def main() -> None:
    gc.disable()
    _if_cut_off(b"")
    signal.setitimer(signal.ITIMER_REAL, _SECONDS)
    try:
        from pactive_adapters.hooks.events import reply_to
        from pactive_adapters.hooks.variants import FLAVOURS

        flavour, pid = FLAVOURS[sys.argv[1]], int(sys.argv[2])
        _end_with(reply_to(flavour, pid, sys.stdin.buffer.read(), _if_cut_off))
    except Exception as error:  # noqa: BLE001 - exit 2 would block the person's prompt
        sys.stderr.write(f"pactive: {type(error).__name__}: {error}\n")
        sys.stderr.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
