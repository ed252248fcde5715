"""Says what an erasure makes of each event, and of the content of each file. Nothing here writes.

Free text is what the mask covers, so a new string field is erased by default. A place that is
needed to look something up is never changed.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TypeVar

from msgspec import Struct, json
from msgspec.structs import astuple, replace

from pactive_core.admin.erase.selection import Needles, Selection, heard_in, live_records
from pactive_core.admin.erase.text import SHORTEST_BYTES, Text
from pactive_core.features.approvals.events import ApprovalAsked
from pactive_core.features.artifacts.events import ArtifactRegistered
from pactive_core.features.memory.events import MemoryForgotten, MemoryNoted
from pactive_core.features.memory.rules.edit import slug_of
from pactive_core.model.config import IDLE_PROMPT
from pactive_core.model.events.assistants import Binding, Remembered
from pactive_core.model.events.base import Event
from pactive_core.model.events.endings import Late
from pactive_core.model.events.provenance import Heard
from pactive_core.model.events.root import ConfigSet
from pactive_core.model.events.runs import Answered, Triggered
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.records import ERASED, Record, with_strings, with_texts
from pactive_core.model.state import State

E = TypeVar("E", bound=Event)
R = TypeVar("R", bound=Record)
Convert = Callable[[str], str]

RUN_ID = re.compile(rb"\br-[0-9a-z]{10}\b")

# The mask covers these too, but they are settings, or pactive's own words for what happened.
_NOT_FREE = frozenset({"about", "cause", "evidence", "denied_tools", "settings"})
_NOT_FREE |= {"moved_from", "moved_to"}
_ERASED_SLUG = "erased-"


class Eraser(ABC):
    """Decides what an erasure removes. First call `survey` with the events that have `needles`."""

    needles: Needles

    def __init__(self, state: State, token: str) -> None:
        """Prepare an erasure. The random `token` keeps the slugs that it makes unique."""
        self._token = token
        self._slugs: dict[tuple[str, str], str] = {}
        self._memos = {
            memo
            for assistant in state.assistants.values()
            for memo in (assistant.memo, *assistant.room_memos.values())
        }

    @abstractmethod
    def survey(self, events: Iterable[Event], run_ids: Collection[str]) -> None:
        """Learn which slugs and artifacts go, and which of these runs. No single event shows it."""

    @abstractmethod
    def erased(self, event: E) -> E:
        """Return the event as it is to be stored. One that does not change is returned itself."""

    @abstractmethod
    def spans_in(self, content: bytes) -> Iterator[tuple[int, int]]:
        """Yield the parts that are to go of a file that is no ledger."""

    @abstractmethod
    def takes_file(self, key: str, read: Callable[[], bytes]) -> bool:
        """Say whether a file goes whole. Its key is an artifact's hash, or a message's folder."""

    def takes_run(self, run_id: str) -> bool:
        return False

    def attachments(self) -> Iterable[str]:
        """Return the folders of messages' files that go whatever they hold."""
        return ()

    def covers(self, event: Event) -> bool:
        """Say whether the event is selected whole, even if it has no text left."""
        return False

    def may_be_in(self, damaged: bytes) -> bool:
        """Say whether a line that cannot be read is to go. By default nothing shows whose it is."""
        return True

    def left_in(self, event: Event) -> Iterator[str]:
        """Yield the keys of an erased event that still hold what was to go."""
        yield from ()

    def without_text(self, string: str) -> str:
        """Return any string without the given text, if this erasure has one."""
        return string

    def _without_free_text(self, event: E, convert: Convert) -> E:
        if isinstance(event, Remembered) and event.memo in self._memos:
            return event  # Its target needs it back exactly.
        event = with_texts(event, convert, _NOT_FREE)
        new = tuple(replace(each, text=convert(each.text)) for each in heard_in(event))
        is_one = isinstance(getattr(event, "heard", None), Heard)
        return _with(event, heard=new[0] if is_one else new) if new else event

    def _rename(self, note: MemoryNoted) -> None:
        new = f"{_ERASED_SLUG}{self._token}{len(self._slugs)}"
        self._slugs.setdefault((note.assistant_id, note.slug), new)

    def _with_new_slugs(self, event: E) -> E:
        if not isinstance(event, MemoryNoted | MemoryForgotten):
            return event
        old = event.slug, *getattr(event, "supersedes", ())
        slug, *others = (self._slugs.get((event.assistant_id, each), each) for each in old)
        return _with(event, slug=slug, **({"supersedes": tuple(others)} if others else {}))


