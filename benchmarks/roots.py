"""The state roots that are measured, and pactive's command on them."""

import shutil
from functools import cache

from environments import WORK, bin_of, side
from timing import Job

SCRATCH = WORK / "scratch"
HISTORY_EVENTS = 1_000_000


@cache
def history():
    """A state root with a million events, and nothing live."""
    Job(side("pactive", "history", SCRATCH / "history", HISTORY_EVENTS)).run()
    return SCRATCH / "history"


def with_tasks(root, tasks, *, aged=False, target="cat"):
    if aged:
        shutil.copytree(history(), root)
    Job(side("pactive", "fill", root, tasks, target)).run()
    return root


def pactive(root, *args, **env):
    env = {"PACTIVE_STATE_DIR": str(root), "HOME": str(SCRATCH / "home"), **env}
    return Job([str(bin_of("pactive") / "pactive"), *map(str, args)], env)
