"""The stored commands that a source asks for: its decider, and its reply command."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

from pactive_core.features.inbox.events import Received, ReplyOwed, Source
from pactive_core.features.inbox.rules import replies, triage
from pactive_core.features.inbox.rules.triage import Opinion
from pactive_core.ledger.liveness import LiveFile, is_held
from pactive_core.ledger.store import Commit, Store
from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.base import DECIDER_RUN
from pactive_core.runtime.dispatch.job import Job, answer_of, fault_of, to_post

REPLY_SECONDS = 60


def due(store: Store, change: Change, assistant_id: str | None) -> Iterator[Job]:
    """One decision and one reply at a time for each source, so that both keep their order."""
    for source in change.state.sources.values():
        if assistant_id not in (None, source.spec.assistant_id):
            continue
        if (
            triage.can_decide(change.state, source)
            and not is_held(store.root, _lock("decider", source))
            and (received := triage.next_to_ask(change, source))
        ):
            yield _Decide(store, change, source, received)
        if (
            source.replies
            and not is_held(store.root, _lock("reply", source))
            and (owed := replies.begin_reply(change, source))
        ):
            yield _Reply(store, source, owed, change.state.name_of(owed.assistant_id))


class _Decide(Job):
    def __init__(self, store: Store, change: Change, source: Source, received: Received) -> None:
        assert source.spec.decider
        state = change.state
        assistant = state.assistants[source.spec.assistant_id or ""]
        self._live = LiveFile(store.root, _lock("decider", source))
        self._store, self._command, self._received = store, source.spec.decider, received
        self._question = triage.question(state, source, received)
        self._seconds = config.TEST_TIMEOUT.of(state, assistant)
        self._marks = _marks(store, source, assistant.name, DECIDER_RUN)
        self.patience = self._seconds + 15

    def _perform(self, commit: Commit) -> None:
        result = self._run(self._command, self._question, self._marks, self._seconds)
        fault = fault_of(result)
        opinion = triage.opinion_in(result.stdout) if fault is None else Opinion(None, None, fault)

        def record(change: Change) -> None:
            source = triage.record(change, self._received, opinion)
            if source and result.timed_out:  # Or each of the others would be held up as long.
                triage.decide_the_rest(change, source, "decider-down")

        commit(record)


class _Reply(Job):
    patience = REPLY_SECONDS + 15

    def __init__(self, store: Store, source: Source, owed: ReplyOwed, assistant: str) -> None:
        assert source.spec.reply
        self._live = LiveFile(store.root, _lock("reply", source))
        self._store, self._command, self._owed = store, source.spec.reply, owed
        self._marks = _marks(store, source, assistant, owed.answer_of) | {
            "PACTIVE_ROOM": owed.room,
            "PACTIVE_EVENT_ID": owed.event_id or "",
            "PACTIVE_SENDER": owed.sender or "",
        }

    def _perform(self, commit: Commit) -> None:
        text = to_post(self._store, answer_of(self._store, self._owed.answer_of))
        result = self._run(self._command, text, self._marks, REPLY_SECONDS)
        fault = fault_of(result)
        status: Literal["sent", "failed", "unknown"]
        status = "sent" if fault is None else "failed" if result.has_surely_failed else "unknown"
        commit(partial(replies.end_reply, owed=self._owed, status=status, detail=fault))


def _marks(store: Store, source: Source, assistant: str, run_id: str) -> dict[str, str]:
    return {
        "PACTIVE_STATE_DIR": store.root.path,
        "PACTIVE_SOURCE": source.name,
        "PACTIVE_ASSISTANT": assistant,
        "PACTIVE_RUN_ID": run_id,
    }


def _lock(kind: str, source: Source) -> str:
    return f"{kind}-{source.id.rpartition('#')[2]}"
