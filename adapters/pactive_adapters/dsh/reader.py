"""Reads the events of a headless turn of DSH."""

from typing import Any

from msgspec import Struct, field
from msgspec.structs import asdict

from pactive_adapters.headless import TurnReader
from pactive_adapters.service_errors import ServiceError
from pactive_adapters.tool_calls import READ_ONLY, call_entry
from pactive_core.adapter import Entry, Stop

_STOPS: dict[str, Stop] = {"completed": "completed", "aborted": "aborted", "max-tokens": "cut-off"}
_SANDBOX_REFUSAL = "[sandbox: file access denied"
_NO_SANDBOX = "no sandbox backend is usable"
_HOW_TO_ALLOW = (
    "To allow what DSH would ask about, put DSH_PERMISSION_MODE=danger-full-access in the env file"
)
_HOW_TO_WRITE_MORE = "DSH's sandbox lets it write only in its folder, its git folder and /tmp"
_UNCONFINED = "it ran without a sandbox, since DSH has none here in which it could commit"


class _Usage(Struct):
    input: int = field(default=0, name="inputTokens")
    output: int = field(default=0, name="outputTokens")
    cache_read: int = field(default=0, name="cacheReadTokens")
    cache_write: int = field(default=0, name="cacheWriteTokens")


class _Reason(Struct):
    kind: str
    error: ServiceError | None = None


class _Event(Struct, rename="camel"):
    """A line of `--json`. Those whose type starts with `pactive/` are from the plugin."""

    type: str
    phase: str | None = None
    session_id: str | None = None
    text: str = ""
    usage: _Usage | None = None
    reason: _Reason | None = None
    model: str | None = None
    call_id: str = ""
    tool: str = ""
    input: Any = None
    status: str | None = None
    result: str = ""
    jobs: list[str] = []


class DshReader(TurnReader[_Event]):
    def __init__(self, access: str | None) -> None:
        super().__init__(_Event, access)
        self._reason: _Reason | None = None
        self._calls: dict[str, str] = {}
        """The tools of the calls that have no result yet."""
        self._jobs: list[str] = []
        self._has_answer = False
        """Whether the model has said something since its last tool call."""
        self._plugin_counts = False

    def read(self, event: _Event) -> None:
        match event:
            case _Event(type="pactive/usage", usage=_Usage() as usage):
                self._plugin_counts = True
                self.meter.add(event.model, **asdict(usage))
            case _Event(type="pactive/model"):
                self.note_model(event.model)
            case _Event(type="pactive/unconfined"):
                self.notes.append(_UNCONFINED)
            case _Event(type="pactive/denied"):
                self._deny(event.tool)
            case _Event(type="pactive/steered"):
                self._has_answer = False
                self.note_steer(event.text)
            case _Event(type="pactive/jobs"):
                self._jobs = event.jobs
            case _:
                self._read_own_event(event)

    def answer_in(self, event: _Event) -> str:
        return event.text if event.type == "final" else ""

    def _read_own_event(self, event: _Event) -> None:
        match event:
            case _Event(type="session"):
                self.conversation = event.session_id
            case _Event(phase="turn_start"):
                self.arrived = True
            case _Event(phase="step_end", usage=_Usage() as usage) if not self._plugin_counts:
                self.meter.add(None, **asdict(usage))  # DSH goes on if a plugin fails to load.
            case _Event(type="text") if event.text.strip():
                self._has_answer = self.has_worked = True
                self.entries.append(Entry("text", event.text))
            case _Event(type="tool_call"):
                self._calls[event.call_id] = event.tool
                self._has_answer, self.has_worked = False, True
                self.entries.append(call_entry(event.tool, event.input))
            case _Event(type="tool_result"):
                self._read_result(self._calls.pop(event.call_id, "a tool"), event)
            case _Event(phase="turn_end"):
                self._reason = event.reason  # A sub-agent's report may yet start another turn.
            case _Event(type="final") if self._reason:
                self._end(self._reason, event.text)

    def _read_result(self, tool: str, event: _Event) -> None:
        failed, text = event.status == "error", event.result
        refused = failed and (_SANDBOX_REFUSAL in text or READ_ONLY in text)
        # A command that the sandbox stops is no error to DSH, which adds a line to its output.
        if self.access == "read" and tool == "bash":
            refused |= f"\n{_SANDBOX_REFUSAL}" in text or (failed and _NO_SANDBOX in text)
        self.entries.append(Entry("result", text, tool, failed=failed or refused))
        if refused:
            self._deny(tool)

    def _end(self, reason: _Reason, text: str) -> None:
        """End the turn with the model's last `text`. The `text` events are cut at 8 KiB."""
        self.stop = _STOPS.get(reason.kind, "error")
        self.text = text if self._has_answer else ""
        if reason.error:
            self.detail = reason.error.message
            self.too_long = reason.error.code == "CONTEXT_WINDOW_EXCEEDED"
            self.limit = reason.error.limit(has_worked=self.has_worked)
            self.entries.append(Entry("note", reason.error.message))
        if self._jobs:
            self.notes.append(
                f"background jobs ended with DSH, unfinished: {'; '.join(self._jobs)}"
            )

    def _deny(self, tool: str) -> None:
        if not self.denied_tools and self.access != "read":
            self.notes.append(_HOW_TO_WRITE_MORE if self.access else _HOW_TO_ALLOW)
        self.denied_tools.append(tool)
