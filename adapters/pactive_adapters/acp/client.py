"""Runs one turn with an ACP agent: `PERMISSIONS MEMO COMMAND...`, the prompt on stdin."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from typing import Any, cast

import acp
import msgspec
from acp import schema
from acp.core import ClientSideConnection
from pydantic import ValidationError

from pactive_adapters import extras
from pactive_adapters.acp.protocol import Totals, Update
from pactive_adapters.acp.usage import UsageReader
from pactive_adapters.plugin_files import pactive_command
from pactive_core import __version__
from pactive_core.adapter import Stop, mended_json

_STOPS: dict[str, Stop] = {
    "end_turn": "completed",
    "max_tokens": "cut-off",
    "max_turn_requests": "cut-off",
    "refusal": "refusal",
    "cancelled": "aborted",
}
_LONGEST_LINE = 64 * 1024 * 1024
_EXIT_WAIT_SECONDS = 3
_CANNOT_CONTINUE = "it began a new conversation, since the agent can neither resume nor load one"
_HOW_TO_ALLOW = "To allow all that it asks for, bind with `--option permissions=allow`"
_NO_SINGLE_GRANT = "The agent offered no way to allow it just once"


class _Listener:
    """Follows the turn, and skips a loaded conversation's history and other conversations."""

    def __init__(self, allow: bool, totals: Totals | None) -> None:
        self.prompted: str | None = None
        """The conversation that has the prompt."""
        self.chunks: list[str] = []
        self._usage = UsageReader(totals)
        self._wanted = "allow_once" if allow else "reject_once"
        self._arrived = False
        self._titles: dict[str, str] = {}

    def start_turn(self, session_id: str, *, is_new: bool) -> None:
        self.prompted = session_id
        self._usage.start_turn(session_id, is_new=is_new)
        self._emit_usage()

    def read_usage(self, line: bytes) -> None:
        if self._usage.read(line) and self.prompted:
            self._emit_usage()

    def _emit_usage(self) -> None:
        totals = msgspec.json.encode(self._usage.totals).decode()
        _emit(Update(conversation=f"{self.prompted}\n{totals}", meter=self._usage.meter()))

    def arrive(self) -> None:
        if not self._arrived:
            self._arrived = True
            _emit(Update(arrived=True))

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        if session_id != self.prompted:
            return
        if isinstance(update, schema.AgentThoughtChunk | schema.AgentPlanUpdate):
            self.arrive()
        elif isinstance(update, schema.AgentMessageChunk):
            self.arrive()
            self.chunks.append(getattr(update.content, "text", ""))
        elif isinstance(update, schema.ToolCallStart):
            self.arrive()
            self.chunks.clear()  # The answer is what follows the last tool call.
            self._titles[update.tool_call_id] = update.title

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        chosen = next((option for option in options if option.kind == self._wanted), None)
        if chosen is None or chosen.kind == "reject_once":
            call_id = tool_call.tool_call_id
            title = tool_call.title or self._titles.get(call_id) or call_id
            advice = _HOW_TO_ALLOW if self._wanted == "reject_once" else _NO_SINGLE_GRANT
            _emit(Update(refused=title, note=advice))
        if chosen is None:
            return schema.RequestPermissionResponse(
                outcome=schema.DeniedOutcome(outcome="cancelled")
            )
        selected = schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
        return schema.RequestPermissionResponse(outcome=selected)


async def _run_turn(
    agent: ClientSideConnection, listener: _Listener, conversation: str, prompt: str
) -> None:
    about = schema.Implementation(name="pactive", version=__version__)
    session = schema.ClientSessionCapabilities(token_usage=schema.TokenUsageCapabilities())
    offer = await agent.initialize(
        protocol_version=acp.PROTOCOL_VERSION,
        client_capabilities=schema.ClientCapabilities(session=session),
        client_info=about,
    )
    if offer.protocol_version != acp.PROTOCOL_VERSION:
        theirs, ours = offer.protocol_version, acp.PROTOCOL_VERSION
        raise ConnectionError(f"it speaks version {theirs} of the protocol, and pactive {ours}")
    session_id = await _session(agent, offer.agent_capabilities, conversation)
    listener.start_turn(session_id, is_new=session_id != conversation)
    try:
        reply = await agent.prompt(
            session_id=session_id, prompt=[schema.TextContentBlock(type="text", text=prompt)]
        )
    except (acp.RequestError, ValidationError) as error:
        # The agent got the request and answered it, though with an error or in unknown words.
        _emit(Update(arrived=True, stop="error", detail=_described(error)))
        return
    listener.arrive()
    stop = _STOPS.get(reply.stop_reason, "error")
    detail = None if stop == "completed" else reply.stop_reason
    _emit(Update(stop=stop, text="".join(listener.chunks), detail=detail))


