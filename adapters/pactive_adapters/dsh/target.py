"""DSH as a headless target."""

import os

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from pactive_adapters.dsh.host import HOME_VARIABLE, OVERLAY, Dsh
from pactive_adapters.headless import HeadlessTarget, TurnReader
from pactive_adapters.plugin_files import packaged
from pactive_core import Handover, StoredCommand
from pactive_core.adapter import Stop

_STOPS: dict[str, Stop] = {"completed": "completed", "aborted": "aborted", "max-tokens": "cut-off"}
_SANDBOX_REFUSAL = "[sandbox: file access denied"
_HOW_TO_ALLOW = (
    "To allow what DSH would ask about, put DSH_PERMISSION_MODE=danger-full-access in the env file"
)


class _Usage(Struct):
    input: int = field(default=0, name="inputTokens")
    output: int = field(default=0, name="outputTokens")
    cache_read: int = field(default=0, name="cacheReadTokens")
    cache_write: int = field(default=0, name="cacheWriteTokens")


class _Error(Struct):
    code: str | None = None
    message: str | None = None


class _Reason(Struct):
    kind: str
    error: _Error | None = None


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
    status: str | None = None
    result: str = ""
    jobs: list[str] = []


class DshTarget(HeadlessTarget):
    host = Dsh()
    reports_cost = False
    home_variables = (HOME_VARIABLE,)

    def prepare(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> tuple[StoredCommand, TurnReader[_Event]]:
        program, *args = stored.argv
        conversation = ("--session-id", handover.memo) if handover.memo else ()
        ours = ("--profile", "headless", "--patch", packaged(OVERLAY))
        home = {HOME_VARIABLE: os.path.join(stored.env.get("HOME", stored.cwd), ".dsh")}
        argv = (program, *ours, *args, "--json", *conversation, "-")
        return replace(stored, argv=argv, env=home | stored.env), _Reader()


class _Reader(TurnReader[_Event]):
    def __init__(self) -> None:
        super().__init__(_Event)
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
            case _Event(type="pactive/denied"):
                self._deny(event.tool)
            case _Event(type="pactive/jobs"):
                self._jobs = event.jobs
            case _:
                self._read_own_event(event)

    def _read_own_event(self, event: _Event) -> None:
        match event:
            case _Event(type="session"):
                self.conversation = event.session_id
            case _Event(phase="turn_start"):
                self.arrived = True
            case _Event(phase="step_end", usage=_Usage() as usage) if not self._plugin_counts:
                self.meter.add(None, **asdict(usage))  # DSH goes on if a plugin fails to load.
            case _Event(type="text") if event.text.strip():
                self._has_answer = True
            case _Event(type="tool_call"):
                self._calls[event.call_id], self._has_answer = event.tool, False
            case _Event(type="tool_result"):
                tool = self._calls.pop(event.call_id, "a tool")
                if event.status == "error" and _SANDBOX_REFUSAL in event.result:
                    self._deny(tool)
            case _Event(phase="turn_end"):
                self._reason = event.reason  # A sub-agent's report may yet start another turn.
            case _Event(type="final") if self._reason:
                self._end(self._reason, event.text)

    def _end(self, reason: _Reason, text: str) -> None:
        """End the turn with the model's last `text`. The `text` events are cut at 8 KiB."""
        self.stop = _STOPS.get(reason.kind, "error")
        self.text = text if self._has_answer else ""
        if reason.error:
            self.detail = reason.error.message
            self.too_long = reason.error.code == "CONTEXT_WINDOW_EXCEEDED"
        if self._jobs:
            self.notes.append(
                f"background jobs ended with DSH, unfinished: {'; '.join(self._jobs)}"
            )

    def _deny(self, tool: str) -> None:
        if not self.denied_tools:
            self.notes.append(_HOW_TO_ALLOW)
        self.denied_tools.append(tool)
