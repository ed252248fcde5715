"""`pactive mcp`: the model's tools, for any MCP client."""

import os
import sys
from typing import Any

import anyio
import mcp.types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from pactive_core import LedgerError, Pactive, PactiveError, ToolReply, __version__
from pactive_core.adapter import UNKNOWN_RUN, mended_json


class _Requests(anyio.AsyncFile[str]):
    """The client's lines, mended before the SDK's parser can refuse one."""

    async def readline(self) -> str:
        line = await anyio.to_thread.run_sync(sys.stdin.buffer.readline)
        return mended_json(line).decode(errors="replace")


def serve(assistant: str | None) -> None:
    """Serve that assistant's tools on stdio, until the client goes."""
    pactive = Pactive()
    own_id = _id_of(pactive, assistant)

    def call(name: str, arguments: dict[str, Any] | None) -> ToolReply:
        try:
            # Asked at each call, since a server outlives the conversation in which it started.
            session = pactive.sessions.of_process(os.getppid())
            name_now = pactive.name_of(own_id) if own_id else assistant
        except PactiveError as error:
            return ToolReply.of(error)
        run_id = os.environ.get("PACTIVE_RUN_ID") or UNKNOWN_RUN
        caller = session or pactive.as_agent(run_id=run_id, assistant=name_now)
        return caller.tools.call(name, arguments)

    async def on_list_tools(context: object, params: object) -> types.ListToolsResult:
        tools = [
            types.Tool(name=tool.name, description=tool.description, input_schema=tool.parameters)
            for tool in pactive.tools.list()
        ]
        return types.ListToolsResult(tools=tools)

    async def on_call_tool(
        context: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        reply = await anyio.to_thread.run_sync(call, params.name, params.arguments)
        text = types.TextContent(type="text", text=reply.text)
        return types.CallToolResult(content=[text], is_error=reply.is_error)

    async def run() -> None:
        server: Server[object] = Server(
            "pactive", version=__version__, on_list_tools=on_list_tools, on_call_tool=on_call_tool
        )
        async with stdio_server(_Requests(sys.stdin)) as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    anyio.run(run)


def _id_of(pactive: Pactive, assistant: str | None) -> str | None:
    """Return the assistant's id, or refuse an unknown name. `default` is made on first use."""
    if assistant is None or assistant == "default":
        return None
    try:
        return pactive.assistants.get(assistant).id if pactive.prepare(wait=False) else None
    except LedgerError:
        return None  # Each call names the damage, and works again after the repair.
