"""The job that gives notices to a notify command."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from pactive_core.features.notices import apprise_command
from pactive_core.features.notices.events import Noticed, notices_of, owner_of
from pactive_core.features.notices.rules import notices
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import StoredCommand
from pactive_core.model.runs.finished import Finished
from pactive_core.runtime.context import variables
from pactive_core.runtime.dispatch import command_job
from pactive_core.runtime.dispatch.command_job import CommandJob, answer_of, fault_of, to_post
from pactive_core.runtime.dispatch.workers import JobScope

NOTIFY_SECONDS = 60

_Run = Callable[[StoredCommand, str, Mapping[str, str]], Finished]


class _Attempt(NamedTuple):
    fault: str | None
    maybe_sent: bool
    timed_out: bool


def due(scope: JobScope, change: Change) -> Iterator[CommandJob]:
    """Make a job for each command that has notices due, unless a process is running it."""
    state, is_held = change.state, scope.store.liveness.is_held
    pending, commands = list(notices_of(state).pending.values()), notices_of(state).commands
    owners = dict.fromkeys(owner_of(state, each.raised.assistant_id) for each in pending)
    free = {o: list[Noticed]() for o in owners if o in commands and not is_held(("notify", o))}
    for notice in pending:
        if notice.sending and owner_of(state, notice.raised.assistant_id) in free:
            fault = "its process ended while the command ran"
            notices.end_attempt(change, notice.raised, fault, maybe_sent=True)
    for notice in notices.next_in_line(state):
        owner = owner_of(state, notice.raised.assistant_id)
        if owner in free and notices.due_at(notice, change.now) <= change.now:
            free[owner].append(notice.raised)
    for owner, raised in free.items():
        if raised:
            yield _NotifyJob(scope, owner, commands[owner], raised)


def try_out(store: Store, command: StoredCommand) -> str | None:
    """Send a test notice, and return what went wrong."""
    run = partial(command_job.run_stored, store, timeout=NOTIFY_SECONDS)
    return _send(run, store, command, "test", "[pactive] This is a test.").fault


class _NotifyJob(CommandJob):
    """Sends one command's notices in order, until one times out."""

    def __init__(
        self, scope: JobScope, owner: str, command: StoredCommand, raised: list[Noticed]
    ) -> None:
        super().__init__(scope, ("notify", owner), variables(scope.store), NOTIFY_SECONDS)
        self.timeout = len(raised) * (NOTIFY_SECONDS + 5)
        self._command, self._raised = command, raised

    def _perform(self) -> None:
        for index, notice in enumerate(self._raised):
            text = self._text_of(notice)
            self._commit(partial(notices.begin_attempt, raised=notice))
            attempt = _send(self._run_command, self._store, self._command, notice.kind, text)
            self._commit(partial(_record, attempt, self._raised[index:]))
            if attempt.timed_out:
                return

    def _text_of(self, notice: Noticed) -> str:
        if notice.answer_of is None:
            return notice.text
        return f"{notice.text}\n\n{answer_of(self._store, notice.answer_of)}"


def _send(run: _Run, store: Store, command: StoredCommand, kind: str, text: str) -> _Attempt:
    env = variables(store, notice=kind)
    if is_apprise := apprise_command.is_apprise(command):
        command = apprise_command.with_log(command)
        env |= apprise_command.splitting_urls(command)
    result = run(command, to_post(store, f"{text}\n"), env)
    partly_sent = is_apprise and apprise_command.may_have_sent(result)
    maybe_sent = partly_sent or not result.has_surely_failed
    return _Attempt(fault_of(result), maybe_sent, result.timed_out)


def _record(attempt: _Attempt, remaining: list[Noticed], change: Change) -> None:
    """Record the attempt at the first of the remaining notices."""
    tried, *untried = remaining
    notices.end_attempt(change, tried, attempt.fault, maybe_sent=attempt.maybe_sent)
    if attempt.timed_out:  # The rest wait too, or each would hold this process as long.
        for notice in untried:
            notices.end_attempt(change, notice, "the command timed out on an earlier notice")
