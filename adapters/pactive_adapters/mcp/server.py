"""An MCP server that has only tools: JSON-RPC, one message a line, on stdin and stdout.

A host waits for the list of tools before it asks its model. So this uses neither the SDK nor
msgspec, and the library loads at the first call.
"""

import json
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import Any

from pactive_adapters.mcp import permission
from pactive_adapters.mcp.caller import Caller
from pactive_core import __version__, adapter
from pactive_core.adapter import TOOLS, mended_json

Id = int | str

_HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_STATELESS_VERSIONS = ("2026-07-28",)
"""These have no handshake. Each request names its version, and each result the server."""
_SERVER_KEY = "io.modelcontextprotocol/serverInfo"
_SERVER = {"name": "pactive", "version": __version__}
_INSTRUCTIONS = (
    "For reminders and for later or repeated work, prefer pactive_schedule to this host's own"
    " scheduler or timers. pactive's tasks outlive the session and restarts, wait until the person"
    " is free, and are limited and recorded."
)
_ABOUT = {"capabilities": {"tools": {"listChanged": False}}, "instructions": _INSTRUCTIONS}
_FRESH = {"cacheScope": "private", "ttlMs": 0}

_PARSE_ERROR, _INVALID_REQUEST, _UNKNOWN_METHOD = -32700, -32600, -32601
_INVALID_PARAMS, _INTERNAL_ERROR, _UNKNOWN_VERSION = -32602, -32603, -32022


def serve(assistant: str | None = None) -> None:
    """Serve that assistant's tools until stdin ends. Calls that have begun run to their end."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Hosts stop a server with it, and wait.
    server = _Server(Caller(assistant))
    for line in sys.stdin.buffer:
        if line.strip():
            server.receive(line)
    server.is_open = False


class _Server:
    """Answers one client. Each call gets a thread, since it may wait for the ledger."""

    def __init__(self, caller: Caller) -> None:
        self.is_open = True
        self._caller = caller
        self._asks = bool(os.environ.get(permission.VARIABLE))
        self._writing = threading.Lock()
        self._awaited: set[Id] = set()
        """The calls under way. One that is cancelled runs on, and gets no reply."""

    def receive(self, line: bytes) -> None:
        try:
            message = json.loads(mended_json(line).decode(errors="replace"))
        except (ValueError, RecursionError) as error:
            self._refuse(None, _PARSE_ERROR, f"this is not JSON: {error}")
            return
        match message:
            case {"id": int(id) | str(id), "method": str(method)}:
                self._answer(id, method, message.get("params") or {})
            case {"method": "notifications/cancelled", "params": {"requestId": int(id) | str(id)}}:
                self._awaited.discard(id)
            case {"method": str()} | {"result": _} | {"error": _}:
                pass  # Notifications and replies get no reply.
            case {"id": int(id) | str(id)}:
                self._refuse(id, _INVALID_REQUEST, "a request needs a method")
            case _:
                self._refuse(None, _INVALID_REQUEST, "a line must be one request")

    def _answer(self, id: Id, method: str, params: Any) -> None:
        version = _stateless_version(params)
        match method, params:
            case "initialize", {"protocolVersion": str(asked)}:
                agreed = asked if asked in _HANDSHAKE_VERSIONS else _HANDSHAKE_VERSIONS[-1]
                self._reply(id, None, protocolVersion=agreed, serverInfo=_SERVER, **_ABOUT)
            case _ if version and version not in _STATELESS_VERSIONS:
                versions = {"supported": _STATELESS_VERSIONS, "requested": version}
                self._refuse(id, _UNKNOWN_VERSION, "unsupported protocol version", data=versions)
            case "server/discover", _ if version:
                self._reply(id, version, supportedVersions=_STATELESS_VERSIONS, **_ABOUT, **_FRESH)
            case "ping", _:
                self._reply(id, version)
            case "tools/list", _:
                tools = _listed() + [permission.LISTED] * self._asks
                self._reply(id, version, tools=tools, **(_FRESH if version else {}))
                adapter.keep_code()  # Only now, since the host waits for the list.
            case "tools/call", {"name": str(name)}:
                self._awaited.add(id)
                call = id, version, name, params.get("arguments")
                threading.Thread(target=self._call, args=call).start()
            case "initialize" | "tools/call", _:
                self._refuse(id, _INVALID_PARAMS, f"{method} lacks a parameter")
            case _:
                self._refuse(id, _UNKNOWN_METHOD, f"there is no method {method!r}")

    def _call(self, id: Id, version: str | None, name: str, arguments: Any) -> None:
        try:
            text, is_error = self._result(id, name, arguments)
        except Exception as error:
            self._refuse(id, _INTERNAL_ERROR, f"pactive failed with {type(error).__name__}")
            raise  # The client's log gets the traceback.
        else:
            if id in self._awaited:
                content = [{"type": "text", "text": text}]
                self._reply(id, version, content=content, isError=is_error)
        finally:
            self._awaited.discard(id)

    def _result(self, id: Id, name: str, arguments: Any) -> tuple[str, bool]:
        if self._asks and name == permission.NAME:
            return permission.answer(arguments, lambda: self.is_open and id in self._awaited), False
        reply = self._caller.call(name, arguments)
        return reply.text, reply.is_error

    def _reply(self, id: Id, stateless_version: str | None, **result: object) -> None:
        if stateless_version:
            result |= {"resultType": "complete", "_meta": {_SERVER_KEY: _SERVER}}
        self._send(id=id, result=result)

    def _refuse(self, id: Id | None, code: int, message: str, **more: object) -> None:
        self._send(id=id, error={"code": code, "message": message, **more})

    def _send(self, **message: object) -> None:
        rest = memoryview(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        with self._writing, suppress(BrokenPipeError):  # The client has gone, and stdin ends next.
            while rest:
                rest = rest[os.write(1, rest) :]


def _stateless_version(params: object) -> str | None:
    match params:
        case {"_meta": {"io.modelcontextprotocol/protocolVersion": str(version)}}:
            return version
    return None


def _listed() -> list[dict[str, object]]:
    return [
        {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters}
        for tool in TOOLS
    ]
