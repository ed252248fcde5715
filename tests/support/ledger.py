"""Looks at a state root as an outsider does: through the file, and not through the library."""

import json
import re
import time
from zlib import crc32

PATIENCE = 120
"""Seconds. Only a test that fails waits so long, so it is enough for the busiest machine."""


def events(root, *types):
    """The ledger's whole lines, or only those of the given types."""
    path = root / "ledger.jsonl"
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    found = (json.loads(unsealed(line)) for line in lines)
    return [event for event in found if not types or event["type"] in types]


def unsealed(lines):
    """The lines without their checksums."""
    return re.sub(rb'(?m),"crc":"[0-9a-f]{16}"}$', b"}", lines)


def sealed(lines, before=b""):
    """The lines with fresh checksums, as the manual defines them, to follow the bytes `before`."""
    crc, result = crc32(before), []
    for line in unsealed(lines).split(b"\n")[:-1]:
        start = b'%s,"crc":"%08x' % (line[:-1], crc)
        result.append(b'%s%08x"}\n' % (start, crc32(start, crc)))
        crc = crc32(result[-1], crc)
    return b"".join(result)


def wait_for(condition, timeout=PATIENCE):
    """The condition's value, once it is true. A long wait looks less often, to spare the CPU."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < timeout, "the condition did not come true in time"
        time.sleep(min(0.002 + waited / 20, 0.1))
    return value
