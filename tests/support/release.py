"""Version 0.1.0, as the repository's history has it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

COMMIT = "581083c"


def check_out(folder):
    """Write that version's code and manual into the folder, or skip the test."""
    git = ["git", "-C", Path(__file__).parent.parent.parent, "archive", COMMIT]
    paths = "README.md", "docs", "examples", "pactive_core", "adapters", "cli"
    archive = subprocess.run([*git, *paths], capture_output=True)
    if archive.returncode:
        pytest.skip("this checkout lacks the commit of 0.1.0")
    subprocess.run(["tar", "-xf", "-", "-C", folder], input=archive.stdout, check=True)
    return folder


def run_on(checkout, *args, **env):
    """Run Python with that version in the place of this one."""
    path = os.pathsep.join(map(str, (checkout, checkout / "adapters", checkout / "cli")))
    env = {**os.environ, "PYTHONPATH": path, **env}
    return subprocess.run([sys.executable, "-P", *args], env=env, capture_output=True, text=True)
