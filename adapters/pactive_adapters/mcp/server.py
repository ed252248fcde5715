"""An MCP server that has only tools: JSON-RPC, one message a line, on stdin and stdout.

A host waits for the list of tools before it asks its model. So the library loads at the first call.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from pactive_adapters.mcp.caller import Caller
from pactive_core import __version__
from pactive_core.adapter import TOOLS, mended_json

Json = dict[str, Any]

_HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_STATELESS_VERSIONS = ("2026-07-28",)
"""These have no handshake. Each request names its version, and each result the server."""
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_SERVER_KEY = "io.modelcontextprotocol/serverInfo"
_SERVER = {"name": "pactive", "version": __version__}
_CAPABILITIES = {"tools": {"listChanged": False}}
_UNCACHED = {"cacheScope": "private", "ttlMs": 0}

_PARSE_ERROR, _INVALID_REQUEST, _UNKNOWN_METHOD = -32700, -32600, -32601
_INVALID_PARAMS, _INTERNAL_ERROR, _UNKNOWN_VERSION = -32602, -32603, -32022


class _Message(msgspec.Struct):
    """A request, or with no `id` a notification."""

    id: int | str | None = None
    method: Any = None
    params: Any = None


class _Params(msgspec.Struct, rename="camel"):
    """The parameters that are read, of all methods."""

    meta: Json | None = msgspec.field(default=None, name="_meta")
    protocol_version: str | None = None
    name: str | None = None
    arguments: Json | None = None
    request_id: int | str | None = None

    @property
    def stateless_version(self) -> object:
        return (self.meta or {}).get(_VERSION_KEY)


def serve(assistant: str | None = None) -> None:
    """Serve that assistant's tools until stdin ends. Calls that have begun then run to their end."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Hosts stop a server with it, and wait.
    server = _Server(Caller(assistant), _write)
    for line in sys.stdin.buffer:
        if line.strip():
            server.receive(line)


def _write(line: bytes) -> None:
    rest = memoryview(line)
    with suppress(BrokenPipeError):  # The client has gone, and stdin ends next.
        while rest:
            rest = rest[os.write(1, rest) :]


class _Server:
    """Answers one client. Each call gets a thread, since it may wait for the ledger."""

    def __init__(self, caller: Caller, write: Callable[[bytes], None]) -> None:
        self._caller, self._write = caller, write
        self._writing = threading.Lock()
        self._awaited: set[int | str | None] = set()
        """The calls under way. One that is cancelled runs on, and gets no reply."""

    def receive(self, line: bytes) -> None:
        try:
            message = msgspec.json.decode(mended_json(line).decode(errors="replace"), type=_Message)
        except msgspec.ValidationError as error:
            self._refuse(None, _INVALID_REQUEST, f"this is no request: {error}")
        except (msgspec.DecodeError, RecursionError) as error:
            self._refuse(None, _PARSE_ERROR, f"this is not JSON: {error}")
        else:
            self._handle(message)

    def _handle(self, message: _Message) -> None:
        try:
            params = msgspec.convert(message.params or {}, _Params)
        except msgspec.ValidationError as error:
            if message.id is not None:
                self._refuse(message.id, _INVALID_PARAMS, f"bad parameters: {error}")
            return
        if message.method == "notifications/cancelled":
            self._awaited.discard(params.request_id)
        elif message.id is not None and message.method is not None:
            self._answer(message.id, message.method, params)

    def _answer(self, id: int | str, method: object, params: _Params) -> None:
        version = params.stateless_version
        if method == "initialize":
            asked = params.protocol_version
            agreed = asked if asked in _HANDSHAKE_VERSIONS else _HANDSHAKE_VERSIONS[-1]
            about = {"capabilities": _CAPABILITIES, "serverInfo": _SERVER}
            self._send(id=id, result={"protocolVersion": agreed, **about})
        elif version and version not in _STATELESS_VERSIONS:
            versions = {"supported": _STATELESS_VERSIONS, "requested": version}
            self._refuse(id, _UNKNOWN_VERSION, "unsupported protocol version", data=versions)
        elif method == "server/discover" and version:
            about = {"capabilities": _CAPABILITIES, **_UNCACHED}
            self._reply(id, params, supportedVersions=_STATELESS_VERSIONS, **about)
        elif method == "ping":
            self._reply(id, params)
        elif method == "tools/list":
            self._reply(id, params, tools=_listed(), **(_UNCACHED if version else {}))
        elif method != "tools/call":
            self._refuse(id, _UNKNOWN_METHOD, f"there is no method {method!r}")
        elif params.name is None:
            self._refuse(id, _INVALID_PARAMS, "a call needs the tool's name")
        else:
            self._awaited.add(id)
            threading.Thread(target=self._call, args=(id, params.name, params)).start()

    def _call(self, id: int | str, name: str, params: _Params) -> None:
        try:
            reply = self._caller.call(name, params.arguments)
        except Exception as error:
            self._refuse(id, _INTERNAL_ERROR, f"pactive failed with {type(error).__name__}")
            raise  # The client would otherwise wait for ever. Its log gets the traceback.
        else:
            if id in self._awaited:
                content = [{"type": "text", "text": reply.text}]
                self._reply(id, params, content=content, isError=reply.is_error)
        finally:
            self._awaited.discard(id)

    def _reply(self, id: int | str, params: _Params, **result: object) -> None:
        if params.stateless_version:
            result |= {"resultType": "complete", "_meta": {_SERVER_KEY: _SERVER}}
        self._send(id=id, result=result)

    def _refuse(self, id: int | str | None, code: int, message: str, **more: object) -> None:
        self._send(id=id, error={"code": code, "message": message, **more})

    def _send(self, **message: object) -> None:
        line = msgspec.json.encode({"jsonrpc": "2.0", **message}) + b"\n"
        with self._writing:
            self._write(line)


def _listed() -> list[Json]:
    return [
        {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters}
        for tool in TOOLS
    ]
