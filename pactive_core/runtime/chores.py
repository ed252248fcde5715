"""The stored commands that a round asks for besides turns: a run's tests, and notifications.

A chore is made under the ledger's lock, and holds a lock of its own until it has reported. So
one process does it, however many race.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from threading import Thread

from pactive_core.errors import PactiveError
from pactive_core.ledger.custody import Custody, LiveFile, is_held, stop_command
from pactive_core.ledger.files import read_answer
from pactive_core.ledger.store import Store
from pactive_core.model import checks, notices
from pactive_core.model.change import Change
from pactive_core.model.checks import TestResult
from pactive_core.model.slices.assistants import StoredCommand
from pactive_core.model.slices.notices import Noticed
from pactive_core.model.slices.runs import Answered, Reserved
from pactive_core.model.slices.tasks import Tests

Commit = Callable[[Callable[[Change], None]], None]

NOTIFY_SECONDS = 60


class Chore(ABC):
    patience: float
    """The longest that it can take."""
    _live: LiveFile

    def perform(self, commit: Commit) -> None:
        try:
            self._perform(commit)
        finally:
            self.end()

    def end(self) -> None:
        self._live.end()

    def stop(self) -> None:  # noqa: B027
        """Its process is about to exit."""

    @abstractmethod
    def _perform(self, commit: Commit) -> None: ...


@contextmanager
def gathering() -> Iterator[list[Chore]]:
    """Around the change that makes them: if it fails, they are given up."""
    made: list[Chore] = []
    try:
        yield made
    except BaseException:
        for chore in made:
            chore.end()
        raise


def due(
    store: Store, change: Change, reserved: Iterable[tuple[Reserved, Tests]] = ()
) -> Iterator[Chore]:
    """The tests that the round reserved or a turn's end asks for, and all else that is due."""
    state = change.state
    with store.writing():
        for reservation, tests in (*reserved, *checks.reserve_done_tests(change)):
            yield _RunTests(store, reservation, tests, state.name_of(reservation.assistant_id))
        by_command: dict[str, list[Noticed]] = {}
        for notice in notices.next_in_line(state):
            if notices.due_at(notice, change.now) <= change.now:
                owner = notice.raised.assistant_id
                by_command.setdefault(owner if owner in state.notify else "", []).append(
                    notice.raised
                )
        for owner, raised in by_command.items():
            name = f"notify-{owner.rpartition('#')[2]}"
            if owner in state.notify and not is_held(store.root, name):
                yield _Notify(store, name, state.notify[owner], raised)
        if any(source.undecided or source.replies for source in state.sources.values()):
            from pactive_core.runtime import source_chores

            yield from source_chores.due(store, change)


def work_off(store: Store, chores: list[Chore]) -> None:
    """Do these, and all that they lead to, before returning."""
    while chores:
        try:
            while chores:
                chores.pop(0).perform(store.change)
        finally:
            for chore in chores:
                chore.end()
        with gathering() as chores:
            store.change(lambda change: chores.extend(due(store, change)))


def start(store: Store, chores: list[Chore]) -> None:
    """Do these in the background. Each one's report wakes whoever watches the ledger."""

    def perform(chore: Chore) -> None:
        with suppress(PactiveError):  # The caller's next call meets the same fault.
            work_off(store, [chore])

    for chore in chores:
        Thread(target=perform, args=(chore,), name="pactive-chore").start()


def run_stored(
    command: StoredCommand,
    stdin: str,
    marks: Mapping[str, str],
    seconds: float,
    started: Callable[[int], None] = lambda pid: None,
) -> TestResult:
    from pactive_core.runtime import runner

    def may_go_on(pid: int) -> bool:
        started(pid)
        return True

    done = runner.run(command, stdin, marks, seconds, may_go_on)
    stderr = "it printed too much" if done.cut == "output-limit" else done.stderr
    return TestResult(done.exit_code, done.stdout, stderr, done.cut == "timeout")


