"""The background work that a turn of pactive's has started, such as a command or a sub-agent.

The host reports the end of such work to the model, which then answers again. So the run stays
open until then. Hooks are separate processes, and share what they know through a file.
"""

import re
from collections.abc import Collection
from contextlib import suppress

import msgspec

from pactive_adapters.hooks import wake_up
from pactive_adapters.hooks.files import write_private
from pactive_adapters.hooks.variants import BACKGROUND_ID_KEYS


class _Entry(msgspec.Struct, omit_defaults=True):
    """One line of the file, which is only appended to, since hooks may run side by side."""

    started: str | None = None
    reported: str | None = None
    answer: str | None = None
    running: bool = False


def unfinished(answer: str) -> str:
    """The detail of a run that ends while its model waits for background work."""
    return f"it had said: {answer}\nIts background work had not ended."


def left_running(result: object) -> list[str]:
    """Return the ids of the work that a tool left running. A completed sub-agent has one too."""
    if not isinstance(result, dict) or result.get("status") == "completed":
        return []
    return [str(task) for task in map(result.get, BACKGROUND_ID_KEYS) if task]


class Background:
    """The background work of one run, as its file has it."""

    def __init__(self, state_dir: str, run_id: str) -> None:
        self.answer: str | None = None
        """What the model last said, while it waits for its work's report."""
        self.running = False
        """Some of the work was still running then. Else only a report is still to come."""
        self._started: set[str] = set()
        self._reported: set[str] = set()
        self._path = wake_up.path_of(state_dir, run_id, "background")
        with suppress(OSError, msgspec.DecodeError), open(self._path, "rb") as file:
            for line in file:
                self._apply(msgspec.json.decode(line, type=_Entry))

    @property
    def detail(self) -> str | None:
        """The detail for a run that ends while the model waits."""
        return None if self.answer is None else unfinished(self.answer)

    @property
    def is_open(self) -> bool:
        """Whether some work has yet to be reported, or the model has already stopped for some."""
        return self.answer is not None or bool(self._started - self._reported)

    def note_tool_result(self, result: object) -> None:
        """Note work that was left running."""
        is_our_turn = self.answer is None
        for task in left_running(result) if is_our_turn else ():
            self._append(_Entry(started=task))

    def note_notification(self, prompt: str) -> None:
        for task in self._started.intersection(re.findall(r"<task-id>(.*?)</task-id>", prompt)):
            self._append(_Entry(reported=task))

    def waits_after(self, answer: str, running: Collection[str], *, can_time_out: bool) -> bool:
        """Keep the answer of a turn that has stopped, if another is to come.

        Work that has just ended is not `running`, but will still be reported. Work that the model
        stopped will not, so that report is awaited only if the wait `can_time_out`.
        """
        is_running = not self._started.isdisjoint(running)
        if not (is_running or (can_time_out and self._started - self._reported)):
            return False
        self._append(_Entry(answer=answer, running=is_running))
        return True

    def _append(self, entry: _Entry) -> None:
        write_private(self._path, msgspec.json.encode(entry) + b"\n", append=True)
        self._apply(entry)

    def _apply(self, entry: _Entry) -> None:
        if entry.started:
            self._started.add(entry.started)
        if entry.reported:
            self._reported.add(entry.reported)
        self.answer, self.running = entry.answer, entry.running
