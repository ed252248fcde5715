"""The state roots that are measured, and pactive's command on them."""

import json
import shutil
from functools import cache

from environments import WORK, bin_of, side
from timing import Job

SCRATCH = WORK / "scratch"
HISTORY_EVENTS = 1_000_000


@cache
def history(events=HISTORY_EVENTS):
    """A state root with that many events, and no live task. A million make fourteen months."""
    Job(side("pactive", "history", root := SCRATCH / f"history-{events}", events)).run()
    return root


@cache
def year():
    """A state root after a year of use, and that year's figures."""
    return SCRATCH / "lived", json.loads(Job(side("pactive", "year", SCRATCH / "lived")).run())


def copy(original, root):
    """Copy a state root, such that the copy is not paused as a restored one."""
    shutil.copytree(original, root)
    Job(side("pactive", "as_original", root)).run()
    return root


def with_tasks(root, tasks, *, aged=False, target="cat", characters=200, when=""):
    if aged:
        pactive(copy(history(), root), "runs").run()  # A copy builds its own index.
    Job(side("pactive", "fill", root, tasks, characters, when)).run()
    if target:
        pactive(root, "assistant", "bind", "default", "--command", target, "--confirm").run()
        pactive(root, "tick").run()
    return root


def pactive(root, *args, **env):
    env = {"PACTIVE_STATE_DIR": str(root), "HOME": str(SCRATCH / "home"), **env}
    return Job([str(bin_of("pactive") / "pactive"), *map(str, args)], env)
