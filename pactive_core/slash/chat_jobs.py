"""The job that carries out an owner's command from a chat, at most once, and queues its answer."""

from collections.abc import Iterator
from functools import partial

from pactive_core.features.inbox.events import CommandBegun, CommandReceived, sources_of
from pactive_core.features.inbox.rules import replies
from pactive_core.ledger.outage import commit_when_back
from pactive_core.model.change import Change
from pactive_core.model.events.outgoing import is_at_work_elsewhere
from pactive_core.model.text.limits import harmless
from pactive_core.runtime.dispatch.workers import Job, JobScope

_CUT_OFF = "pactive stopped during `{command}`. Look at /status, and send it again if need be."
_NO_OWNER = "Only an owner can give commands."


def due(scope: JobScope, change: Change) -> Iterator[Job]:
    """Make a job for each source's oldest command, so that commands keep their order."""
    for source in sources_of(change.state).values():
        is_in_scope = scope.assistant_id in (None, source.spec.assistant_id)
        runs_here = is_in_scope and change.state.machines.is_ours(source.spec.poster)
        if not runs_here or scope.store.liveness.is_held(("command", source.id)):
            continue
        for command in list(source.commands.values()):
            received = command.received
            if is_at_work_elsewhere(change.state, command, change.now):
                break
            if command.has_begun:
                _answer(change, received, _CUT_OFF.format(command=received.heard.text))
            elif change.state.current_room(received.room) != received.room:
                _answer(change, received, _NO_OWNER)
            else:
                change.record(CommandBegun, source_id=source.id, event_id=received.heard.id)
                yield _CommandJob(scope, received)
                break


class _CommandJob(Job):
    def __init__(self, scope: JobScope, received: CommandReceived) -> None:
        self._scope, self._received = scope, received
        self._lock = scope.store.liveness.hold(("command", received.room.source_id))

    def run(self) -> None:
        from pactive_core.slash.chat import answer_to  # Slow, so not under the lock.

        try:
            text = answer_to(self._scope.context, self._received)
            answer = partial(_answer, received=self._received, text=text)
            commit_when_back(self._scope.store, self._scope.commit, lambda: True, answer)
        finally:
            self.discard()

    def discard(self) -> None:
        self._lock.release()


def _answer(change: Change, received: CommandReceived, text: str) -> None:
    if source := sources_of(change.state).get(received.room.source_id):
        owner, heard = source.spec.assistant_id or "", received.heard
        text = f"[pactive] {harmless(text)}"
        replies.post(change, received.room, owner, text, event_id=heard.id, sender=heard.sender)
