"""Turns Codex's tool calls into entries of the transcript, and finds those that it refused."""

import json
import re
from collections import deque

from pactive_adapters.codex.events import Item, Sandbox
from pactive_core.adapter import Entry

_REMEMBERED_CALLS = 256
_RAW_CALLS = ("function_call", "custom_tool_call")
_SHELL_TOOLS = ("exec_command", "write_stdin", "shell", "shell_command")
_SCRIPT_TOOLS = ("exec", "wait")
"""Newer models call all other tools from a script."""
_REFUSAL = re.compile(
    r"(patch|exec command|command) rejected|approval policy is|rejected by (user|policy)"
    r"|exec_command failed.*Rejected\(|(MCP tool call )?requires approval|user (rejected|cancelled)"
)
_FAILED_COMMAND = re.compile(r"^(Process exited with code|Exit code:) -?[1-9]", re.MULTILINE)
# The sandbox refuses by a system call's error, so only the command's own words show it.
_SANDBOX_ERRORS = ("read-only file system", "operation not permitted", "bwrap: ")
_NETWORK_ERRORS = (
    "could not resolve host",
    "network is unreachable",
    "in name resolution",
    "eai_again",
)


class Calls:
    """Codex shows most calls as items. One that it refuses at once shows only as a raw item."""

    def __init__(self, entries: list[Entry]) -> None:
        self.sandbox = Sandbox()
        self.refused: dict[str, None] = {}
        self._entries = entries
        self._shown: deque[str | None] = deque(maxlen=_REMEMBERED_CALLS)
        self._raw: dict[str | None, Entry] = {}
        self._quoted_errors = 0
        """How often calls that went well have printed a sandbox's error, as from a file."""

    def start(self, item: Item) -> None:
        if call := _call_of(item):
            self._shown.append(item.id)
            self._entries.append(call)

    def finish(self, item: Item) -> None:
        if not (call := _call_of(item)):
            return
        text = item.error.message if item.error else item.aggregated_output or _text(item.result)
        failed = item.status in ("failed", "declined")
        errors = self._sandbox_errors(text)
        self._quoted_errors += 0 if failed else errors
        if item.type == "commandExecution":
            is_refused = failed and errors > 0
        else:
            is_refused = bool(item.error and _REFUSAL.match(text))
        self._add_result(call, text, failed, is_refused or item.status == "declined")

    def read_raw(self, item: Item) -> None:
        if item.type in _RAW_CALLS:
            self._raw[item.call_id] = _raw_call_of(item)
        elif (call := self._raw.pop(item.call_id, None)) and item.call_id not in self._shown:
            finish = self._finish_script if call.tool in _SCRIPT_TOOLS else self._finish_raw
            finish(call, _text(item.output))

    def _finish_raw(self, call: Entry, text: str) -> None:
        failed = call.tool == "shell" and bool(_FAILED_COMMAND.search(text))
        is_refused = bool(_REFUSAL.match(text) or (failed and self._sandbox_errors(text)))
        self._entries.append(call)
        self._add_result(call, text, failed, is_refused)

    def _finish_script(self, call: Entry, text: str) -> None:
        """Show a script only if it failed, since its calls have been shown."""
        fault = text.rpartition("\nScript error:\n")[2] if text.startswith("Script failed") else ""
        unexplained = self._sandbox_errors(text) - self._quoted_errors
        self._quoted_errors = max(-unexplained, 0)
        is_refused = unexplained > 0 or bool(_REFUSAL.match(fault))
        if fault or is_refused:
            self._entries.append(call)
            self._add_result(call, text, True, is_refused)

    def _add_result(self, call: Entry, text: str, failed: bool, is_refused: bool) -> None:
        self._entries.append(Entry("result", text, call.tool, failed=failed or is_refused))
        if is_refused and call.tool:
            self.refused[call.tool] = None

    def _sandbox_errors(self, output: str) -> int:
        if self.sandbox.type not in ("readOnly", "workspaceWrite"):
            return 0
        words = _SANDBOX_ERRORS + (() if self.sandbox.network_access else _NETWORK_ERRORS)
        return sum(map(output.lower().count, words))


def is_call(item: Item) -> bool:
    """Return whether the item, raw or shown, is a call of a tool."""
    return item.type in _RAW_CALLS or _call_of(item) is not None


def _call_of(item: Item) -> Entry | None:
    match item.type:
        case "commandExecution":
            return Entry("call", item.command, "shell")
        case "fileChange":
            paths = (p for each in item.changes for p in (each.path, each.kind.get("move_path")))
            files = tuple(filter(None, paths))
            return Entry("call", " ".join(files), "apply_patch", files)
        case "mcpToolCall":
            return Entry("call", _text(item.arguments), f"mcp__{item.server}__{item.tool}")
        case "collabAgentToolCall":
            return Entry("call", item.prompt or "", item.tool)
        case "webSearch":
            return Entry("call", item.query, "web_search")
    return None


def _raw_call_of(item: Item) -> Entry:
    text = item.input or _text(item.arguments)
    if item.name not in _SHELL_TOOLS:
        return Entry("call", text, item.name)
    try:
        return Entry("call", str(json.loads(text)["cmd"]), "shell")
    except (ValueError, LookupError, TypeError):
        return Entry("call", text, "shell")


def _text(value: object) -> str:
    """Return the text of a tool's arguments or result, without its images."""
    match value:
        case None:
            return ""
        case str():
            return value
        case {"content": list(parts)} | list(parts):
            return "\n".join(str(each.get("text", "")) for each in parts if isinstance(each, dict))
    return json.dumps(value, ensure_ascii=False)
