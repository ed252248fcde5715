"""Runs one turn with an ACP agent: `REQUEST COMMAND...`, the prompt on stdin."""

import asyncio
import sys
from contextlib import suppress
from typing import cast

import acp
import msgspec
from acp import schema
from acp.core import ClientSideConnection
from pydantic import ValidationError

from pactive_adapters.acp.dialects.gemini import GeminiDialect
from pactive_adapters.acp.dialects.opencode import OpencodeDialect
from pactive_adapters.acp.dialects.plain import Dialect
from pactive_adapters.acp.dialects.qwen import QwenDialect
from pactive_adapters.acp.errors import CannotRun, described, service_error
from pactive_adapters.acp.listener import Listener, emit
from pactive_adapters.acp.protocol import Request, Update
from pactive_adapters.acp.session import open_session
from pactive_core.adapter import Stop

_DIALECTS: dict[str, type[Dialect]] = {
    "gemini": GeminiDialect,
    "opencode": OpencodeDialect,
    "qwen": QwenDialect,
}
_STOPS: dict[str, Stop] = {
    "end_turn": "completed",
    "max_tokens": "cut-off",
    "max_turn_requests": "cut-off",
    "refusal": "refusal",
    "cancelled": "aborted",
}
_LONGEST_LINE = 64 * 1024 * 1024
_EXIT_WAIT_SECONDS = 3


async def main(request_json: str, *command: str) -> None:
    if not (prompt := sys.stdin.buffer.read().decode()):
        return  # The tick died before it sent anything.
    request = msgspec.json.decode(request_json, type=Request)
    dialect = _DIALECTS.get(request.agent, Dialect)(request)
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, *dialect.prepare(), stdin=pipe, stdout=pipe, limit=_LONGEST_LINE
    )
    assert process.stdin and process.stdout  # noqa: PT018
    messages = asyncio.StreamReader(_LONGEST_LINE)
    # At `session/cancel`, Gemini CLI forgets the whole turn, and OpenCode reports a good end.
    listener = Listener(request, dialect, stop_agent=_kill_children)
    filtering = asyncio.create_task(_filter_output(process.stdout, messages, listener))
    agent = acp.connect_to_agent(cast(acp.Client, listener), process.stdin, messages)
    try:
        session = await open_session(agent, request, dialect)
        prompt = await dialect.checked(agent, session.id, prompt)
        model = session.model or listener.usage.model
        listener.start_turn(session.id, model, is_new=session.id != request.conversation)
        dialect.follow(session.id, listener)
        emit(await dialect.corrected(await _run_turn(agent, listener, session.id, prompt)))
    except CannotRun as error:
        emit(Update(unsent=str(error)))
    except (acp.RequestError, ConnectionError, ValidationError) as error:
        listener.end_text()
        emit(Update(error=listener.limited_by or service_error(error)))
        if not listener.limited_by:
            sys.exit(f"the agent failed: {described(error)}")
    finally:
        await agent.close()
        process.stdin.close()
        ends = [filtering, asyncio.create_task(process.wait())]
        await asyncio.wait(ends, timeout=_EXIT_WAIT_SECONDS)
        if process.returncode is None:
            _kill_children()
            await asyncio.wait(ends, timeout=_EXIT_WAIT_SECONDS)
        dialect.close()


async def _run_turn(
    agent: ClientSideConnection, listener: Listener, session_id: str, prompt: str
) -> Update:
    """Send the prompt, and return how the turn ended."""
    try:
        reply = await agent.prompt(
            session_id=session_id, prompt=[schema.TextContentBlock(type="text", text=prompt)]
        )
    except (acp.RequestError, ValidationError) as error:
        # The agent got the request and answered it, though with an error or in unknown words.
        end = Update(stop="error", detail=described(error), error=service_error(error))
    else:
        stop = _STOPS.get(reply.stop_reason, "error")
        end = Update(stop=stop, detail=None if stop == "completed" else reply.stop_reason)
    listener.arrive()
    end.text = listener.end_text()
    return end


def _kill_children() -> None:
    """Kill all descendants, since the command is often a wrapper such as npx."""
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()


async def _filter_output(
    output: asyncio.StreamReader, messages: asyncio.StreamReader, listener: Listener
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
