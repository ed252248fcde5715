"""Times every feature on one state root, in each way that it is called, and prints that as JSON.

It runs in pactive's environment: python -m ways STATE_ROOT [PATTERN]
"""

import json
import re
import sys
from pathlib import Path

from ways import calls, hosts
from ways.bench import Bench, typical_ms

bench, wanted = Bench(Path(sys.argv[1])), "".join(sys.argv[2:])
ways = {
    "command": calls.commands,
    "library": calls.library,
    "hook": hosts.hook,
    "bridge": hosts.bridge,
    "MCP": hosts.mcp,
}
figures = {
    way: {
        work.name: typical_ms(work)
        for work in works(bench)
        if re.search(wanted, f"{way} {work.name}")
    }
    for way, works in ways.items()
}
print(json.dumps(figures))
