"""Notes: text that starts no turn, and is sent once with an assistant's next prompt."""

from typing import TYPE_CHECKING

from pactive_core.model.events.base import Event
from pactive_core.model.events.provenance import Heard, Room

if TYPE_CHECKING:
    from pactive_core.model.state import State


class NoteLeft(Event, frozen=True, kw_only=True):
    """A note was left: an event from outside, or what came of a message."""

    note_id: str
    assistant_id: str
    room: Room | None = None
    heard: Heard | None = None
    about: str | None = None
    """pactive's own words, which `text` follows."""
    text: str = ""
    answer_of: str | None = None
    session_id: str | None = None
    """While that session is open, the note goes only with a prompt to it."""
    again: bool = False
    """Whether it was sent with a run that is being retried."""

    @property
    def size(self) -> int:
        return len(self.heard.text if self.heard else self.text)

    def apply(self, state: "State") -> None:
        if self.room and self.heard and not self.again:
            state.accept(self.room, self.heard)
        if run := state.runs.get(self.answer_of or ""):
            run.passed_on = True
        state.notes.setdefault(self.assistant_id, {})[self.note_id] = self
