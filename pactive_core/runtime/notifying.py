"""Gives notices to the notify command."""

from collections.abc import Iterator

from pactive_core.ledger.custody import LiveFile, is_held
from pactive_core.ledger.store import Commit, Store
from pactive_core.model import notices
from pactive_core.model.change import Change
from pactive_core.model.slices.assistants import StoredCommand
from pactive_core.model.slices.notices import Noticed
from pactive_core.runtime import chore
from pactive_core.runtime.chore import Chore, answer_of, fault_of, to_post

NOTIFY_SECONDS = 60


def due(store: Store, change: Change) -> Iterator[Chore]:
    state, by_command = change.state, dict[str, list[Noticed]]()
    for notice in notices.next_in_line(state):
        if notices.due_at(notice, change.now) <= change.now:
            owner = notice.raised.assistant_id
            by_command.setdefault(owner if owner in state.notify else "", []).append(notice.raised)
    for owner, raised in by_command.items():
        name = f"notify-{owner.rpartition('#')[2]}"
        if owner in state.notify and not is_held(store.root, name):
            yield _Notify(store, name, state.notify[owner], raised)


def try_out(store: Store, command: StoredCommand) -> str | None:
    """Returns what went wrong."""
    text, marks = "[pactive] This is a test.\n", _marks(store, "test")
    return fault_of(chore.run_stored(store, command, text, marks, NOTIFY_SECONDS))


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
            text, marks = f"{self._text_of(notice)}\n", _marks(self._store, notice.kind)
            result = self._run(self._command, to_post(self._store, text), marks, NOTIFY_SECONDS)
            fault = fault_of(result)
            # After a time-out the rest count as tried too, or each would hold this process as long.
            tried = self._raised[index:] if result.timed_out else [notice]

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


def _marks(store: Store, kind: str) -> dict[str, str]:
    return {"PACTIVE_STATE_DIR": store.root.path, "PACTIVE_NOTICE": kind}
