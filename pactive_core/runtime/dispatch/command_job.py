"""Jobs that run a stored command: the base class, and the job that runs a task's checks."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from math import inf

from msgspec.structs import replace

from pactive_core.ledger import posix
from pactive_core.ledger.liveness import Work
from pactive_core.ledger.outage import commit_when_back
from pactive_core.ledger.store import Commit, Store
from pactive_core.model.events.runs import Answered, Reserved
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.events.tasks import Checks
from pactive_core.model.runs import checks
from pactive_core.model.runs.finished import Finished
from pactive_core.model.state import State
from pactive_core.model.text.limits import harmless
from pactive_core.runtime.context import variables
from pactive_core.runtime.dispatch import inputs
from pactive_core.runtime.dispatch.workers import Job, JobScope
from pactive_core.runtime.process import runner
from pactive_core.runtime.process.stored_command import for_here

_START_SECONDS = 10
_REPORT_SECONDS = 15
"""How long a job has to stop its command and report, after the command's own timeout."""


class Stopped(Exception):
    """Ends a job that is to report nothing."""


class CommandJob(Job):
    """A job that runs stored commands.

    It is made under the ledger's lock, and holds its liveness lock until it has reported. So one
    process runs it, however many race. Each command gets `env`, and `seconds` to end.
    """

    def __init__(self, scope: JobScope, work: Work, env: Mapping[str, str], seconds: float) -> None:
        self._store, self._env = scope.store, env
        self._commit: Commit = partial(commit_when_back, scope.store, scope.commit, self._may_wait)
        self._seconds, self.timeout = seconds, seconds + _REPORT_SECONDS
        self._lock = scope.store.liveness.hold(work)
        self._pid: int | None = None
        self._is_running = self._stopped = False

    def run(self) -> None:
        try:
            with suppress(Stopped):
                self._perform()
        finally:
            self.discard()

    def discard(self) -> None:
        self._lock.release()

    def stop(self) -> None:
        """Stop the command. Nothing is reported, so the next round finds it as after a crash."""
        self._stopped = True
        # A command that has only just started runs before its thread has the pid.
        posix.wait_until(lambda: self._pid is not None or not self._is_running, _START_SECONDS)
        if pid := self._pid:
            runner.stop(pid, self._env)

    @abstractmethod
    def _perform(self) -> None:
        """Call `_run_command`, and give the result to `_commit`."""

    def _run_command(
        self,
        command: StoredCommand,
        stdin: str = "",
        more_env: Mapping[str, str] = {},
        seconds: float | None = None,
    ) -> Finished:
        self._is_running, env = True, {**self._env, **more_env}
        command, seconds = self._as_run_here(command), seconds or self._seconds
        try:
            if not self._stopped:
                result = run_stored(self._store, command, stdin, env, seconds, self._started)
        finally:
            self._pid, self._is_running = None, False
        if self._stopped:
            raise Stopped
        return result

    def _may_wait(self) -> bool:
        """Keep the job for as long as the database is lost, unless it is stopped."""
        self.timeout = inf
        self._lock.renew()
        return not self._stopped

    def _as_run_here(self, command: StoredCommand) -> StoredCommand:
        return command

    def _started(self, pid: int) -> bool:
        self._lock.write_command(pid, self._env)
        self._pid = pid
        return True


class CheckJob(CommandJob):
    """Runs a task's done test and then, unless that passes, its other checks."""

    def __init__(self, scope: JobScope, reserved: Reserved, tests: Checks, state: State) -> None:
        assistant = state.name_of(reserved.assistant_id)
        env = variables(scope.store, assistant=assistant, run_id=reserved.run_id)
        seconds = (reserved.deadline - reserved.at).total_seconds()
        super().__init__(scope, reserved, env, seconds)
        self.timeout += 2 * seconds  # It may run three commands.
        self._reserved, self._tests = reserved, tests
        task = state.tasks.get(reserved.task_id or "")
        self._seen = task.seen.output if task and task.seen else ""
        commands = (*tests.commands, state.settings_of(state.runs[reserved.run_id]).setup)
        self._env_here = {
            each.machine_id: for_here(state, reserved.assistant_id, each).env
            for each in commands
            if each and not state.machines.is_ours(each)
        }

    def _as_run_here(self, command: StoredCommand) -> StoredCommand:
        return replace(command, env=self._env_here.get(command.machine_id, command.env))

    def _perform(self) -> None:
        tests = self._tests
        done = self._run_command(tests.done) if tests.done else None
        results = checks.Results(done)
        results = results if results.ending else self._look_for_work(results)
        self._commit(lambda change: checks.record_results(change, self._reserved, tests, results))

    def _look_for_work(self, found: checks.Results, seconds: float | None = None) -> checks.Results:
        """Add the check, `--on-change` and the prompt file in turn, until one ends the run."""
        tests = self._tests
        if tests.check:
            found = replace(found, check=self._run_command(tests.check, seconds=seconds))
        if tests.on_change and not found.ending:
            from pactive_core.model.text.diffs import difference

            watched = inputs.within_limit(self._run_command(tests.on_change, seconds=seconds))
            changes = difference(self._store.secrets.mask()(self._seen), watched.stdout)
            watched = replace(watched, stdout=changes.seen)
            found = replace(found, on_change=watched, difference=changes.diff)
        if tests.prompt_file and not found.ending:
            found = replace(found, prompt_file=inputs.read_prompt(tests.prompt_file))
        return found


def run_stored(
    store: Store,
    command: StoredCommand,
    stdin: str,
    env: Mapping[str, str],
    timeout: float,
    on_start: Callable[[int], bool] = lambda pid: True,
) -> Finished:
    """Run a job's command, with the secrets that the store knows masked in its output."""
    result = runner.run(command, stdin, env, timeout, on_start, secrets=store.secrets)
    return replace(result, stderr="it printed too much") if result.cut == "output-limit" else result


def fault_of(result: Finished) -> str | None:
    """Say what went wrong with the command. None if it exited 0."""
    if result.exit_code == 0:
        return None
    said = (result.stderr.strip() or result.stdout.strip())[-checks.STDERR_CHARACTERS :]
    ended = (
        "it timed out" if result.timed_out else result.exit_code and f"it exits {result.exit_code}"
    )
    return ": ".join(filter(None, (ended or "", said)))


def to_post(store: Store, text: str) -> str:
    """Make the text safe for a notify or reply command. A secret may be newer than the text."""
    return harmless(store.secrets.mask()(text))


def answer_of(store: Store, run_id: str) -> str:
    """Return the run's whole answer, also if that is kept in a file."""
    with store.read():
        history = store.history
    answer = history.last_step(Answered, run_id)  # Other threads need not wait for the index.
    whole = answer and answer.file and store.storage.read_answer(answer.file)
    return whole or (answer.text if answer else "")
