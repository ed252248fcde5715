"""Runs a task's check and its done test."""

from pactive_core.ledger.liveness import Custody
from pactive_core.ledger.store import Commit, Store
from pactive_core.model.events.assistants import StoredCommand
from pactive_core.model.events.runs import Reserved
from pactive_core.model.events.tasks import Tests
from pactive_core.model.runs import checks
from pactive_core.model.runs.checks import TestResult
from pactive_core.runtime.dispatch.job import Job


class RunTests(Job):
    def __init__(self, store: Store, reserved: Reserved, tests: Tests, assistant: str) -> None:
        self._live = Custody(store.root, reserved)
        self._store, self._reserved, self._tests = store, reserved, tests
        self._seconds = (reserved.deadline - reserved.at).total_seconds()
        self.patience = 2 * self._seconds + 15
        self._marks = {
            "PACTIVE_STATE_DIR": store.root.path,
            "PACTIVE_ASSISTANT": assistant,
            "PACTIVE_RUN_ID": reserved.run_id,
        }

    def _perform(self, commit: Commit) -> None:
        done = self._test(self._tests.done)
        check = self._test(self._tests.check) if done is None or done.exit_code else None
        commit(lambda c: checks.record_results(c, self._reserved, self._tests, done, check))

    def _test(self, command: StoredCommand | None) -> TestResult | None:
        return self._run(command, "", self._marks, self._seconds) if command else None
