"""Hermes Agent's side: fills its job store. The first job is named `own`."""

import sys

from cron.jobs import create_job, save_jobs

PROMPT = "Look at the build, and say what has changed since the last time. ".ljust(200, "x")


def fill(jobs):
    """Each `create_job` writes all jobs anew, so the others are copies."""
    own = create_job(PROMPT, "every 30d", name="own")
    save_jobs([own, *({**own, "id": f"{n:012x}", "name": f"job {n}"} for n in range(1, int(jobs)))])


globals()[sys.argv[1]](*sys.argv[2:])
