import os
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from pactive_core import LedgerBusy, Pactive
from pactive_core.ledger import posix
from pactive_core.ledger.files import file_storage
from support.agents import program
from support.histories import files_in, prompts

# The clock is read under the lock, so a clock is the way for a user's code to run there.
HOLDER = """
    import os, subprocess, sys
    from datetime import UTC, datetime
    from pactive_core import Pactive

    def clock():
        if armed:
            start_child()
            print("holding", flush=True)
            sys.stdin.read()
        return datetime(2027, 1, 1, tzinfo=UTC)

    def fork():
        ready, told = os.pipe()
        if os.fork() == 0:
            os.write(told, b"!")
            sys.stdin.read()
            os._exit(0)
        os.read(ready, 1)

    start_child = {
        "none": lambda: None,
        "fork": fork,
        "exec": lambda: subprocess.Popen(["cat"], close_fds=False),
    }[sys.argv[2]]
    armed = False
    p = Pactive(sys.argv[1], clock=clock)
    p.tasks.schedule("before", "1h")
    armed = True
    p.tasks.schedule("never written", "1h")
"""


@pytest.fixture
def holder(root, tmp_path, monkeypatch):
    """Starts a process that stops in the middle of a change. Its children end with its stdin."""
    monkeypatch.setattr(file_storage, "LOCK_WAIT_SECONDS", 0.2)

    @contextmanager
    def start(child="none"):
        python, _, script = program(tmp_path, HOLDER)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([python, script, root, child], **pipes) as process:
            try:
                assert process.stdout.readline() == b"holding\n"
                yield process
            finally:
                process.kill()

    return start


def test_a_frozen_holder_gives_a_clear_error_after_a_bounded_wait(p, root, holder):
    with holder() as process:
        process.send_signal(signal.SIGSTOP)
        files, began = files_in(root), time.monotonic()

        with pytest.raises(LedgerBusy, match=r"lock on .*state.*frozen"):
            p.tasks.schedule("x", "1h")

        assert time.monotonic() - began >= 0.2
        assert files_in(root) == files
        assert prompts(p) == ["before"]


@pytest.mark.parametrize("child", ["none", "fork", "exec"])
def test_a_killed_holder_blocks_nobody_though_its_child_lives_on(p, holder, child):
    with holder(child) as process:
        with pytest.raises(LedgerBusy):
            p.tasks.schedule("too soon", "1h")
        process.kill()
        process.wait()

        p.tasks.schedule("after", "1h")

        assert prompts(p) == ["before", "after"]
        if child != "none":
            os.write(process.stdin.fileno(), b"this needs a reader")


FORKING_USER = """
    import os, sys
    from pactive_core import Pactive

    p = Pactive(sys.argv[1])
    p.tasks.schedule("before", "1h")
    pid = os.fork()
    for number in range(20):
        p.tasks.schedule(f"{bool(pid)} {number}", "1h")
    if pid:
        os.waitpid(pid, 0)
        print(len({task.id for task in p.tasks.list()}), p.ledger.verify().ok)
"""


def test_a_parent_and_its_forked_child_both_go_on_writing(root, tmp_path):
    python, _, script = program(tmp_path, FORKING_USER)

    assert subprocess.check_output([python, script, root], timeout=60) == b"41 True\n"


def test_a_writer_keeps_waiting_while_others_take_turns_at_the_lock(p, root, monkeypatch):
    p.tasks.schedule("first", "1h")
    other, acquire, turns = Pactive(root, clock=p.now), posix.Lock.try_acquire, ["a", "b", "c"]

    def lose_to_the_other(lock, timeout):
        if not turns:
            return acquire(lock)
        with monkeypatch.context() as free:
            free.setattr(posix.Lock, "try_acquire", acquire)
            free.setattr(posix.Lock, "acquire", lambda lock, timeout: acquire(lock))
            other.tasks.schedule(turns.pop(0), "1h")
        return False

    monkeypatch.setattr(posix.Lock, "try_acquire", lambda lock: False)
    monkeypatch.setattr(posix.Lock, "acquire", lose_to_the_other)
    p.tasks.schedule("last", "1h")

    assert sorted(prompts(p)) == ["a", "b", "c", "first", "last"]
