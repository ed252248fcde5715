"""OpenCode, which over ACP reports only a turn's last request, no status and no retry.

It runs its HTTP server in any case, and the events there tell all three.
"""

import asyncio
import base64
import json
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from urllib.parse import quote

from acp.core import ClientSideConnection
from msgspec import Struct, field
from msgspec.structs import replace

from pactive_adapters.acp.dialects.plain import Dialect
from pactive_adapters.acp.errors import CannotRun
from pactive_adapters.acp.listener import Listener
from pactive_adapters.acp.protocol import Request, Update
from pactive_adapters.json_lines import decoded
from pactive_adapters.service_errors import ServiceError
from pactive_core.adapter import TOOLS

_LAST_EVENT_SECONDS = 2
_ASKING = {**dict.fromkeys(("edit", "bash", "webfetch", "websearch"), "ask"), "task": "deny"}
"""The permissions under `--access ask`. A sub-agent's request would never reach the client."""
_AGENT = "pactive-no-tools"
_OUR_TOOLS = {f"pactive_{tool.name}": "allow" for tool in TOOLS}
_SWITCHES = ("OPENCODE_PURE", "OPENCODE_DISABLE_PROJECT_CONFIG", "OPENCODE_DISABLE_CLAUDE_CODE")
_MOST_ATTEMPTS = 4
_LONGEST_BACK_OFF_SECONDS = 15
"""Its own longest wait within those attempts. A longer one is the service's demand."""


class _Cache(Struct):
    read: int = 0
    write: int = 0


class _Tokens(Struct):
    input: int = 0
    output: int = 0
    reasoning: int = 0
    cache: _Cache = field(default_factory=_Cache)


class _ErrorData(Struct, rename="camel"):
    message: str = ""
    status_code: int | None = None
    response_headers: dict[str, str] = {}


class _Error(Struct):
    data: _ErrorData = field(default_factory=_ErrorData)


class _Message(Struct):
    """One request to the model, if its role is `assistant`."""

    id: str
    role: str
    model: str | None = field(default=None, name="modelID")
    tokens: _Tokens = field(default_factory=_Tokens)
    cost: float = 0
    finish: str | None = None
    error: _Error | None = None


class _Status(Struct):
    type: str
    attempt: int = 0
    message: str = ""
    next: float = 0


class _Properties(Struct):
    session_id: str = field(name="sessionID")
    info: _Message | None = None
    status: _Status | None = None


class _Event(Struct):
    properties: _Properties


