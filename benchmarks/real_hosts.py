"""The real hosts and their scripted model, as the tests set them up."""

import os
import subprocess
import sys
from functools import cache

from environments import HERE, bin_of

# The tests' helpers, and the packages that they import, which pactive's environment has.
sys.path += map(str, [HERE.parent / "tests", *bin_of("pactive").parent.glob("lib/*/site-packages")])
from support.drivers.claude import claude_environment
from support.drivers.codex import codex_environment
from support.drivers.model import Model
from support.hosts import pi_environment
from support.ledger import wait_for

__all__ = ["Model", "environments", "hosts_folder", "hosts_path", "wait_for"]

environments = {"pi": pi_environment, "claude": claude_environment, "codex": codex_environment}


@cache
def hosts_folder():
    """Where the hosts are, which are installed if need be."""
    if not (hosts := os.environ.get("PACTIVE_TEST_HOSTS")):
        subprocess.run([HERE.parent / "scripts/install-hosts"], check=True, capture_output=True)
        hosts = HERE.parent / ".hosts"
    return str(hosts)


def hosts_path():
    return f"{hosts_folder()}/bin:{os.defpath}"
