"""Pi as a headless target."""

import os

from msgspec import Struct
from msgspec.structs import replace

from pactive_adapters.headless import HeadlessTarget, Transcript
from pactive_adapters.pi.host import EXTENSION, HOME_VARIABLE, Pi, agent_folder
from pactive_adapters.plugin_files import packaged
from pactive_core.model.slices.assistants import StoredCommand
from pactive_core.model.turn import Stop
from pactive_core.runtime.target import Handover

_STOPS: dict[str | None, Stop] = {"stop": "completed", "length": "cut-off", "aborted": "aborted"}


class _Part(Struct):
    type: str
    text: str = ""


class _Cost(Struct):
    total: float


class _Usage(Struct, rename="camel"):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    total_tokens: int = 0
    cost: _Cost | None = None


class _Message(Struct, rename="camel"):
    role: str
    content: list[_Part] | str = ""
    usage: _Usage | None = None
    stop_reason: str | None = None
    error_message: str | None = None


class _Event(Struct):
    type: str
    id: str | None = None
    message: _Message | None = None


class PiTarget(HeadlessTarget):
    host = Pi()
    home_variables = (HOME_VARIABLE,)

    def invocation(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> StoredCommand:
        conversation = ["--no-session"]
        if continues:
            # Apart from the person's own, so that their `pi -c` never opens it beside a run.
            folder = os.path.join(agent_folder(stored.env), "pactive-sessions")
            name = handover.memo or f"pactive-{handover.id}"
            conversation = ["--session-dir", folder, "--session-id", name]
        program, *args = stored.argv
        ours = ("--mode", "json", "-e", packaged(EXTENSION), *conversation)
        return replace(stored, argv=(program, *ours, *args))

    def transcript(self, memo: str) -> "_Transcript":
        return _Transcript(_Event)


class _Transcript(Transcript[_Event]):
    _last: _Message | None = None

    def read(self, event: _Event) -> None:
        message = event.message if event.type == "message_end" else None
        if event.type == "session":
            self.conversation = event.id
        elif message and message.role == "user":
            self.arrived = True
        elif message and message.role == "assistant":
            self.text, self._last = _text(message), message
            if usage := message.usage:
                self.meter.add(
                    None,
                    input=usage.input,
                    cache_read=usage.cache_read,
                    cache_write=usage.cache_write,
                    output=usage.output,
                    cost=usage.cost.total if usage.cost else None,
                )
        elif event.type == "agent_settled" and (last := self._last):
            self.stop, self.detail = _STOPS.get(last.stop_reason, "error"), last.error_message


def _text(message: _Message) -> str:
    if isinstance(message.content, str):
        return message.content
    return "\n".join(part.text for part in message.content if part.type == "text")
