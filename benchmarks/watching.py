"""What a long-lived process holds and uses, from Linux's /proc."""

import os
import time
from pathlib import Path

WAITING_SECONDS = 60


def mib(pid):
    return (
        int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
    )


def open_files(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def cpu_ms_in_a_minute(pid):
    def used():
        return sum(
            int(f.read_text().split()[0]) for f in Path(f"/proc/{pid}/task").glob("*/schedstat")
        )

    before = used()
    time.sleep(WAITING_SECONDS)
    return (used() - before) / 1e6 * 60 / WAITING_SECONDS


def percentile(values, share):
    return sorted(values)[round(share * (len(values) - 1))]
