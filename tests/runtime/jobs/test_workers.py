"""The executor, and the list that holds jobs until they start."""

import threading

import pytest

from pactive_core.runtime.dispatch.workers import Job, Workers, pending_jobs
from support.ledger import PATIENCE, wait_for


class Call(Job):
    def __init__(self, work, timeout=PATIENCE):
        self.work, self.timeout, self.told = work, timeout, []

    def run(self):
        self.work()

    def on_timeout(self):
        self.told.append("timeout")

    def discard(self):
        self.told.append("discard")


def test_a_job_that_hangs_times_out_and_holds_up_no_other():
    workers, never, ran = Workers(), threading.Event(), threading.Event()
    workers.start(hung := Call(never.wait, timeout=0.05))
    workers.start(quick := Call(ran.set))

    workers.wait_for(Call)
    never.set()

    assert (hung.told, quick.told, ran.is_set(), workers.jobs) == (["timeout"], [], True, [])


@pytest.mark.parametrize("keep_faults", [True, False])
def test_a_fault_is_kept_for_the_caller_or_else_printed(monkeypatch, keep_faults):
    printed = []
    monkeypatch.setattr(threading, "excepthook", lambda raised: printed.append(raised.exc_value))
    workers = Workers(keep_faults=keep_faults)

    workers.start(Call(lambda: 1 / 0))
    workers.wait_for(Call)

    wait_for(lambda: workers.faults or printed)
    assert (len(workers.faults), len(printed)) == ((1, 0) if keep_faults else (0, 1))


def test_a_fault_discards_only_the_jobs_that_have_not_started():
    first, second = Call(lambda: 1 / 0), Call(lambda: None)

    def run_both():
        with pending_jobs() as pending:
            pending += first, second
            pending.pop(0).run()

    with pytest.raises(ZeroDivisionError):
        run_both()

    assert (first.told, second.told) == ([], ["discard"])
