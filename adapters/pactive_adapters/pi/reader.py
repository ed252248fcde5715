"""Reads the events of a headless turn of Pi."""

import re
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct, ValidationError, convert, field
from msgspec.structs import replace

from pactive_adapters.headless import TurnReader
from pactive_adapters.service_errors import ServiceError, windows_in
from pactive_adapters.tool_calls import READ_ONLY, call_entry
from pactive_core import Limited, Receipt
from pactive_core.adapter import Entry, Finished, Stop

READ_TOOLS = ("read", "grep", "find", "ls", "pactive_*", "register_artifact")

_STOPS: dict[str | None, Stop] = {"stop": "completed", "length": "cut-off", "aborted": "aborted"}
_UNTRUSTED = (
    "Pi does not trust this folder, so it skipped the project's settings, extensions and skills."
    " To load them, run /trust in Pi there, or bind with `-- --approve`"
)


class _Part(Struct):
    type: str
    text: str = ""
    name: str = ""
    arguments: Any = None


class _Cost(Struct):
    total: float = 0


class _Usage(Struct, rename="camel"):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: _Cost = field(default_factory=_Cost)

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write


class _Message(Struct, rename="camel"):
    role: str
    content: list[_Part] | str = ""
    model: str | None = None
    usage: _Usage | None = None
    stop_reason: str | None = None
    error_message: str | None = None
    tool_name: str = ""
    is_error: bool = False
    custom_type: str = ""
    details: Any = None


class _Entry(Struct, rename="camel"):
    """An entry in Pi's session, or the result of a compaction."""

    type: str | None = None
    custom_type: str | None = None
    model: str | None = None
    usage: _Usage | None = None
    data: Any = None


class _Event(Struct):
    type: str
    id: str | None = None
    message: _Message | None = None
    usage: _Usage | None = None
    entry: _Entry | None = None
    result: _Entry | None = None
    reason: str | None = None


class PiReader(TurnReader[_Event]):
    def __init__(
        self, access: str | None, *, is_saved: bool = True, names_model: bool = False
    ) -> None:
        super().__init__(_Event, access)
        self._is_saved, self._names_model = is_saved, names_model
        self._response = ServiceError()
        """The status and headers of the latest request, which its message lacks."""
        self._last: _Message | None = None
        self._counted = _Usage()
        """What is counted already of the reply that is streaming."""
        self._overflowed = False

    def read(self, event: _Event) -> None:
        match event:
            case _Event(type="session") if self._is_saved:
                self.conversation = event.id
            case _Event(type="agent_start"):
                # An extension may start more work after Pi has settled.
                self.stop = self.limit = None
            case _Event(type="turn_start"):
                self._response = ServiceError()
            case _Event(type="message_start", message=_Message(role="assistant", model=model)):
                self.note_model(model)
                self._counted = _Usage()
            case _Event(type="message_update"):
                self.has_worked = True
                self._count_reply(event.usage)
            case _Event(type="message_end", message=_Message() as message):
                self._read_message(message)
            case _Event(type="compaction_end", result=result):
                self._overflowed = event.reason == "overflow" and result is None
                self._count(self.model, result.usage if result else None)
            case _Event(type="entry_appended", entry=_Entry() as entry):
                self._read_entry(entry)
            case _Event(type="agent_settled") if self._last:
                self._end(self._last)

    def answer_in(self, event: _Event) -> str:
        message = event.message if event.type == "message_end" else None
        return _text(message) if message and message.role == "assistant" else ""

    def last_receipt(self, finished: Finished) -> Receipt:
        # A model of a provider that has no key must not hold the runs that use another.
        found = re.search(r"(?m)^No API key.*", finished.stderr)
        if found and not (self.arrived or self._names_model):
            self.limit = Limited("login", has_worked=False, detail=found[0])
        return super().last_receipt(finished)

    def _end(self, last: _Message) -> None:
        self.stop, self.detail = _STOPS.get(last.stop_reason, "error"), last.error_message
        self.too_long = self._overflowed and self.stop == "error"
        if self.stop == "error":
            error = replace(self._response, message=self.detail or "")
            self.limit = error.limit(has_worked=self.has_worked)

    def _read_entry(self, entry: _Entry) -> None:
        if entry.type == "usage":
            self._count(entry.model, entry.usage)
        elif entry.custom_type == "pactive-untrusted":
            self.notes.append(_UNTRUSTED)
        elif entry.custom_type == "pactive-response":
            with suppress(ValidationError):
                self._response = convert(entry.data, ServiceError)
                self.windows += windows_in(self._response.headers)

    def _read_message(self, message: _Message) -> None:
        match message:
            case _Message(role="user"):
                self.arrived = True
            case _Message(role="assistant"):
                self._read_reply(message)
            case _Message(role="toolResult"):
                self._read_result(message)
            case _Message(custom_type="pactive-steer", details={"id": str(run_id)}):
                has_finished = self._last and self._last.stop_reason == "stop"
                self.note_steer(run_id, self.text if has_finished else "")

    def _read_reply(self, message: _Message) -> None:
        self.text, self._last = _text(message), message
        self.has_worked |= bool(message.content)
        self._count_reply(message.usage)
        if self.text.strip():
            self.entries.append(Entry("text", self.text))
        parts = message.content if isinstance(message.content, list) else []
        self.entries += [call_entry(p.name, p.arguments) for p in parts if p.type == "toolCall"]
        if message.error_message:
            self.entries.append(Entry("note", message.error_message))

    def _read_result(self, message: _Message) -> None:
        self._count(None, message.usage)  # A tool may call models, as a sub-agent does.
        tool, text = message.tool_name, _text(message)
        self.entries.append(Entry("result", text, tool, failed=message.is_error))
        if self.access == "read" and message.is_error:
            is_offered = any(fnmatchcase(tool, pattern) for pattern in READ_TOOLS)
            if text == READ_ONLY or not is_offered:
                self.denied_tools.append(tool)

    def _count_reply(self, usage: _Usage | None) -> None:
        """Count a reply as it grows, since a turn that is stopped has paid for its input."""
        before = self._counted
        if usage is None or usage.tokens < before.tokens:
            return
        more = _Usage(
            usage.input - before.input,
            usage.output - before.output,
            usage.cache_read - before.cache_read,
            usage.cache_write - before.cache_write,
            _Cost(usage.cost.total - before.cost.total),
        )
        self._count(self.model, more)
        self._counted = usage

    def _count(self, model: str | None, usage: _Usage | None) -> None:
        if usage and (usage.tokens or usage.cost.total):
            self.meter.add(
                model,
                input=usage.input,
                cache_read=usage.cache_read,
                cache_write=usage.cache_write,
                output=usage.output,
                cost=usage.cost.total or None,  # Pi says 0 for a model that has no prices.
            )


def _text(message: _Message) -> str:
    if isinstance(message.content, str):
        return message.content
    return "\n".join(part.text for part in message.content if part.type == "text")
