"""Turns a change's events into lines at the end of the log. The caller has the writers' lock."""

from pactive_core.ledger import checksum, codec
from pactive_core.ledger.integrity import watermark
from pactive_core.ledger.projection import Projection
from pactive_core.ledger.storage import Storage
from pactive_core.model.change import Change
from pactive_core.model.events.base import Event
from pactive_core.model.events.moving import require_in_use
from pactive_core.model.events.root import SetAside
from pactive_core.model.events.runs import Claimed
from pactive_core.model.state import State


def note_torn_line(change: Change, projection: Projection) -> str | None:
    """Record that a torn last line is set aside, if there is one, and return its new name."""
    if projection.size <= projection.end:
        return None
    name = f"torn-{change.state.seq}-{change.random_text(6)}"
    return change.record(SetAside, file=name, size=projection.size - projection.end).file


def append(storage: Storage, projection: Projection, events: list[Event], torn: str | None) -> None:
    """Append and sync the events. A send among them also moves the watermark and the identity."""
    if move := projection.state.move:
        require_in_use(move, events)
    end = projection.end
    lines = checksum.seal(codec.encode(events), projection.tail)
    if end == 0:
        storage.identity.renew(0)
    if not (sends := [event for event in events if event.watermark_id]):
        projection.appended(lines, storage.append(lines, end, None, torn))
        return
    last, early = sends[-1], _sent_early(projection.state, sends)
    offset = end + len(lines) - len(lines.split(b"\n", last.seq - events[0].seq)[-1])
    mark = watermark.encode(watermark.read(storage), last, offset, last.at, early)
    projection.appended(lines, storage.append(lines, end, mark, torn), mark)
    storage.identity.note_send(last.seq, early)


def _sent_early(state: State, sends: list[Event]) -> list[str]:
    """Return the ids of the one-offs that are sent before their time."""
    tasks = (state.tasks.get(each.task_id or "") for each in sends if isinstance(each, Claimed))
    return [task.id for task in tasks if task and task.spec.is_once_after(sends[-1].at)]
