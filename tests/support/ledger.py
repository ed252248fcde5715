"""Looks at a state root as an outsider does: through the file, and not through the library."""

import json
import time


def events(root, *types):
    """The ledger's whole lines, or only those of the given types."""
    path = root / "ledger.jsonl"
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [event for event in map(json.loads, lines) if not types or event["type"] in types]


def wait_for(condition, timeout=30):
    """The condition's value, once it is true."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition did not come true in time"
        time.sleep(0.01)
    return value
