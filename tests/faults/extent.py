"""Seeded samples by default, and every case with PACTIVE_TEST_FAULTS=all."""

import os
import random
import subprocess
import sys
from pathlib import Path

EVERY_CASE = os.environ.get("PACTIVE_TEST_FAULTS") == "all"


def sample(cases, size, seed=0):
    cases = list(cases)
    if EVERY_CASE or size >= len(cases):
        return cases
    return [cases[index] for index in sorted(random.Random(seed).sample(range(len(cases)), size))]


def run_module(name, *args, before=()):
    """Run a module of this folder as a program, which fails by its exit code."""
    env = os.environ | ({"PACTIVE_TEST_FAULTS": "all"} if EVERY_CASE else {})
    command = [*before, sys.executable, "-m", f"faults.{name}", *map(str, args)]
    done = subprocess.run(command, cwd=Path(__file__).parent.parent, env=env, check=False)
    assert done.returncode == 0
