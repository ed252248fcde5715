"""Times pactive beside its peers: python3 benchmarks/run.py [--rounds N] [SUITE ...]"""

import argparse
import shutil
import sys
import time
from importlib import import_module

from roots import SCRATCH

# Each is imported at its turn, since a child's peak memory never reads lower than this process's.
SUITES = ("spine", "hermes", "turns", "live", "daemon", "foresight", "flood", "history")
SUITES += ("chat", "year", "features", "tokens", "outbox")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; else all")
parser.add_argument("--rounds", type=int, default=9, help="timings of each command (9)")
parser.add_argument("--keep", action="store_true", help="keep the state roots, to profile on them")
arguments = parser.parse_args()
if unknown := set(arguments.suites) - set(SUITES):
    parser.error(f"there is no suite {unknown.pop()}")

print("Installing each side and making its data; this takes a few minutes.", file=sys.stderr)
shutil.rmtree(SCRATCH, ignore_errors=True)
for name in sorted(arguments.suites or SUITES, key=SUITES.index):
    (SCRATCH / name).mkdir(parents=True)
    print(f"\n## {name}", flush=True)
    started = time.monotonic()
    import_module(name).measure(SCRATCH / name, arguments.rounds)
    print(f"({time.monotonic() - started:.0f} s)", file=sys.stderr)
if not arguments.keep:
    shutil.rmtree(SCRATCH)
