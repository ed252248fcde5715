"""One hook call: `hook FLAVOUR HOST_PID`, with the host's event on stdin.

It never fails or stalls its host. It prints a reply only once that is in the ledger.
"""

import gc
import os
import signal
import sys

_SECONDS = 2.0


def main() -> None:
    gc.disable()
    # Ending at any point is safe, as it is for `kill -9`.
    signal.signal(signal.SIGALRM, lambda number, frame: os._exit(0))
    signal.setitimer(signal.ITIMER_REAL, _SECONDS)
    try:
        from pactive_adapters.hooks.events import reply_to
        from pactive_adapters.hooks.flavours import FLAVOURS

        reply = reply_to(FLAVOURS[sys.argv[1]], int(sys.argv[2]), sys.stdin.buffer.read())
        signal.setitimer(signal.ITIMER_REAL, 0)
        sys.stdout.buffer.write(reply)
        sys.stdout.buffer.flush()
    except Exception as error:  # noqa: BLE001 - exit 2 would block the person's prompt
        sys.stderr.write(f"pactive: {type(error).__name__}: {error}\n")
        sys.stderr.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