class TextEraser(Eraser):
    """Erases one text wherever it is, but from the commands and memos that are in use."""

    def __init__(self, text: Text, state: State, token: str) -> None:
        super().__init__(state, token)
        self._text, self._slug = text, slug_of(text.plain)
        self.needles = {*text.needles, b'{"type":"memory', b'Id":"request-'}
        self._posts: set[str] = set()
        """Those that quote a request with the text. They fold and escape it, so they go whole."""
        settings = (e for e in live_records(state) if isinstance(e, StoredCommand | Binding))
        self._in_use = set(map(json.encode, settings))

    def survey(self, events: Iterable[Event], run_ids: Collection[str]) -> None:
        for event in events:
            if isinstance(event, MemoryNoted) and self._has_given_its_slug(event):
                self._rename(event)
            elif isinstance(event, ApprovalAsked) and self.erased(event) is not event:
                self._posts.add(event.post_id)

    def erased(self, event: E) -> E:
        post_id = getattr(event, "post_id", None) or getattr(event, "notice_id", None)
        convert = _all_of if post_id in self._posts else self._text.erased_from
        event = self._with_old_settings_erased(self._without_free_text(event, convert))
        if isinstance(event, ConfigSet) and event.key == IDLE_PROMPT.name:
            return _with(event, value=convert(str(event.value)))
        if isinstance(event, MemoryNoted):
            event = _with(event, tags=tuple(t for t in event.tags if not self._is_in_slug(t)))
        return self._with_new_slugs(event)

    def spans_in(self, content: bytes) -> Iterator[tuple[int, int]]:
        return (match.span() for match in self._text.in_bytes.finditer(content))

    def takes_file(self, key: str, read: Callable[[], bytes]) -> bool:
        return self._text.is_in_file(read())

    def may_be_in(self, damaged: bytes) -> bool:
        return self._text.may_be_in(damaged) or self._is_in_slug(damaged.decode(errors="replace"))

    def left_in(self, event: Event) -> Iterator[str]:
        return (key for key, text in _strings(event, event.type) if self._text.is_in(text))

    def without_text(self, string: str) -> str:
        return self._text.erased_from(string)

    def _is_in_slug(self, slug: str) -> bool:
        return len(self._slug.encode()) >= SHORTEST_BYTES and self._slug in slug

    def _has_given_its_slug(self, note: MemoryNoted) -> bool:
        """Say whether the slug holds the text, or was made from a start of the note that does."""
        if self._is_in_slug(note.slug):
            return True
        rest, stem = self._text.erased_from(note.text), re.sub(r"-\d+$", "", note.slug)
        stems = (each for each in (note.slug, stem) if rest != note.text)
        return any(
            slug_of(note.text).startswith(each) and not slug_of(rest).startswith(each)
            for each in stems
        )

    def _with_old_settings_erased(self, record: R) -> R:
        """Erase the text from each command and target that is no longer in use."""
        if isinstance(record, StoredCommand | Binding) and json.encode(record) in self._in_use:
            return record
        if isinstance(record, StoredCommand):
            values = {name: getattr(record, name) for name in ("argv", "cwd", "env")}
            return _with(record, **with_strings(values, self._text.erased_from))
        if isinstance(record, Binding):
            record = _with(record, options=with_strings(record.options, self._text.erased_from))
        fields = zip(record.__struct_fields__, astuple(record), strict=True)
        parts = {name: value for name, value in fields if isinstance(value, Record)}
        return _with(record, **{n: self._with_old_settings_erased(v) for n, v in parts.items()})