class OpencodeDialect(Dialect):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self._password = secrets.token_urlsafe()
        self._counted: set[str] = set()
        self._last: _Message | None = None
        self._is_idle = asyncio.Event()

    def prepare(self) -> list[str]:
        # Without a password, any user of the machine could run commands through the server.
        os.environ["OPENCODE_SERVER_USERNAME"] = "pactive"
        os.environ["OPENCODE_SERVER_PASSWORD"] = self._password
        if self.request.withhold_tools:
            self._withhold_tools()
        elif self.request.permissions == "ask":
            own = os.environ.get("OPENCODE_PERMISSION")
            os.environ["OPENCODE_PERMISSION"] = own or json.dumps(_ASKING)
        return ["--hostname=127.0.0.1", f"--port={self._port}", "--mdns=false"]

    def _withhold_tools(self) -> None:
        """Add an agent with only pactive's tools, and leave out plugins and context files."""
        agent = {"mode": "primary", "permission": {"*": "deny", **_OUR_TOOLS}}
        os.environ["OPENCODE_CONFIG_CONTENT"] = json.dumps({"agent": {_AGENT: agent}})
        # It takes the person's own AGENTS.md from there, and their settings also from their home.
        os.environ["OPENCODE_CONFIG_DIR"] = str(self.scratch_file("AGENTS.md", "").parent)
        os.environ.update(dict.fromkeys(_SWITCHES, "1"))

    async def checked(self, agent: ClientSideConnection, session_id: str, prompt: str) -> str:
        if self.request.withhold_tools:
            if json.load(self._ask("/config")).get("instructions"):
                why = "OpenCode would show it the files that its setting `instructions` names"
                raise CannotRun(f"a stranger woke the turn, and {why}")
            await agent.set_session_mode(session_id=session_id, mode_id=_AGENT)
        return prompt

    async def bring_here(self, session_id: str) -> None:
        """Move the session. Resumed as it is, it would go on working in its old folder."""
        here = os.getcwd()
        if json.load(self._ask(f"/session/{quote(session_id)}")).get("directory") != here:
            move = {"sessionID": session_id, "destination": {"directory": here}}
            self._ask("/experimental/control-plane/move-session", move | {"moveChanges": False})

    def follow(self, session_id: str, listener: Listener) -> None:
        loop, events = asyncio.get_running_loop(), self._ask("/event")
        events.readline()  # The first event shows that the stream is live.

        def pass_on(event: _Properties) -> None:
            loop.call_soon_threadsafe(self._read, event, event.session_id == session_id, listener)

        threading.Thread(target=_read_events, args=(events, pass_on), daemon=True).start()

    async def corrected(self, end: Update) -> Update:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._is_idle.wait(), _LAST_EVENT_SECONDS)
        if self._last and self._last.error and end.stop == "error":
            data = self._last.error.data
            error = ServiceError(data.message, data.status_code, headers=data.response_headers)
            return replace(end, error=error) if data.status_code else end
        if self._last and self._last.finish == "length" and end.stop == "completed":
            return replace(end, stop="cut-off", detail="max_tokens")
        return end

    def _read(self, event: _Properties, is_own: bool, listener: Listener) -> None:
        """Take in an event of the turn's session, or of a sub-agent's."""
        message, status = event.info, event.status
        if message and message.role == "assistant":
            self._count(message, listener)
            if is_own:
                self._last = message
                # After an error, the session is idle before its message is complete.
                if message.error:
                    self._is_idle.set()
        elif status and status.type == "retry":
            _note_retry(status, listener)
        elif status and status.type == "idle" and is_own and self._last and self._last.finish:
            self._is_idle.set()

    def _count(self, message: _Message, listener: Listener) -> None:
        tokens = message.tokens
        if tokens == _Tokens() or message.id in self._counted:
            return
        self._counted.add(message.id)
        listener.usage.by_dialect.add(
            message.model,
            input=tokens.input,
            cache_read=tokens.cache.read,
            cache_write=tokens.cache.write,
            output=tokens.output + tokens.reasoning,
            cost=message.cost or None,
        )
        listener.emit_usage()

    def _ask(self, path: str, body: object = None) -> HTTPResponse:
        login = base64.b64encode(f"pactive:{self._password}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        server = HTTPConnection("127.0.0.1", self._port)
        method, text = ("POST", json.dumps(body)) if body else ("GET", None)
        try:
            server.request(method, f"{path}?directory={quote(os.getcwdb())}", text, headers)
            response = server.getresponse()
        except (OSError, HTTPException) as error:
            raise CannotRun(f"OpenCode's server did not answer {path}: {error}") from None
        if response.status >= 300:
            said = response.read(500).decode(errors="replace")
            raise CannotRun(f"OpenCode refused {path}: {response.status} {said}")
        return response


def _read_events(events: HTTPResponse, take: Callable[[_Properties], None]) -> None:
    with suppress(OSError, HTTPException, RuntimeError):  # The server, or our loop, has closed.
        for line in events:
            if event := decoded(line.removeprefix(b"data:"), _Event):
                take(event.properties)


def _note_retry(status: _Status, listener: Listener) -> None:
    """Tell the listener of a retry. OpenCode retries only passing faults, and gives no status."""
    wait_ms = status.next - time.time() * 1000
    told = wait_ms if wait_ms > _LONGEST_BACK_OFF_SECONDS * 1000 else None
    error = ServiceError(status.message, provider_retry_after_ms=told)
    if not error.limit(has_worked=True):
        is_offline = status.message.startswith("Cannot connect")
        error = replace(
            error, code="RATE_LIMIT" if told else "TRANSPORT" if is_offline else "SERVER"
        )
    listener.note_retry(error, gives_up=bool(told) or status.attempt >= _MOST_ATTEMPTS)
