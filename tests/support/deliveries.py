"""Consumers of `deliveries()`, on a thread or in a process of their own."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import get_ident

from support.agents import lift_limits
from support.ledger import PATIENCE, wait_for

_TAKES_ONE = """
import sys
from pactive_core import Pactive

place = sys.argv[1]
p = Pactive(database=place) if "://" in place else Pactive(place)
for delivery in p.deliveries():
    break
print(delivery.id, flush=True)
print(p.outbox.answer(delivery, input()).steps[-1].type, flush=True)
"""


def with_users(p, count):
    """Add assistants `u0`, `u1` and so on, with no limits, and give each a task that is due."""
    lift_limits(p)
    for number in range(count):
        user = p.assistants.add(f"u{number}", confirm=True)
        p.tasks.schedule(f"for u{number}", "now", assistant=user)


@contextmanager
def waiting(deliveries, most=1):
    """Ask for a batch on a thread. Yield what returns it, once the thread has gone to sleep."""
    with ThreadPoolExecutor(1) as pool:
        try:
            thread = pool.submit(get_ident).result()
            batch = pool.submit(deliveries.next_batch, most)
            wait_for(lambda: batch.done() or is_asleep(thread))
            assert not batch.done(), batch.result()
            yield lambda timeout=PATIENCE: batch.result(timeout)
        finally:
            if not batch.done():
                deliveries.stop()


def is_asleep(thread_id):
    """Whether a take waits for a run, or pauses between two tries of a lost database."""
    innermost = sys._current_frames()[thread_id].f_code.co_name
    return innermost == "when_back" or is_in(thread_id, "sleep", "wakeups.py")


def is_in(thread_id, function, file):
    """Whether the thread is inside that function now."""
    frame = sys._current_frames().get(thread_id)
    while frame and not (
        frame.f_code.co_name == function and frame.f_code.co_filename.endswith(file)
    ):
        frame = frame.f_back
    return frame is not None


@contextmanager
def in_a_turn(place, env=None):
    """Yield a process that has taken a run and left its loop, and that run's id.

    It answers with its first line of input, and prints the type of the run's last step.
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", _TAKES_ONE, str(place)], env=env, **pipes
    ) as worker:
        try:
            yield worker, worker.stdout.readline().strip()
        finally:
            worker.kill()
