"""Looks at a state root as an outsider does: through the file, and not through the library."""

import json
import time

PATIENCE = 120
"""Seconds. Only a test that fails waits so long, so it is enough for the busiest machine."""


def events(root, *types):
    """The ledger's whole lines, or only those of the given types."""
    path = root / "ledger.jsonl"
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [event for event in map(json.loads, lines) if not types or event["type"] in types]


def wait_for(condition, timeout=PATIENCE):
    """The condition's value, once it is true. A long wait looks less often, to spare the CPU."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < timeout, "the condition did not come true in time"
        time.sleep(min(0.002 + waited / 20, 0.1))
    return value
