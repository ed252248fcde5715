"""Turns an ACP agent's tool calls into entries of a transcript."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from acp import schema

from pactive_core.adapter import Entry

CallUpdate = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate

_WRITING_KINDS = ("edit", "delete", "move")


@dataclass
class Call:
    """What an agent has told of one call."""

    tool: str | None = None
    title: str = ""
    kind: str | None = None
    arguments: Any = None
    paths: tuple[str, ...] = ()
    output: str = ""
    has_entry: bool = False
    is_over: bool = False
    changes: tuple[dict[str, str], ...] = ()

    def all_input(self) -> object:
        """Return what the call would do. Some agents give no arguments, and only describe it."""
        told = {"title": self.title, "files": self.paths, "text": self.output, "diff": self.changes}
        return self.arguments or {name: value for name, value in told.items() if value}


class Calls:
    """Collects each call's fields, which agents send bit by bit."""

    def __init__(self) -> None:
        self._calls: dict[str, Call] = {}

    def knows(self, call_id: str) -> bool:
        return call_id in self._calls

    def read(self, update: CallUpdate, *, is_asked_for: bool) -> Iterator[Entry]:
        """Yield the call once it starts or needs a permission, and its result once it ends."""
        call = self._calls.setdefault(update.tool_call_id, Call())
        if call.is_over:
            return
        _merge(call, update)
        if not call.has_entry and (is_asked_for or update.status not in (None, "pending")):
            call.has_entry = True
            files = call.paths if call.kind in _WRITING_KINDS else ()
            yield Entry("call", _text_of(call), call.tool, files)
        if update.status in ("completed", "failed"):
            yield self._end(update.tool_call_id, call.output, failed=update.status == "failed")

    def get(self, call_id: str) -> Call:
        return self._calls[call_id]

    def refuse(self, call_id: str, why: str) -> tuple[str, Entry]:
        """End a call that got no permission. Returns its title and its result."""
        title = self._calls[call_id].title or call_id
        return title, self._end(call_id, why, failed=True)

    def _end(self, call_id: str, text: str, *, failed: bool) -> Entry:
        tool = self._calls[call_id].tool
        self._calls[call_id] = Call(tool, is_over=True)  # Its texts can be large.
        return Entry("result", text, tool, failed=failed)


def _merge(call: Call, update: CallUpdate) -> None:
    # Few agents give a tool's name, and a title is often a whole command.
    name = update.name or (update.field_meta or {}).get("toolName")
    kind = None if update.kind == "other" else update.kind
    call.tool = call.tool or (name if isinstance(name, str) else kind or update.title)
    call.title, call.kind = update.title or call.title, kind or call.kind
    call.arguments = update.raw_input or call.arguments
    call.paths = tuple(location.path for location in update.locations or ()) or call.paths
    if update.content is not None:
        blocks = (getattr(each, "content", None) for each in update.content)
        call.output = "\n".join(block.text for block in blocks if block and block.type == "text")
        diffs = (each for each in update.content if each.type == "diff")
        call.changes = tuple({"file": each.path, "new": each.new_text} for each in diffs)


def _text_of(call: Call) -> str:
    command = call.arguments.get("command") if isinstance(call.arguments, dict) else None
    if isinstance(command, str):
        return command
    return json.dumps(call.arguments, ensure_ascii=False) if call.arguments else call.title
