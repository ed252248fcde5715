"""Follows a turn in the ACP client, and prints what the target must know of it."""

import json
import sys
from collections.abc import Callable
from typing import Any

import msgspec
from acp import schema

from pactive_adapters.acp import permissions
from pactive_adapters.acp.calls import Calls, CallUpdate
from pactive_adapters.acp.dialects.plain import Dialect
from pactive_adapters.acp.protocol import Request, Update
from pactive_adapters.acp.usage import UsageReader
from pactive_adapters.approvals import DENIED
from pactive_adapters.service_errors import ServiceError
from pactive_core.adapter import Entry, mended_json


class Listener:
    """The SDK's client. It skips a loaded conversation's history, and other conversations."""

    def __init__(self, request: Request, dialect: Dialect, stop_agent: Callable[[], None]) -> None:
        self.usage = UsageReader(request.totals)
        self.limited_by: ServiceError | None = None
        """The error that the agent would only have sat through, and for which it was stopped."""
        self._stop_agent = stop_agent
        self._dialect = dialect
        self._request = request
        self._prompted: str | None = None
        self._chunks: list[str] = []
        self._calls = Calls()
        self._arrived = self._worked = False

    def start_turn(self, session_id: str, model: str | None, *, is_new: bool) -> None:
        self._prompted = session_id
        self.usage.start_turn(session_id, model, is_new=is_new)
        self.emit_usage()
        if model:
            emit(Update(entry=Entry("model", model)))

    def read_usage(self, line: bytes) -> None:
        if self.usage.read(line) and self._prompted:
            self.emit_usage()

    def emit_usage(self) -> None:
        totals = msgspec.json.encode(self.usage.totals).decode()
        emit(Update(memo=f"{self._prompted}\n{totals}", meter=self.usage.meter()))

    def note_retry(self, error: ServiceError, *, gives_up: bool) -> None:
        """Take in a failed request that the agent means to send again."""
        emit(Update(entry=Entry("note", error.message)))
        if gives_up and error.limit(has_worked=True):
            self.limited_by = error
            self.arrive()
            self._stop_agent()

    def arrive(self, *, worked: bool = False) -> None:
        if not self._arrived or worked > self._worked:
            self._arrived, self._worked = True, self._worked or worked
            emit(Update(arrived=True, worked=worked))

    def end_text(self) -> str:
        """Return what the model has said since its last tool call, which becomes one entry."""
        text, self._chunks = "".join(self._chunks), []
        if text.strip():
            emit(Update(entry=Entry("text", text)))
        return text

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        if session_id != self._prompted:
            return
        if isinstance(update, schema.AgentThoughtChunk):
            self.arrive()
            self._dialect.read_thought(getattr(update.content, "text", ""), self)
        elif isinstance(update, schema.AgentPlanUpdate):
            self.arrive(worked=True)
        elif isinstance(update, schema.AgentMessageChunk):
            if (update.field_meta or {}).get("reset"):
                self.end_text()  # Gemini CLI starts a reply again after its stream broke off.
            self._chunks.append(getattr(update.content, "text", ""))
            self.arrive(worked=bool(self._chunks[-1]))
        elif isinstance(update, schema.ToolCallStart | schema.ToolCallProgress):
            self._read_call(update)
        elif isinstance(update, schema.UsageUpdate):
            self._dialect.read_context_size(update.used, self)

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        self._read_call(tool_call, is_asked_for=True)
        by_kind = {option.kind: option for option in reversed(options)}
        call = self._calls.get(tool_call.tool_call_id)
        chosen = by_kind.get("allow_once")
        if refused := await permissions.decide(self._request, call, can_allow=bool(chosen)):
            (refusal, note), chosen = refused, by_kind.get("reject_once")
            title, result = self._calls.refuse(tool_call.tool_call_id, refusal)
            denied = refusal == DENIED
            emit(Update(refused=None if denied else title, denied=denied, note=note, entry=result))
        if chosen is None:
            return schema.RequestPermissionResponse(
                outcome=schema.DeniedOutcome(outcome="cancelled")
            )
        selected = schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
        return schema.RequestPermissionResponse(outcome=selected)

    def _read_call(self, update: CallUpdate, *, is_asked_for: bool = False) -> None:
        self.arrive(worked=True)
        if not self._calls.knows(update.tool_call_id):
            self.end_text()  # The answer is what follows the last tool call.
        for entry in self._calls.read(update, is_asked_for=is_asked_for):
            emit(Update(entry=entry))


def emit(update: Update) -> None:
    """Print one line for the target."""
    # The SDK passes halves of characters on, and only json can write those.
    line = json.dumps(msgspec.to_builtins(update)).encode()
    sys.stdout.buffer.write(mended_json(line) + b"\n")
    sys.stdout.buffer.flush()
