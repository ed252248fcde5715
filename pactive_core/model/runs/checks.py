"""A task's checks, which run before the claim. The done test also runs after the turn."""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Reserved, Run, Status
from pactive_core.model.events.tasks import Checks
from pactive_core.model.events.waiting import Checked, Unreserved
from pactive_core.model.indexes.flights import Flights
from pactive_core.model.machines import runs_here
from pactive_core.model.runs import outcome
from pactive_core.model.runs.finished import Finished
from pactive_core.model.state import State
from pactive_core.model.worktrees import folders

OUTPUT_CHARACTERS = 32 * 1024
STDERR_CHARACTERS = 2000
_FRESH_FOR = timedelta(seconds=90)


class Results(Struct, frozen=True):
    """How a run's checks ended. None is for one that it lacks, or that another made needless."""

    done: Finished | None = None
    check: Finished | None = None
    on_change: Finished | None = None
    difference: str = ""
    prompt_file: Finished | None = None

    def in_order(self) -> list[tuple[str, Finished]]:
        tests = "done", "check", "on-change", "prompt-file"
        results = self.done, self.check, self.on_change, self.prompt_file
        return [(test, each) for test, each in zip(tests, results, strict=True) if each]

    @property
    def ending(self) -> tuple[Status, str, str | None] | None:
        """The status, reason and detail with which they close a waiting run, if they do."""
        for test, result in reversed(self.in_order()):
            code = result.exit_code
            if test == "done" and code is not None:
                return None if code else ("noop", "already-done", None)
            if test == "check" and code == 1 and not result.has_crashed:
                return "noop", "nothing-to-do", None
            if code != 0:
                return "failed", *ending_of(test, result)
            if test == "on-change" and not self.difference:
                return "noop", "nothing-to-do", "nothing has changed"
        return None


def needs_checks(state: State, run: Run, now: datetime) -> bool:
    """Return whether the run's checks must run before it goes. A result holds only briefly."""
    is_fresh = run.passed and abs(now - run.passed) <= _FRESH_FOR
    is_due = not (is_fresh or run.begun) and before_the_turn(state, run) != Checks()
    return is_due or folders.awaits_worktree(state, run)


def before_the_turn(state: State, run: Run) -> Checks:
    """Return a waiting run's checks. A worktree has its first done test only once."""
    checks, live = state.checks_of(run) or Checks(), state.worktrees.get(run.id)
    return replace(checks, done=None) if live and live.is_ready else checks


def timeout_of(state: State, run: Run) -> int:
    """Return the seconds that the run's turn may take, and each command in its worktree."""
    own = state.definition_of(run).timeout_seconds
    return own or config.TIMEOUT.of(state, state.assistants.get(run.assistant_id))


def check_timeout_of(state: State, run: Run) -> int:
    """Return the seconds that each of the run's checks may take outside a worktree."""
    task, assistant = state.task_of(run), state.assistants.get(run.assistant_id)
    limit = config.CHECK_TIMEOUT.of(state, assistant)
    return min(limit, (task and task.spec.timeout_seconds) or limit)


def reserve(
    change: Change, run: Run, session_id: str | None = None, by_hand: bool = False
) -> tuple[Reserved, Checks]:
    """Record that this process, and so no other, is running the run's checks."""
    state = change.state
    checks = Checks(done=run.done) if run.claim else before_the_turn(state, run)
    in_worktree = run.id in state.worktrees if run.claim else folders.awaits_worktree(state, run)
    seconds = timeout_of(state, run) if in_worktree else check_timeout_of(state, run)
    deadline = change.now + timedelta(seconds=seconds)
    fields = {"deadline": deadline, "session_id": session_id, "in_worktree": in_worktree}
    return change.step(run, Reserved, by_hand=by_hand, **fields), checks


def reserve_done_tests(change: Change, assistant_id: str | None) -> list[tuple[Reserved, Checks]]:
    """Reserve the runs, of one assistant or all, whose turn is over and has a done test."""
    watched = Flights.of(change.state).watched() if change.state.in_flight else ()
    own = (run for run in watched if assistant_id in (None, run.assistant_id))
    over = (run for run in own if run.phase == "answered" and runs_here(change.state, run))
    return [reserve(change, run) for run in over if run.done and not (run.reserved or run.stopping)]


def record_results(change: Change, reserved: Reserved, checks: Checks, results: Results) -> None:
    """Record how a run's checks ended, and close the run if that decides it."""
    run = change.state.runs.get(reserved.run_id)
    if run is None or run.reserved != reserved:
        return
    if run.claim:
        assert results.done
        _judge_turn(change, run, results.done)
        return
    if checks != before_the_turn(change.state, run):  # They were edited as they ran.
        change.step(run, Unreserved)
        return
    ending, each = results.ending, results.in_order()
    for nth, (test, result) in enumerate(each, 1):
        kept = {} if ending else _kept_of(test, result, results.difference)
        _record(change, run, test, result, passed=nth == len(each) and not ending, **kept)
    if ending:
        outcome.close_waiting(change, run, *ending)


def _kept_of(test: str, result: Finished, difference: str) -> dict[str, str]:
    """Return what the run needs of a result. The next run compares with the watched output."""
    if test == "on-change":
        return {"output": result.stdout, "difference": difference}
    if test == "check":
        return {"output": _cut(result.stdout)}
    return {"output": result.stdout} if test == "prompt-file" else {}


def _cut(output: str) -> str:
    left_out = len(output) - OUTPUT_CHARACTERS
    more = f"\n({left_out} more characters are left out)" if left_out > 0 else ""
    return output[:OUTPUT_CHARACTERS] + more


def _judge_turn(change: Change, run: Run, done: Finished) -> None:
    if run.stopping:  # The test was stopped with its run, so its exit code says nothing.
        outcome.close_in_flight(change, run, "stopped")
        return
    _record(change, run, "done", done, passed=done.exit_code == 0)
    if done.exit_code == 0:
        outcome.close_by_answer(change, run)
    elif run.denied_tools:
        outcome.close_as_denied(change, run)
    elif done.exit_code is None:
        outcome.close(change, run, "failed", *ending_of("done", done))
    else:
        said = _stderr(done)
        detail = f"its done test exits {done.exit_code}" + (f": {said}" if said else "")
        outcome.close(change, run, "failed", "not-done", detail)


def _record(
    change: Change, run: Run, test: str, result: Finished, passed: bool, **kept: str
) -> None:
    fields = {"exit_code": result.exit_code, "stderr": _stderr(result), **kept}
    change.step(run, Checked, test=test, passed=passed, crashed=result.has_crashed, **fields)


def _stderr(result: Finished) -> str:
    return result.stderr.strip()[-STDERR_CHARACTERS:]


def ending_of(test: str, result: Finished) -> tuple[str, str]:
    """Return the reason and the detail with which a command that went wrong fails its run."""
    said = _stderr(result)
    if result.timed_out:
        return f"{test}-timeout", said or "it was stopped at its time limit"
    ended = "" if result.exit_code is None else f"it exits {result.exit_code}"
    return f"{test}-error", ": ".join(filter(None, (ended, said)))
