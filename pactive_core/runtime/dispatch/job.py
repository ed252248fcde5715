"""A stored command that a round asks for besides turns.

A chore is made under the ledger's lock, and holds a lock of its own until it has reported. So
one process does it, however many race.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress

from pactive_core.ledger import posix
from pactive_core.ledger.files import read_answer
from pactive_core.ledger.liveness import LiveFile
from pactive_core.ledger.store import Commit, Store
from pactive_core.model.events.assistants import StoredCommand
from pactive_core.model.events.runs import Answered
from pactive_core.model.runs import checks
from pactive_core.model.runs.checks import TestResult
from pactive_core.model.text.limits import harmless

_START_SECONDS = 10


class _Stopped(Exception):
    pass


class Job(ABC):
    patience: float
    """The longest that it can take."""
    _store: Store
    _live: LiveFile
    _pid: int | None = None
    _marks_in_use: Mapping[str, str] = {}
    _is_running = _stopped = False

    def perform(self, commit: Commit) -> None:
        try:
            with suppress(_Stopped):
                self._perform(commit)
        finally:
            self.end()

    def end(self) -> None:
        self._live.end()

    def stop(self) -> None:
        """Its process is about to exit. It reports nothing, and is found as after a crash."""
        self._stopped = True
        # A command that has only just started runs before its thread has the pid.
        posix.wait_until(lambda: self._pid is not None or not self._is_running, _START_SECONDS)
        if pid := self._pid:
            from pactive_core.runtime.process import runner

            runner.stop(pid, self._marks_in_use)

    @abstractmethod
    def _perform(self, commit: Commit) -> None: ...

    def _run(
        self, command: StoredCommand, stdin: str, marks: Mapping[str, str], seconds: float
    ) -> TestResult:
        self._is_running, self._marks_in_use = True, marks
        try:
            if not self._stopped:
                result = run_stored(self._store, command, stdin, marks, seconds, self._started)
        finally:
            self._pid, self._is_running = None, False
        if self._stopped:
            raise _Stopped
        return result

    def _started(self, pid: int) -> None:
        self._live.note_command(pid, self._marks_in_use)
        self._pid = pid


def run_stored(
    store: Store,
    command: StoredCommand,
    stdin: str,
    marks: Mapping[str, str],
    seconds: float,
    started: Callable[[int], None] = lambda pid: None,
) -> TestResult:
    from pactive_core.runtime.process import runner

    def may_go_on(pid: int) -> bool:
        started(pid)
        return True

    done = runner.run(command, stdin, marks, seconds, may_go_on, secrets=store.secrets)
    stderr = "it printed too much" if done.cut == "output-limit" else done.stderr
    timed_out, started_at_all = done.cut == "timeout", done.cut != "not-started"
    return TestResult(done.exit_code, done.stdout, stderr, timed_out, started_at_all)


def fault_of(result: TestResult) -> str | None:
    if result.exit_code == 0:
        return None
    said = (result.stderr.strip() or result.stdout.strip())[-checks.STDERR_CHARACTERS :]
    ended = (
        "it timed out" if result.timed_out else result.exit_code and f"it exits {result.exit_code}"
    )
    return ": ".join(filter(None, (ended or "", said)))


def to_post(store: Store, text: str) -> str:
    """The text as a notify or reply command gets it. A secret may be known only since it came."""
    return harmless(store.secrets.mask()(text))


def answer_of(store: Store, run_id: str) -> str:
    with store.read():
        answer = store.history.last(Answered, run_id, run_id=run_id)
    whole = answer and answer.file and read_answer(store.root, answer.file)
    return whole or (answer.text if answer else "")