async def _session(
    agent: ClientSideConnection, can: schema.AgentCapabilities | None, conversation: str
) -> str:
    where: dict[str, Any] = {"cwd": os.getcwd(), "mcp_servers": _our_tools()}
    if conversation and can and can.session_capabilities and can.session_capabilities.resume:
        await agent.resume_session(session_id=conversation, **where)
        return conversation
    if conversation and can and can.load_session:
        await agent.load_session(session_id=conversation, **where)
        return conversation
    if conversation:
        _emit(Update(note=_CANNOT_CONTINUE))
    return (await agent.new_session(**where)).session_id


def _our_tools() -> list[schema.McpServerStdio]:
    if extras.lack_of("mcp"):
        return []
    command, *args = pactive_command("mcp")
    names = "PACTIVE_STATE_DIR", "PACTIVE_PARENT_STATE_DIR", "PACTIVE_ASSISTANT", "PACTIVE_RUN_ID"
    env = [
        schema.EnvVariable(name=name, value=os.environ[name])
        for name in names
        if name in os.environ
    ]
    return [schema.McpServerStdio(name="pactive", command=command, args=args, env=env)]


async def main(permissions: str, memo: str, *command: str) -> None:
    if not (prompt := sys.stdin.buffer.read().decode()):
        return  # The tick died before it sent anything.
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, limit=_LONGEST_LINE
    )
    assert process.stdin and process.stdout  # noqa: PT018
    messages = asyncio.StreamReader(_LONGEST_LINE)
    conversation, _, totals = memo.partition("\n")
    known = msgspec.json.decode(totals or "null", type=Totals | None)
    listener = _Listener(allow=permissions == "allow", totals=known)
    filtering = asyncio.create_task(_filter_output(process.stdout, messages, listener))
    agent = acp.connect_to_agent(cast(acp.Client, listener), process.stdin, messages)
    try:
        await _run_turn(agent, listener, conversation, prompt)
    except (acp.RequestError, ConnectionError, ValidationError) as error:
        sys.exit(f"the agent failed: {_described(error)}")
    finally:
        await agent.close()
        process.stdin.close()
        ends = [filtering, asyncio.create_task(process.wait())]
        await asyncio.wait(ends, timeout=_EXIT_WAIT_SECONDS)
        if process.returncode is None:
            _kill_children()
            await asyncio.wait(ends, timeout=_EXIT_WAIT_SECONDS)


def _kill_children() -> None:
    """Kill all descendants, since the command is often a wrapper such as npx."""
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()


async def _filter_output(
    output: asyncio.StreamReader, messages: asyncio.StreamReader, listener: _Listener
) -> None:
    """Send the agent's messages to the SDK, and to stderr the other lines, which it would drop."""
    try:
        async for line in output:
            if line.lstrip().startswith(b"{"):
                listener.read_usage(line)
                messages.feed_data(line)
            else:
                sys.stderr.buffer.write(line)
                sys.stderr.buffer.flush()
    finally:
        messages.feed_eof()


def _described(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        return f"its reply is not understood at {where}: {first['input']!r:.200}"
    data = getattr(error, "data", None)
    return f"{error} ({data})" if data else str(error)


def _emit(update: Update) -> None:
    # The SDK passes halves of characters on, and only json can write those.
    line = json.dumps(msgspec.to_builtins(update)).encode()
    sys.stdout.buffer.write(mended_json(line) + b"\n")
    sys.stdout.buffer.flush()
