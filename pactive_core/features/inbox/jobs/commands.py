"""The jobs that run a source's decider and its reply command."""

from collections.abc import Iterator
from functools import partial

from pactive_core.features.inbox.events import Received, ReplyOwed, ReplyStatus, Source, sources_of
from pactive_core.features.inbox.rules import replies, triage
from pactive_core.features.inbox.rules.triage import Opinion
from pactive_core.ledger.outage import when_back
from pactive_core.ledger.store import Store
from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.base import DECIDER_RUN
from pactive_core.model.state import State
from pactive_core.runtime.context import variables
from pactive_core.runtime.dispatch.command_job import CommandJob, answer_of, fault_of, to_post
from pactive_core.runtime.dispatch.workers import JobScope

REPLY_SECONDS = 60


def due(scope: JobScope, change: Change) -> Iterator[CommandJob]:
    """Make one decision and one reply at a time for each source, so that both keep their order."""
    for source in sources_of(change.state).values():
        if scope.assistant_id not in (None, source.spec.assistant_id):
            continue
        if (
            triage.can_decide(change.state, source)
            and not scope.store.liveness.is_held(("decider", source.id))
            and (received := triage.next_to_ask(change, source))
        ):
            yield _DecideJob(scope, change.state, source, received)
        yield from reply_due(scope, change, source)


def reply_due(scope: JobScope, change: Change, source: Source) -> Iterator[CommandJob]:
    """Make the job for the next reply of a source with a reply command, if one is due."""
    if (
        source.replies
        and source.spec.reply
        and change.state.machines.is_ours(source.spec.reply)
        and not scope.store.liveness.is_held(("reply", source.id))
        and (owed := replies.begin_attempt(change, source))
    ):
        yield _ReplyJob(scope, source, owed, change.state.name_of(owed.assistant_id))


def text_of(store: Store, owed: ReplyOwed) -> str:
    """Return the whole text that a room is owed."""
    answer = answer_of(store, owed.answer_of) if owed.answer_of else ""
    return to_post(store, "\n\n".join(filter(None, (owed.text, answer, owed.footer))))


class _DecideJob(CommandJob):
    def __init__(self, scope: JobScope, state: State, source: Source, received: Received) -> None:
        assert source.spec.decider
        assistant = state.assistants[source.spec.assistant_id or ""]
        env = variables(
            scope.store, source=source.name, assistant=assistant.name, run_id=DECIDER_RUN
        )
        seconds = config.CHECK_TIMEOUT.of(state, assistant)
        super().__init__(scope, ("decider", source.id), env, seconds)
        self._command, self._received = source.spec.decider, received
        self._question = triage.question(state, source, received)

    def _perform(self) -> None:
        result = self._run_command(self._command, self._question)
        fault = fault_of(result)
        opinion = triage.opinion_in(result.stdout) if fault is None else Opinion(None, None, fault)
        self._commit(lambda c: triage.record(c, self._received, opinion, result.timed_out))


class _ReplyJob(CommandJob):
    def __init__(self, scope: JobScope, source: Source, owed: ReplyOwed, assistant: str) -> None:
        assert source.spec.reply
        env = variables(
            scope.store,
            source=source.name,
            assistant=assistant,
            run_id=owed.answer_of or "",
            room=owed.room,
            event_id=owed.event_id or "",
            sender=owed.sender or "",
        )
        super().__init__(scope, ("reply", source.id), env, REPLY_SECONDS)
        self._command, self._owed = source.spec.reply, owed
        self._has_run = False

    def discard(self) -> None:
        if self._has_run:
            super().discard()
        else:  # It keeps its lock, so that no round takes the attempt for a dead process's.
            self._store.undos.add(partial(replies.undo_attempt, self._owed), super().discard)

    def _perform(self) -> None:
        self._has_run = True
        text = when_back(lambda: text_of(self._store, self._owed), self._may_wait)
        result = self._run_command(self._command, text)
        fault = fault_of(result)
        failure: ReplyStatus = "failed" if result.has_surely_failed else "unknown"
        status = "sent" if fault is None else failure
        self._commit(lambda change: replies.end_attempt(change, self._owed, status, fault))
