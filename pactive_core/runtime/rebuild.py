"""Has a long replay, or the step from format 1, done by a process of its own."""

import subprocess
import sys
import threading
import time
from contextlib import suppress

import msgspec

from pactive_core.errors import LedgerError
from pactive_core.ledger import cache, replay_lock
from pactive_core.ledger.store import Store
from pactive_core.runtime.process.child_environment import child_environment

_PROGRAM = "import sys, pactive_core; pactive_core.Pactive(sys.argv[1]).prepare()"
_RETRY_SECONDS = 60


def run(store: Store) -> None:
    """Do the work here. A failure is kept for `start`, since no one may see this process."""
    try:
        store.prepare()
    except LedgerError as error:
        failure = store.root.ledger_version(), time.time(), error.cause, error.next_step
        cache.save(store.root, "failure", msgspec.json.encode(failure))
        raise


def start(store: Store) -> None:
    """Start the process, unless one is at work. If the last one has just failed, raise why."""
    if store.storage.has_long_writer() or replay_lock.is_under_way(store.root):
        return
    if failure := cache.load(store.root, "failure"):
        version, at, cause, next_step = msgspec.json.decode(failure)
        if version == store.root.ledger_version() and abs(time.time() - at) < _RETRY_SECONDS:
            raise LedgerError(cause, next_step)
    if not store.storage.connects_without_password():  # No other process is given that.
        threading.Thread(target=_run_beside, args=(store,), daemon=True).start()
        return
    # The shell ends at once, so the process is no child of a host that waits for its children.
    argv = ["/bin/sh", "-c", '"$@" &', "sh", sys.executable, "-P", "-c", _PROGRAM, store.root.path]
    null = subprocess.DEVNULL
    with store.writing():
        env = child_environment()
        subprocess.call(argv, env=env, stdin=null, stdout=null, stderr=null, start_new_session=True)


def _run_beside(store: Store) -> None:
    """Do the work on a store of its own, so that the caller's is not held up."""
    with suppress(LedgerError):  # `run` has kept it.
        run(Store(store.storage, store.schema, None, None))
