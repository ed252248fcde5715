"""The bridge's loop: it wakes for a line on stdin, a change of the ledger, or a time."""

import os
import signal
import sys

import msgspec

from pactive_adapters.bridge.bridge import Bridge
from pactive_core import Pactive

LONGEST_LINE = 64 * 1024 * 1024


def serve() -> None:
    """Serve until stdin ends, as it does when the host has gone, also if it was killed."""
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is meant for the host.
    pactive = Pactive()
    bridge, watch = Bridge(pactive, _send), pactive.sessions.watch()
    unfinished = bytearray()
    try:
        while True:
            watch.mark()
            if not watch.wait(bridge.step(), readable=[0]):
                continue
            chunk = os.read(0, 1024 * 1024)
            if not chunk:
                return
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                if line := (bytes(unfinished) + end).strip():
                    bridge.receive(line)
                unfinished.clear()
            if len(unfinished) < LONGEST_LINE:  # A longer line is cut, and so refused.
                unfinished += rest
    finally:
        bridge.close()


def _send(message: dict[str, object]) -> None:
    rest = memoryview(msgspec.json.encode(message) + b"\n")
    try:
        while rest:
            rest = rest[os.write(1, rest) :]
    except BrokenPipeError:
        pass  # The host has gone, and what it said last is still to be read.
