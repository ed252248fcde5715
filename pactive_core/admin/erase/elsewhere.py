"""Carries an erasure to the local folders of the other machines that share a database.

The machine that erases lists in `erasing` what it would do to their files, by ids alone. Each of
them does that with its next call. The ledger never says which text went, so none can search.
"""

from collections.abc import Callable, Collection, Iterable, Iterator

from pactive_core.admin.erase.erasers import E, Eraser, lines_naming
from pactive_core.admin.erase.files import Files
from pactive_core.admin.erase.selection import Read
from pactive_core.ledger import erasures, progress
from pactive_core.ledger.store import Store
from pactive_core.model.events.base import Event
from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.root import Elsewhere, Erasing
from pactive_core.model.events.runs import Claimed
from pactive_core.model.records import ERASED
from pactive_core.model.state import State


def runs_elsewhere(state: State, read: Read) -> set[str]:
    """Return the runs that may have files on other machines, which no erasure has listed yet."""
    sent, closed = set[str](), set[str]()
    needles = b'"claimed"', b'"outcome"', b'"erasing"'
    for event in read(needles) if state.machines.reader_id else ():
        if isinstance(event, Claimed):
            if event.destination != "outbox" and not state.machines.is_ours(event):
                sent.add(event.run_id)
        elif isinstance(event, Outcome) and event.run_id in sent:
            closed.add(event.run_id)
        elif isinstance(event, Erasing) and event.elsewhere:
            sent -= closed.intersection(event.elsewhere.runs)
    return sent


def follow(store: Store, state: State) -> None:
    """Do to the local folder what other machines' erasures ask for. The caller has the lock."""
    steps = erasures.unfollowed(store.root, state.machines)
    if not steps:
        return
    files = Files(store, writes=True, only_local=True)
    lists = [*_lists_at(store, steps)]
    eraser = _ListEraser(lists, state)
    files.erased_prompts = {run_id for each in lists for run_id in each.prompts}
    if any(each.changes_log for each in lists):
        files.erased_prompts.update(_quoting_erased_lines(store, files))
    if lists:
        files.erase(eraser)
    files.delete_caches(eraser)
    erasures.note_followed(store.root, steps)


def _lists_at(store: Store, seqs: Iterable[int]) -> Iterator[Elsewhere]:
    with store.history.lines() as lines:
        for step in map(lines.event_numbered, seqs):
            if isinstance(step, Erasing) and step.elsewhere:
                yield step.elsewhere


def _quoting_erased_lines(store: Store, files: Files) -> list[str]:
    """Return the runs whose prompt had a line as its thread's history that has since lost text."""
    quoted = {run: files.lines_quoted_by(run, only_cut=False) for run in files.transcribed_runs()}
    erased, number, mark = set[int](), 1, ERASED.encode()
    if any(quoted.values()):
        with store.storage.open_log() as log:
            for block in progress.blocks(store.storage, log, 0, "searching the ledger"):
                lines = block.split(b"\n")[:-1]
                erased.update(n for n, line in enumerate(lines, number) if mark in line)
                number += len(lines)
    return [run for run, seqs in quoted.items() if seqs & erased]


class _ListEraser(Eraser):
    """Takes the files that other machines have listed, and no others."""

    def __init__(self, lists: Collection[Elsewhere], state: State) -> None:
        super().__init__(state, "")
        self._runs = {run_id for each in lists for run_id in each.runs}
        self._folders = {folder for each in lists for folder in each.attachments}

    def survey(self, events: Iterable[Event], run_ids: Collection[str]) -> None:
        """Do nothing, since the lists already name all that goes."""

    def erased(self, event: E) -> E:
        return event

    def spans_in(self, content: bytes) -> Iterator[tuple[int, int]]:
        return lines_naming(self._runs, content)

    def takes_file(self, key: str, read: Callable[[], bytes]) -> bool:
        return key in self._folders

    def takes_run(self, run_id: str) -> bool:
        return run_id in self._runs

    def may_be_in(self, damaged: bytes) -> bool:
        return False
