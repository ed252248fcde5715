"""Pi as a headless target."""

import os

from msgspec import Struct, field
from msgspec.structs import replace

from pactive_adapters.headless import HeadlessTarget, TurnReader
from pactive_adapters.pi.host import EXTENSION, HOME_VARIABLE, Pi, agent_folder
from pactive_adapters.plugin_files import packaged
from pactive_core import Handover, StoredCommand
from pactive_core.adapter import Stop

_STOPS: dict[str | None, Stop] = {"stop": "completed", "length": "cut-off", "aborted": "aborted"}
_UNTRUSTED = (
    "Pi does not trust this folder, so it skipped the project's settings, extensions and skills."
    " To load them, run /trust in Pi there, or bind with `-- --approve`"
)


class _Part(Struct):
    type: str
    text: str = ""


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


class _Entry(Struct, rename="camel"):
    """An entry in Pi's session, or the result of a compaction."""

    type: str | None = None
    custom_type: str | None = None
    model: str | None = None
    usage: _Usage | None = None


class _Event(Struct):
    type: str
    id: str | None = None
    message: _Message | None = None
    usage: _Usage | None = None
    entry: _Entry | None = None
    result: _Entry | None = None
    reason: str | None = None


class PiTarget(HeadlessTarget):
    host = Pi()
    home_variables = (HOME_VARIABLE,)

    def prepare(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> tuple[StoredCommand, TurnReader[_Event]]:
        conversation = ["--no-session"]
        if continues:
            # Apart from the person's own, so that their `pi -c` never opens it beside a run.
            folder = os.path.join(agent_folder(stored.env), "pactive-sessions")
            name = handover.memo or f"pactive-{handover.id}"
            conversation = ["--session-dir", folder, "--session-id", name]
        program, *args = stored.argv
        ours = ("--mode", "json", "-e", packaged(EXTENSION), *conversation)
        return replace(stored, argv=(program, *ours, *args)), _Reader()


class _Reader(TurnReader[_Event]):
    def __init__(self) -> None:
        super().__init__(_Event)
        self._last: _Message | None = None
        self._model: str | None = None
        self._counted = _Usage()
        """What is counted already of the reply that is streaming."""
        self._overflowed = False

    def read(self, event: _Event) -> None:
        match event:
            case _Event(type="session"):
                self.conversation = event.id
            case _Event(type="agent_start"):
                self.stop = None  # An extension may start more work after Pi has settled.
            case _Event(type="message_start", message=_Message(role="assistant", model=model)):
                self._model, self._counted = model, _Usage()
            case _Event(type="message_update"):
                self._count_reply(event.usage)
            case _Event(type="message_end", message=_Message() as message):
                self._read_message(message)
            case _Event(type="compaction_end", result=result):
                self._overflowed = event.reason == "overflow" and result is None
                self._count(self._model, result.usage if result else None)
            case _Event(type="entry_appended", entry=_Entry(type="usage") as entry):
                self._count(entry.model, entry.usage)
            case _Event(type="entry_appended", entry=_Entry(custom_type="pactive-untrusted")):
                self.notes.append(_UNTRUSTED)
            case _Event(type="agent_settled") if last := self._last:
                self.stop, self.detail = _STOPS.get(last.stop_reason, "error"), last.error_message
                self.too_long = self._overflowed and self.stop == "error"

    def _read_message(self, message: _Message) -> None:
        if message.role == "user":
            self.arrived = True
        elif message.role == "assistant":
            self.text, self._last = _text(message), message
            self._count_reply(message.usage)
        elif message.role == "toolResult":
            self._count(None, message.usage)  # A tool may call models, as a sub-agent does.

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
        self._count(self._model, more)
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