class SelectionEraser(Eraser):
    """Erases all free text of the selected events, and deletes the files of the selected runs."""

    def __init__(self, selection: Selection, state: State, token: str) -> None:
        super().__init__(state, token)
        self._covers, self.needles = selection.covers, selection.needles
        self._runs: set[str] = set()
        self._artifacts: set[str] = set()
        self.shared: set[str] = set()
        """The artifacts that stay, because a run that is not selected has the same content."""

    def survey(self, events: Iterable[Event], run_ids: Collection[str]) -> None:
        needed, spared_slugs = set[str](), set[tuple[str, str]]()
        for event in events:
            if folders := [
                h.attachments for h in heard_in(event) if h.attachments and h.text != ERASED
            ]:
                (self._artifacts if self._covers(event) else needed).update(folders)
            if isinstance(event, Triggered) and event.run_id in run_ids:
                self._runs.update([event.run_id] if self._covers(_bare(event)) else ())
            elif isinstance(event, ArtifactRegistered):
                if self._covers(event):
                    self._artifacts.add(event.artifact.sha256)
                elif event.artifact.kind != ERASED:
                    needed.add(event.artifact.sha256)
            elif isinstance(event, MemoryNoted):
                if event.text != ERASED and not self._covers(event):
                    spared_slugs.add((event.assistant_id, event.slug))
                elif event.text != ERASED or not event.slug.startswith(_ERASED_SLUG):
                    self._rename(event)
        self.shared = self._artifacts & needed
        self._slugs = {key: new for key, new in self._slugs.items() if key not in spared_slugs}

    def erased(self, event: E) -> E:
        if self._covers(event):
            event = self._without_free_text(event, _all_of)
            if isinstance(event, Answered | Late):
                return _with(event, file=None) if event.file else event
            if isinstance(event, MemoryNoted):
                event = _with(event, tags=())
        return self._with_new_slugs(event) if self._slugs else event

    def spans_in(self, content: bytes) -> Iterator[tuple[int, int]]:
        return lines_naming(self._runs, content)

    def takes_file(self, key: str, read: Callable[[], bytes]) -> bool:
        return key in self._artifacts and key not in self.shared

    def takes_run(self, run_id: str) -> bool:
        return run_id in self._runs

    def attachments(self) -> Iterable[str]:
        return (key for key in self._artifacts - self.shared if "/" in key)

    def covers(self, event: Event) -> bool:
        return self._covers(event)


def lines_naming(run_ids: Collection[str], content: bytes) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each line that names one of the runs."""
    for match in RUN_ID.finditer(content):
        if match[0].decode() in run_ids:
            end = content.find(b"\n", match.end())
            yield content.rfind(b"\n", 0, match.start()) + 1, len(content) if end < 0 else end


def _all_of(text: str) -> str:
    return ERASED if text.strip() else text  # An empty answer is a fact of its own.


def _bare(trigger: Triggered) -> Triggered:
    """Return a trigger without what it may have copied, which leaves only whose run it opens."""
    return replace(trigger, prompt=None, heard=())


def _with(record: R, **fields: object) -> R:
    """Return the record with these values, and the very same record if it has them."""
    is_same = all(getattr(record, name) == value for name, value in fields.items())
    return record if is_same else replace(record, **fields)


def _strings(value: object, key: str) -> Iterator[tuple[str, str]]:
    """Yield each string in a value, with the JSON keys of the records that lead to it."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, Struct):
        for name, each in zip(value.__struct_encode_fields__, astuple(value), strict=True):
            yield from _strings(each, f"{key}.{name}")
    elif isinstance(value, dict | list | tuple):
        for each in value.items() if isinstance(value, dict) else value:
            yield from _strings(each, key)
