"""Qwen Code, which tells of its own requests, and of those that failed, only in its saved chat."""

import asyncio
import json
import os
import re
from contextlib import suppress

from acp.core import ClientSideConnection
from msgspec import Struct, field

from pactive_adapters.acp.dialects.plain import Dialect
from pactive_adapters.acp.errors import CannotRun
from pactive_adapters.acp.listener import Listener
from pactive_adapters.acp.protocol import Update
from pactive_adapters.acp.saved_chats import bring_qwens, qwens_file
from pactive_adapters.json_lines import decoded
from pactive_adapters.service_errors import ServiceError

_POLL_SECONDS = 0.2
_DEFAULTS_VARIABLE = "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_OVERRIDES_VARIABLE = "QWEN_CODE_SYSTEM_SETTINGS_PATH"
_ADMINS_FOLDERS = ("/etc/qwen-code", "/Library/Application Support/QwenCode")
_DEFAULTS = {"ui": {"enableFollowupSuggestions": False}}
"""Settings for every turn. Each suggestion would be one more request, and an uncounted one."""
_NO_LIST_OF_FILES = {"model": {"skipStartupContext": True}}
_REPORT_LATER = "agent", "monitor"
"""The tools whose results come after the turn has ended, when no client listens."""
_CUT_OFF_REPLIES = 4
"""After a reply that is cut off it asks for the rest three times, and then reports a good end."""
_COMPRESSED = re.compile(r"\AIMPORTANT: This conversation .*?\(compressed from: [^)]*\)\.")
# Qwen Code's own tools. It can only exclude by name, so `checked` looks for any that are left.
_TOOLS = """
    agent artifact ask_user_question create_sub_session cron_create cron_delete cron_list
    display_image edit enter_plan_mode enter_worktree exec exit_plan_mode exit_worktree get_goal
    glob grep_search image_gen list_agents list_directory loop_wakeup lsp monitor notebook_edit
    propose_goal read_file read_mcp_resource record_artifact record_source report_findings
    request_shutdown run_shell_command save_memory send_message skill task_create task_list
    task_stop task_update team_create team_delete team_plan_approval todo_write tool_call
    tool_search update_goal web_fetch web_search workflow write_file zoom_image
"""


class _Event(Struct):
    name: str = field(name="event.name")
    prompt_id: str = ""
    model: str | None = None
    input_token_count: int = 0
    cached_content_token_count: int = 0
    output_token_count: int = 0
    total_token_count: int = 0
    response_text: str = ""
    error_message: str = ""
    status_code: int | None = None


class _Payload(Struct, rename="camel"):
    ui_event: _Event | None = None


class _Record(Struct, rename="camel"):
    type: str = ""
    system_payload: _Payload = field(default_factory=_Payload)


class QwenDialect(Dialect):
    _chat: "_Chat | None" = None

    def prepare(self) -> list[str]:
        # Otherwise the first request goes out before pactive's tools are there.
        os.environ.setdefault("QWEN_CODE_LEGACY_MCP_BLOCKING", "1")
        os.environ.setdefault("QWEN_CODE_DISABLE_CRON", "1")  # Its timers would end with the turn.
        owners = (_DEFAULTS_VARIABLE, _OVERRIDES_VARIABLE)
        variable, settings = _DEFAULTS_VARIABLE, _DEFAULTS
        args = ["--allowed-tools=mcp__pactive"]
        excluded = _TOOLS.split() if self.request.withhold_tools else _REPORT_LATER
        args.append(f"--exclude-tools={','.join(excluded)}")
        if self.request.withhold_tools:
            # Safe mode leaves out context files, memory, hooks, skills, extensions and MCP servers.
            args.append("--safe-mode")
            variable, settings = _OVERRIDES_VARIABLE, _DEFAULTS | _NO_LIST_OF_FILES
            os.environ["GIT_DIR"] = os.devnull  # It would show the model the latest commits.
        if not any(map(os.environ.get, owners)) and not any(map(os.path.isdir, _ADMINS_FOLDERS)):
            os.environ[variable] = str(self.scratch_file("settings.json", json.dumps(settings)))
        return args

    async def checked(self, agent: ClientSideConnection, session_id: str, prompt: str) -> str:
        if not self.request.withhold_tools:
            return prompt
        # The SDK's `ext_method` puts an underscore before the name, which Qwen Code does not take.
        found = await agent._conn.send_request("qwen/status/workspace/tools", {})  # noqa: SLF001
        if found.get("errors") or found.get("tools") != []:
            names = ", ".join(tool["name"] for tool in found.get("tools", ())) or "its tools"
            raise CannotRun(f"a stranger woke the turn, and Qwen Code does not withhold {names}")
        return re.sub(r"@(?![^\W_])", "@ ", prompt)  # It would attach the image at `@/path`.

    async def bring_here(self, session_id: str) -> None:
        bring_qwens(session_id, os.getcwd(), os.environ)

    def follow(self, session_id: str, listener: Listener) -> None:
        self._chat = _Chat(session_id, listener)
        self._polling = asyncio.create_task(self._chat.poll())

    async def corrected(self, end: Update) -> Update:
        assert self._chat
        self._chat.turn_is_over = True
        self._chat.read_on()
        end.text = _COMPRESSED.sub("", end.text)  # Qwen Code's own words come as the model's.
        if end.stop == "completed" and self._chat.pieces >= _CUT_OFF_REPLIES:
            end.stop = "cut-off"
        return end

    def close(self) -> None:
        if self._chat:
            self._chat.read_on()  # It saves its last requests after it has replied.


class _Chat:
    """Reads what is added to a conversation's file."""

    def __init__(self, session_id: str, listener: Listener) -> None:
        self._session_id, self._listener = session_id, listener
        self.turn_is_over = False
        self.pieces = 0
        """How many texts the model has sent since it last got a prompt or a tool's result."""
        self._prompt_id = ""
        self._path = qwens_file(session_id, os.getcwd(), os.environ)
        self._offset = self._path.stat().st_size if self._path.exists() else 0

    async def poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if (error := self.read_on()) and not self.turn_is_over:
                # Its SDK has retried by now. It would go on in silence, for hours if told to.
                self._listener.note_retry(error, gives_up=True)

    def read_on(self) -> ServiceError | None:
        """Count the new requests. Returns the last one's error, if it failed."""
        error = None
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(self._offset)
            while (line := file.readline()).endswith(b"\n"):
                self._offset += len(line)
                record = decoded(line, _Record) or _Record()
                if record.type == "tool_result":
                    self.pieces = 0
                elif event := record.system_payload.ui_event:
                    if event.name == "qwen-code.api_response":
                        self._count(event)
                        error = None
                    elif event.error_message and event.prompt_id.startswith(self._session_id):
                        error = ServiceError(event.error_message, event.status_code)
        return error

    def _count(self, event: _Event) -> None:
        if event.response_text and event.prompt_id.startswith(self._session_id):
            self.pieces = self.pieces + 1 if event.prompt_id == self._prompt_id else 1
            self._prompt_id = event.prompt_id
        given, cached = event.input_token_count, event.cached_content_token_count
        output = max(event.output_token_count, event.total_token_count - given)  # With thoughts.
        meter = self._listener.usage.by_dialect
        meter.add(event.model, input=given - cached, cache_read=cached, output=output)
        self._listener.emit_usage()
