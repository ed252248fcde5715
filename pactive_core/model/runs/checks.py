"""A task's checks: `--check` before the claim, and `--done` before it and after the turn."""

from datetime import datetime, timedelta

from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Reserved, Run
from pactive_core.model.events.tasks import Checks
from pactive_core.model.events.waiting import Checked, Unreserved
from pactive_core.model.runs import outcome
from pactive_core.model.runs.finished import Finished
from pactive_core.model.state import State
from pactive_core.model.worktrees import folders

OUTPUT_CHARACTERS = 32 * 1024
STDERR_CHARACTERS = 2000
_FRESH_FOR = timedelta(seconds=90)


def needs_checks(state: State, run: Run, now: datetime) -> bool:
    """Return whether the run's checks must run before it goes. A result holds only briefly."""
    is_fresh = run.passed and abs(now - run.passed) <= _FRESH_FOR
    is_due = not (is_fresh or run.begun) and before_the_turn(state, run) != Checks()
    return is_due or folders.awaits_worktree(state, run)


def before_the_turn(state: State, run: Run) -> Checks:
    """Return a waiting run's checks. A worktree has its first done test only once."""
    checks, live = state.checks_of(run) or Checks(), state.worktrees.get(run.id)
    return Checks(check=checks.check) if live and live.is_ready else checks


def timeout_of(state: State, run: Run) -> int:
    """Return the seconds that the run's turn may take, and each command in its worktree."""
    task = state.task_of(run)
    own = task.spec.timeout_seconds if task else run.trigger.timeout_seconds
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
    own = (run for run in change.state.runs_in_flight() if assistant_id in (None, run.assistant_id))
    over = (run for run in own if run.phase == "answered")
    return [reserve(change, run) for run in over if run.done and not (run.reserved or run.stopping)]


def record_results(
    change: Change,
    reserved: Reserved,
    checks: Checks,
    done: Finished | None,
    check: Finished | None,
) -> None:
    """Record how a run's checks ended, and close the run if that decides it."""
    run = change.state.runs.get(reserved.run_id)
    if run is None or run.reserved != reserved:
        return
    if run.claim:
        assert done
        _judge_turn(change, run, done)
        return
    if checks != before_the_turn(change.state, run):  # They were edited as they ran.
        change.step(run, Unreserved)
        return
    if done:
        _record(change, run, "done", done, passed=check is None and bool(done.exit_code))
    if check:
        _record(change, run, "check", check, passed=check.exit_code == 0)
    if check and check.exit_code == 1:
        outcome.close_waiting(change, run, "noop", "nothing-to-do")
    elif check and check.exit_code != 0:
        outcome.close_waiting(change, run, "failed", *ending_of("check", check))
    elif done and done.exit_code == 0:
        outcome.close_waiting(change, run, "noop", "already-done")
    elif done and done.exit_code is None:
        outcome.close_waiting(change, run, "failed", *ending_of("done", done))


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


def _record(change: Change, run: Run, test: str, result: Finished, passed: bool) -> None:
    output = result.stdout if test == "check" and passed else ""
    if len(output) > OUTPUT_CHARACTERS:
        left_out = len(output) - OUTPUT_CHARACTERS
        output = f"{output[:OUTPUT_CHARACTERS]}\n({left_out} more characters are left out)"
    fields = {"exit_code": result.exit_code, "output": output, "stderr": _stderr(result)}
    change.step(run, Checked, test=test, passed=passed, **fields)


def _stderr(result: Finished) -> str:
    return result.stderr.strip()[-STDERR_CHARACTERS:]


def ending_of(test: str, result: Finished) -> tuple[str, str]:
    """Return the reason and the detail with which a command that went wrong fails its run."""
    said = _stderr(result)
    if result.timed_out:
        return f"{test}-timeout", said or "it was stopped at its time limit"
    ended = "" if result.exit_code is None else f"it exits {result.exit_code}"
    return f"{test}-error", ": ".join(filter(None, (ended, said)))