def fault_of(result: TestResult) -> str | None:
    if result.exit_code == 0:
        return None
    said = (result.stderr.strip() or result.stdout.strip())[-checks.STDERR_CHARACTERS :]
    ended = (
        "it timed out" if result.timed_out else result.exit_code and f"it exits {result.exit_code}"
    )
    return ": ".join(filter(None, (ended or "", said)))


class _RunTests(Chore):
    def __init__(self, store: Store, reserved: Reserved, tests: Tests, assistant: str) -> None:
        self._live = self._custody = Custody(store.root, reserved)
        self._root, self._reserved, self._tests = store.root, reserved, tests
        self._stopped = False
        self._seconds = (reserved.deadline - reserved.at).total_seconds()
        self.patience = 2 * self._seconds + 15
        self._marks = {
            "PACTIVE_STATE_DIR": store.root.path,
            "PACTIVE_ASSISTANT": assistant,
            "PACTIVE_RUN_ID": reserved.run_id,
        }

    def stop(self) -> None:
        """Nothing is reported, so a later round runs the tests again."""
        self._stopped = True
        stop_command(self._root, self._reserved)

    def _perform(self, commit: Commit) -> None:
        done = self._run(self._tests.done)
        check = self._run(self._tests.check) if done is None or done.exit_code else None

        def record(change: Change) -> None:
            checks.record_results(change, self._reserved, self._tests, done, check)

        if not self._stopped:
            commit(record)

    def _run(self, command: StoredCommand | None) -> TestResult | None:
        if command is None or self._stopped:
            return None
        return run_stored(command, "", self._marks, self._seconds, self._custody.note_command)


class _Notify(Chore):
    """One command's notices, in order, until one fails."""

    def __init__(
        self, store: Store, name: str, command: StoredCommand, raised: list[Noticed]
    ) -> None:
        self._live = LiveFile(store.root, name)
        self._store, self._command, self._raised = store, command, raised
        self.patience = len(raised) * (NOTIFY_SECONDS + 5)

    def _perform(self, commit: Commit) -> None:
        for index, notice in enumerate(self._raised):
            text = self._text_of(notice)
            fault = send(self._store, self._command, notice.kind, text, self._live.note_command)
            # After a time-out the rest count as tried too, or each would hold this process as long.
            tried = self._raised[index:] if fault and fault.startswith("it timed out") else [notice]

            def record(
                change: Change, tried: list[Noticed] = tried, fault: str | None = fault
            ) -> None:
                for each in tried:
                    notices.record_attempt(change, each, fault)

            commit(record)
            if len(tried) > 1:
                return

    def _text_of(self, notice: Noticed) -> str:
        if notice.answer_of is None:
            return notice.text
        return f"{notice.text}\n\n{answer_of(self._store, notice.answer_of)}"


def answer_of(store: Store, run_id: str) -> str:
    with store.read():
        answer = store.history.last(Answered, run_id, run_id=run_id)
    whole = answer and answer.file and read_answer(store.root, answer.file)
    return whole or (answer.text if answer else "")


def send(
    store: Store,
    command: StoredCommand,
    kind: str,
    text: str,
    started: Callable[[int], None] = lambda pid: None,
) -> str | None:
    """Returns what went wrong."""
    marks = {"PACTIVE_STATE_DIR": store.root.path, "PACTIVE_NOTICE": kind}
    result = run_stored(command, f"{text}\n", marks, NOTIFY_SECONDS, started)
    return fault_without_tokens(result, command)


def fault_without_tokens(result: TestResult, command: StoredCommand) -> str | None:
    if result.exit_code == 0:
        return None
    stdout, stderr = (_without_tokens(each, command) for each in (result.stdout, result.stderr))
    return fault_of(result._replace(stdout=stdout, stderr=stderr))


def _without_tokens(text: str, command: StoredCommand) -> str:
    """A token is mostly part of a URL under a harmless name, and errors quote parts of URLs."""
    from pactive_core.runtime.stored_commands import read_env_file

    with suppress(OSError, PactiveError):  # Then the command did not start.
        for name, value in read_env_file(command).items():
            for word in sorted(re.findall(r"[\w-]{8,}", value), key=len, reverse=True):
                text = text.replace(word, f"[{name}]")
    return text
