"""Prints the table of ratios: python3 benchmarks/run.py [--rounds N] [SUITE ...]"""

import argparse
import shutil
import sys
from importlib import import_module

import table
from roots import SCRATCH

# Each is imported at its turn, since a child's peak memory never reads lower than this process's.
SUITES = ("spine", "live", "daemon", "foresight")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; else all")
parser.add_argument("--rounds", type=int, default=21, help="timings of each command (21)")
parser.add_argument("--keep", action="store_true", help="keep the state roots, to profile on them")
arguments = parser.parse_args()
if unknown := set(arguments.suites) - set(SUITES):
    parser.error(f"there is no suite {unknown.pop()}")

print("Installing each side and making its data; this takes a few minutes.", file=sys.stderr)
table.header()
shutil.rmtree(SCRATCH, ignore_errors=True)
for name in arguments.suites or SUITES:
    (SCRATCH / name).mkdir(parents=True)
    import_module(name).measure(SCRATCH / name, arguments.rounds)
if not arguments.keep:
    shutil.rmtree(SCRATCH)
